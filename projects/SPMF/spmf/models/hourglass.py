"""Stacked hourglasses of either block.

MMDetection's ``HourglassNet`` fixes its block, and hides the maps that attention needs.
"""

from collections.abc import Callable, Sequence
from functools import partial

from mmengine.model import BaseModule
from mmengine.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F

from darkped_core.errors import DarkpedError

from .blocks import SCSAB, ResidualBlock, conv_norm

Block = Callable[..., nn.Module]


class _Hourglass(nn.Module):
    def __init__(self, block: Block, channels: Sequence[int], depths: Sequence[int]) -> None:
        super().__init__()
        levels = list(zip(channels, channels[1:], depths, strict=False))

        def blocks(inputs: int, outputs: int, depth: int, stride: int = 1) -> nn.Module:
            if depth == 1:
                return block(inputs, outputs, stride)
            # Blocks that keep the size are at the wider end, as in Hourglass-104.
            same = [block(*[max(inputs, outputs)] * 2) for _ in range(depth - 1)]
            change = [block(inputs, outputs, stride)]
            return nn.Sequential(*(same + change if outputs < inputs else change + same))

        self.skip = nn.ModuleList(blocks(fine, fine, n) for fine, _, n in levels)
        self.down = nn.ModuleList(blocks(fine, coarse, n, 2) for fine, coarse, n in levels)
        self.centre = blocks(channels[-1], channels[-1], depths[-1])
        self.back = nn.ModuleList(blocks(coarse, fine, n) for fine, coarse, n in reversed(levels))

    def forward(self, x: Tensor) -> list[Tensor]:
        """Return each level's sum, finest first."""
        skips, sums = [], []
        for skip, down in zip(self.skip, self.down, strict=True):
            skips.append(skip(x))
            x = down(x)
        x = self.centre(x)
        for back, skipped in zip(self.back, reversed(skips), strict=True):
            x = skipped + F.interpolate(back(x), skipped.shape[2:])
            sums.append(x)
        return sums[::-1]


@MODELS.register_module()
class SCSABHourglass(BaseModule):
    """The paper's backbone. With ``block='residual'`` it is Hourglass-54.

    The first block is ``stem.1``. Each of ``stacks`` ends with ``back.0`` to ``back.2``.

    Args:
        block: ``'scsab'`` or ``'residual'``.
        channels: At strides 4, 8, 16 and so on.
        depths: Blocks in each part of each level; by default, one.
        num_stacks: The number of hourglasses.
        width: SCSAB's; the default gives the paper's parameter count.
        with_levels: Return for each stack its output and then its level sums, finest first, as
            ``SaccadeHead`` takes them. Otherwise only the outputs, as ``HourglassNet`` does.
    """

    def __init__(
        self,
        block: str = 'scsab',
        channels: Sequence[int] = (256, 384, 384, 512),
        depths: Sequence[int] | None = None,
        num_stacks: int = 3,
        width: float = 0.585,
        with_levels: bool = False,
    ) -> None:
        super().__init__()
        blocks: dict[str, Block] = {'scsab': partial(SCSAB, width=width), 'residual': ResidualBlock}
        if block not in blocks:
            raise DarkpedError(f"An hourglass's block is 'scsab' or 'residual', not {block!r}.")
        make, top, links = blocks[block], channels[0], range(num_stacks - 1)
        self.with_levels, depths = with_levels, depths or [1] * len(channels)
        self.stem = nn.Sequential(conv_norm(3, top // 2, 7, 2), make(top // 2, top, 2))
        self.stacks = nn.ModuleList(_Hourglass(make, channels, depths) for _ in range(num_stacks))
        self.outputs = nn.ModuleList(conv_norm(top, top, 3) for _ in range(num_stacks))
        self.from_input = nn.ModuleList(conv_norm(top, top, 1, relu=False) for _ in links)
        self.from_output = nn.ModuleList(conv_norm(top, top, 1, relu=False) for _ in links)
        self.links = nn.ModuleList(make(top, top) for _ in links)

    def init_weights(self) -> None:
        """Use torch's own initialisation, as CornerNet does."""
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                module.reset_parameters()

    def forward(self, images: Tensor) -> list[Tensor] | list[list[Tensor]]:
        x, results = self.stem(images), []
        for k, stack in enumerate(self.stacks):
            sums = stack(x)
            results.append([self.outputs[k](sums[0]), *sums])
            if k < len(self.links):
                x = self.links[k](
                    (self.from_input[k](x) + self.from_output[k](results[k][0])).relu_()
                )
        return results if self.with_levels else [maps[0] for maps in results]
