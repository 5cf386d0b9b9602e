"""A U-Net over the occupied cells of a grid. Its cost follows what is there, not the range."""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from darkped_core.ops.sparse import SparseGrid, submanifold_conv


class _Norm(nn.LayerNorm):
    """Layer norm in the input's own type, then ReLU.

    Unlike batch norm it has no statistics to go stale, or to differ from site to site.
    """

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(super().forward(x)).to(x.dtype)


class _Block(nn.Module):
    """A residual 3 × 3 convolution."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = _Norm(width)
        self.weight = nn.Parameter(torch.randn(9, width, width) / (9 * width) ** 0.5)

    def forward(self, x: Tensor, grid: SparseGrid) -> Tensor:
        return x + submanifold_conv(self.norm(x), grid.neighbours, self.weight)


class SparseUNet(nn.Module):
    """Maps ``(grid.rows, in_channels)`` to ``(grid.rows, widths[0])``.

    Args:
        in_channels: Of the input.
        widths: Channels at each level; each level's cells are twice as wide as the last's.
        depths: Blocks at each level on the way down. There is one on the way up.
    """

    def __init__(self, in_channels: int, widths: Sequence[int], depths: Sequence[int]) -> None:
        super().__init__()
        first, steps = widths[0], list(itertools.pairwise(widths))
        self.stem = nn.Sequential(
            nn.Linear(in_channels, 2 * first), _Norm(2 * first), nn.Linear(2 * first, first)
        )
        self.encoder = nn.ModuleList(
            nn.ModuleList(_Block(width) for _ in range(depth))
            for width, depth in zip(widths, depths, strict=True)
        )
        self.before_down = nn.ModuleList(_Norm(fine) for fine, _ in steps)
        self.down = nn.ModuleList(nn.Linear(4 * fine, coarse) for fine, coarse in steps)
        self.up = nn.ModuleList(
            nn.Sequential(_Norm(coarse), nn.Linear(coarse, 4 * fine)) for fine, coarse in steps
        )
        self.decoder = nn.ModuleList(_Block(fine) for fine, _ in steps)
        self.out = nn.Sequential(_Norm(first), nn.Linear(first, first), nn.ReLU())

    def forward(self, x: Tensor, grid: SparseGrid) -> Tensor:
        return self.out(self._level(self.stem(x), grid, 0))

    def _level(self, x: Tensor, grid: SparseGrid, level: int) -> Tensor:
        for block in self.encoder[level].children():
            x = block(x, grid)
        if level == len(self.down):
            return x
        blocks, slots = grid.coarser()
        quarters = x.new_zeros(4 * blocks.rows, x.shape[1])
        quarters = quarters.index_copy(0, slots, self.before_down[level](x)[: slots.shape[0]])
        coarse = self._level(self.down[level](quarters.view(blocks.rows, -1)), blocks, level + 1)
        context = self.up[level](coarse).view(4 * blocks.rows, -1).index_select(0, slots)
        return self.decoder[level](x + F.pad(context, (0, 0, 0, x.shape[0] - slots.shape[0])), grid)
