"""Which voxels meet in a sparse 3-D convolution. ``sparse.gather_conv`` does the arithmetic."""

import math
from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional as F

from .sparse import round_rows


class SparseVolume:
    """The occupied voxels of a batch of grids.

    Args:
        coords: ``(N, 4)`` scan, z, y and x, distinct and ascending.
        shape: The grid's size along z, y and x.

    Attributes:
        rows: N, rounded up. Tables have so many rows, and this index means "empty".
    """

    def __init__(self, coords: Tensor, shape: Sequence[int]) -> None:
        self.coords, self.shape, self.rows = coords, list(shape), round_rows(len(coords))

    @cached_property
    def neighbours(self) -> Tensor:
        """``(rows, 27)``: each voxel's neighbours under a 3 × 3 × 3 kernel."""
        # With a spare cell along each axis, no step from an edge lands on another voxel.
        depth, height, width = (side + 1 for side in self.shape)
        scan, z, y, x = self.coords.T
        keys = ((scan * depth + z) * height + y) * width + x
        padded, own = (
            F.pad(keys, (0, 1), value=-(1 << 62)),
            torch.arange(len(keys), device=keys.device, dtype=torch.int32),
        )
        table = own.new_full((27, self.rows + 1), self.rows)
        table[13, : len(keys)] = own
        for line, (dz, dy) in enumerate([(-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 0)]):
            # The three cells along x are consecutive keys, so one search serves them all.
            wanted = keys + (dz * height + dy) * width - 1
            at = torch.searchsorted(keys, wanted)
            for offset in range(3 * line, min(3 * line + 3, 13)):
                there = padded.index_select(0, at) == wanted
                table[offset, : len(keys)] = found = at.where(there, self.rows)
                table[26 - offset].scatter_(0, found, own)  # being a neighbour is mutual
                at, wanted = at + there, wanted + 1
        return table[:, :-1].T.contiguous()

    def strided(
        self, kernel: Sequence[int], stride: Sequence[int], padding: Sequence[int]
    ) -> tuple['SparseVolume', Tensor, Tensor]:
        """Return the voxels that a convolution reaches, its table, and the table back."""
        shape = [
            (n + 2 * p - k) // s + 1
            for n, k, s, p in zip(self.shape, kernel, stride, padding, strict=True)
        ]
        # Each voxel's candidates lie along the first axis, so that the long axis vectorises.
        keys, *cells = self.coords.T.contiguous()[:, None]
        offsets, valid = torch.zeros_like(keys), torch.ones_like(keys, dtype=torch.bool)
        for cell, k, s, p, side in zip(cells, kernel, stride, padding, shape, strict=True):
            # Along an axis a voxel reaches one output in every s offsets.
            spot = (cell + p) // s - torch.arange(-(-k // s), device=keys.device)[:, None]
            step = cell + p - spot * s
            valid = (valid[:, None] & ((step < k) & (spot >= 0) & (spot < side))).flatten(0, 1)
            keys = (keys[:, None] * side + spot).flatten(0, 1)
            offsets = (offsets[:, None] * k + step).flatten(0, 1)
        pairs = valid.flatten().nonzero()[:, 0]
        source, offset = pairs % max(len(self.coords), 1), offsets.flatten().index_select(0, pairs)
        reached, target = keys.flatten().index_select(0, pairs).unique(return_inverse=True)
        columns = []
        for side in reversed(shape):
            columns.append(reached % side)
            reached = reached // side
        volume = SparseVolume(torch.stack([reached, *reversed(columns)], 1), shape)
        size = math.prod(kernel)

        def table(rows: int, empty: int, row: Tensor, other: Tensor) -> Tensor:
            slots = row.new_full((rows * size,), empty, dtype=torch.int32)
            return slots.scatter_(0, row * size + offset, other.int()).view(rows, size)

        forth = table(volume.rows, self.rows, target, source)
        return volume, forth, table(self.rows, volume.rows, source, target)
