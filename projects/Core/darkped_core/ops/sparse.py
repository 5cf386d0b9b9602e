"""Convolution on the occupied cells of a grid, with torch alone."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F


def _gather(features: Tensor, neighbours: Tensor) -> Tensor:
    padded = F.pad(features, (0, 0, 0, 1))
    rows = padded.index_select(0, neighbours.flatten())
    return rows.view(neighbours.shape[0], neighbours.shape[1] * features.shape[1])


def round_rows(count: int) -> int:
    """Round a number of rows up, since matrix libraries compile a kernel for each new shape."""
    if torch.jit.is_tracing():
        return count + 1
    step = 1 << max(6, count.bit_length() - 4)
    return (count // step + 1) * step


class _GatherConv(torch.autograd.Function):
    """With the table back, the backward pass is a gather too, and not a scatter."""

    @staticmethod
    def forward(
        ctx: Any, features: Tensor, forth: Tensor, back: Tensor | None, weight: Tensor
    ) -> Tensor:
        ctx.save_for_backward(features, forth if back is None else back, weight)
        ctx.mirrored = back is None
        return _gather(features, forth) @ weight.flatten(0, 1)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, None, None, Tensor]:
        features, back, weight = ctx.saved_tensors
        gathered, weight = _gather(gradients[0], back), weight.flip(0) if ctx.mirrored else weight
        to_features = (
            gathered @ weight.transpose(1, 2).flatten(0, 1) if ctx.needs_input_grad[0] else None
        )
        to_weight = (features.T @ gathered).unflatten(1, (len(weight), -1)).transpose(0, 1)
        return to_features, None, None, to_weight.flip(0) if ctx.mirrored else to_weight


def gather_conv(features: Tensor, forth: Tensor, back: Tensor, weight: Tensor) -> Tensor:
    """Convolve from one set of cells to another, as ``submanifold_conv`` does within one.

    Args:
        forth: ``(M, K)`` the input row at each offset of each output, or N.
        back: ``(N, K)`` the output row that each input reaches at each offset, or M.
    """
    return _GatherConv.apply(features, forth, back, weight.to(features.dtype))


def submanifold_conv(features: Tensor, neighbours: Tensor, weight: Tensor) -> Tensor:
    """Convolve at the occupied cells only, with empty cells as zeros.

    Args:
        features: ``(N, C_in)``.
        neighbours: ``(N, K)`` the row at each offset of the kernel, or N where it is empty.
            Offset ``K - 1 - k`` must be the opposite of offset ``k``.
        weight: ``(K, C_in, C_out)``.

    Returns:
        ``(N, C_out)`` in the type of ``features``.
    """
    return _GatherConv.apply(features, neighbours, None, weight.to(features.dtype))


class SparseGrid:
    """The occupied cells of a batch of square grids.

    A cell's key is ``(scan * side + x) * side + y``. The border cells must stay empty.

    Args:
        keys: ``(M,)`` of anything that lies in the cells; they may repeat.
        side: The number of cells along x and y; even, if ``coarser`` is to be called.
        batch_size: The number of grids.

    Attributes:
        keys: ``(N,)`` of the occupied cells, ascending.
        rows: The number of rows that features have: N, rounded up with rows that have no
            neighbours.
        neighbours: ``(rows, 9)`` for ``submanifold_conv`` with a 3 × 3 kernel.
    """

    def __init__(self, keys: Tensor, side: int, batch_size: int) -> None:
        self.side, self.batch_size = side, batch_size
        occupied = keys.new_zeros(batch_size * side * side, dtype=torch.bool).index_fill_(
            0, keys, True
        )
        self.keys = occupied.nonzero()[:, 0]
        count = self.keys.shape[0]
        self.rows = round_rows(count)
        # Added, not given as a fill value, which ONNX would take for a constant.
        self._row = torch.zeros_like(occupied, dtype=torch.int32) + self.rows
        self._row[self.keys] = torch.arange(count, dtype=torch.int32, device=keys.device)
        offsets = keys.new_tensor([x * side + y for x in (-1, 0, 1) for y in (-1, 0, 1)])
        neighbours = self.row_of((self.keys[:, None] + offsets).flatten()).view(-1, 9)
        self.neighbours = F.pad(neighbours - self.rows, (0, 0, 0, self.rows - count)) + self.rows

    def row_of(self, keys: Tensor) -> Tensor:
        """Return the row of each key ``(M,)``, or ``rows`` for an empty cell."""
        return self._row.index_select(0, keys).long()

    def coordinates(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return the scan, x and y of each occupied cell."""
        return self.keys // self.side**2, self.keys // self.side % self.side, self.keys % self.side

    def coarser(self) -> tuple['SparseGrid', Tensor]:
        """Return the grid of 2 × 2 blocks, and each cell's slot: 4 × its block's row + quarter."""
        (scan, x, y), side = self.coordinates(), self.side // 2
        keys = (scan * side + x // 2) * side + y // 2
        blocks = SparseGrid(keys, side, self.batch_size)
        return blocks, blocks.row_of(keys) * 4 + x % 2 * 2 + y % 2
