"""OpenMMLab's convolutional blocks, computed by ``convolve``. Rare forms run as they always do."""

from typing import Any

from mmcv.cnn import ConvModule
from torch import Tensor, nn

import darkped_core.compat  # noqa: F401
from darkped_core.ops.folding import Folding, convolve

# isort: split
from mmdet.models.backbones.resnet import BasicBlock, Bottleneck, ResNet


class _ConvModule(Folding, ConvModule):
    def forward(self: Any, x: Tensor, activate: bool = True, norm: bool = True) -> Tensor:
        relu = self.with_activation and activate
        usual = self.order == ('conv', 'norm', 'act') and not self.with_explicit_padding
        if not usual or (relu and type(self.activate) is not nn.ReLU):
            return super().forward(x, activate, norm)
        return convolve(x, self.conv, self.norm if norm else None, relu)


class _BasicBlock(Folding, BasicBlock):
    def forward(self: Any, x: Tensor) -> Tensor:
        if self.with_cp:
            return super().forward(x)
        inner = convolve(x, self.conv1, self.norm1, True)
        skip = x if self.downsample is None else self.downsample(x)
        return convolve(inner, self.conv2, self.norm2, True, skip)


class _Bottleneck(Folding, Bottleneck):
    def forward(self: Any, x: Tensor) -> Tensor:
        if self.with_cp or self.with_plugins:
            return super().forward(x)
        inner = convolve(convolve(x, self.conv1, self.norm1, True), self.conv2, self.norm2, True)
        skip = x if self.downsample is None else self.downsample(x)
        return convolve(inner, self.conv3, self.norm3, True, skip)


class FoldedResNet(Folding, ResNet):
    """``ResNet`` with a folded stem, and its stages as a step of their own."""

    def forward(self: Any, x: Tensor) -> tuple[Tensor, ...]:
        x = self.stem(x) if self.deep_stem else convolve(x, self.conv1, self.norm1, True)
        return self.stages(self.maxpool(x))

    def stages(self: Any, x: Tensor) -> tuple[Tensor, ...]:
        """Return the maps of ``out_indices``, given the stem's."""
        maps = [x]
        for name in self.res_layers:
            maps.append(getattr(self, name)(maps[-1]))
        return tuple(level for k, level in enumerate(maps[1:]) if k in self.out_indices)


FOLDED = {
    ConvModule: _ConvModule,
    BasicBlock: _BasicBlock,
    Bottleneck: _Bottleneck,
    ResNet: FoldedResNet,
}
