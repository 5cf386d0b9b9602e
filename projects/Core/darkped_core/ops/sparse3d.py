"""Which voxels meet in a sparse 3-D convolution. ``sparse.gather_conv`` does the arithmetic."""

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
            torch.arange(len(keys), device=keys.device),
        )
        table = keys.new_full((27, self.rows + 1), self.rows)
        table[13, : len(keys)] = own
        for line, (dz, dy) in enumerate([(-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 0)]):
            # The three cells along x are consecutive keys, so one search serves them all.
            wanted = keys + (dz * height + dy) * width - 1
            at = torch.searchsorted(keys, wanted)
            for offset in range(3 * line, min(3 * line + 3, 13)):
                there = padded[at] == wanted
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
        keys, valid = self.coords[:, :1], torch.ones_like(self.coords[:, :1], dtype=torch.bool)
        for axis, (k, s, p, side) in enumerate(zip(kernel, stride, padding, shape, strict=True), 1):
            spot = self.coords[:, axis, None] + p - torch.arange(k, device=keys.device)
            fits = (spot % s == 0) & (spot >= 0) & (spot < side * s)
            keys = (keys[:, :, None] * side + (spot // s)[:, None]).flatten(1)
            valid = (valid[:, :, None] & fits[:, None]).flatten(1)
        source, offset = valid.nonzero().T
        reached, target = keys[source, offset].unique(return_inverse=True)
        columns = []
        for side in reversed(shape):
            columns.append(reached % side)
            reached = reached // side
        volume = SparseVolume(torch.stack([reached, *reversed(columns)], 1), shape)
        forth = keys.new_full((volume.rows, keys.shape[1]), self.rows).index_put_(
            (target, offset), source
        )
        back = keys.new_full((self.rows, keys.shape[1]), volume.rows).index_put_(
            (source, offset), target
        )
        return volume, forth, back
