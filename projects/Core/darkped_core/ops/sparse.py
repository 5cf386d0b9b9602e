"""Convolution on the occupied cells of a grid, with torch alone."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F


def _gather(features: Tensor, neighbours: Tensor) -> Tensor:
    padded = F.pad(features, (0, 0, 0, 1))
    rows = padded.index_select(0, neighbours.flatten())
    return rows.view(len(neighbours), neighbours.shape[1] * features.shape[1])


class _SubmanifoldConv(torch.autograd.Function):
    """Being a neighbour is mutual, so the backward pass is a gather too, and not a scatter."""

    @staticmethod
    def forward(ctx: Any, features: Tensor, neighbours: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(features, neighbours, weight)
        return _gather(features, neighbours) @ weight.flatten(0, 1)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, Tensor]:
        features, neighbours, weight = ctx.saved_tensors
        gathered = _gather(gradients[0], neighbours)
        to_features = gathered @ weight.flip(0).transpose(1, 2).flatten(0, 1)
        to_weight = (features.T @ gathered).unflatten(1, (len(weight), -1)).transpose(0, 1).flip(0)
        return to_features, None, to_weight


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
    return _SubmanifoldConv.apply(features, neighbours, weight.to(features.dtype))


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
            neighbours. Matrix libraries compile a kernel for each new shape.
        neighbours: ``(rows, 9)`` for ``submanifold_conv`` with a 3 × 3 kernel.
    """

    def __init__(self, keys: Tensor, side: int, batch_size: int) -> None:
        self.side, self.batch_size = side, batch_size
        occupied = keys.new_zeros(batch_size * side * side, dtype=torch.bool).index_fill_(
            0, keys, True
        )
        self.keys = occupied.nonzero()[:, 0]
        count = len(self.keys)
        step = 1 << max(6, count.bit_length() - 4)
        self.rows = (count // step + 1) * step
        self._row = torch.full_like(occupied, self.rows, dtype=torch.int32)
        self._row[self.keys] = torch.arange(count, dtype=torch.int32, device=keys.device)
        offsets = keys.new_tensor([x * side + y for x in (-1, 0, 1) for y in (-1, 0, 1)])
        neighbours = self.row_of((self.keys[:, None] + offsets).flatten()).view(-1, 9)
        self.neighbours = F.pad(neighbours, (0, 0, 0, self.rows - count), value=self.rows)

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
