"""A frozen ResNet that a CPU computes in 8 bits."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import torch
from mmengine.registry import MODELS
from torch import Tensor, nn

from darkped_core.hardware import full_precision, may_round, working_dtype
from darkped_core.ops.folding import Kernel, hooked, kernel_of
from darkped_core.ops.int8 import ByteKernel, ByteMap, has_int8

from .folded import FoldedResNet

# Outside the modules, which must stay fit to copy and to pickle.
_rounded: WeakKeyDictionary[Kernel, ByteKernel] = WeakKeyDictionary()


def _main_path(block: Any) -> list[tuple[nn.Module, nn.Module]]:
    depth = 3 if hasattr(block, 'conv3') else 2
    return [(getattr(block, f'conv{k}'), getattr(block, f'norm{k}')) for k in range(1, depth + 1)]


@MODELS.register_module()
class Int8ResNet(FoldedResNet):
    """MMDetection's ``ResNet``, with 8-bit maps after the stem once it knows their ranges.

    It takes those from the first batches of training, so what follows it learns on the rounded
    features. It is a plain ``ResNet`` before that, on a GPU, in ONNX, and if any part of it learns
    or is tapped.

    Args:
        calibration_batches: A map's range is the mean of its greatest values in so many batches.

    Attributes:
        peaks: The ranges: of the stem's map, and then of each convolution's as they are computed.
    """

    res_layers: list[str]
    out_indices: Sequence[int]
    peaks: Tensor
    num_batches_tracked: Tensor

    def __init__(self, calibration_batches: int = 16, **options: Any) -> None:
        super().__init__(**options)
        self.calibration_batches = calibration_batches
        self.register_buffer('peaks', torch.zeros(1 + len(list(self._layers()))))
        self.register_buffer('num_batches_tracked', torch.tensor(0))

    def _layers(self) -> Iterator[tuple[nn.Module, nn.Module]]:
        for name in self.res_layers:
            for block in getattr(self, name):
                if block.downsample is not None:
                    yield block.downsample[-2], block.downsample[-1]
                yield from _main_path(block)

    def _kernels(self, x: Tensor) -> list[Any]:
        """Return each layer's folded kernel, or none unless they are all that the stages do."""
        if self.avg_down or self.plugins or hooked(*list(self.modules())[1:]):
            return []
        with full_precision(x.device):
            kernels = [kernel_of(x, conv, norm) for conv, norm in self._layers()]
        return kernels if all(kernels) else []

    def _stages(self, x: Any, convolve: Callable[..., Any]) -> Iterator[Any]:
        """Yield the wanted stages' maps; ``convolve(x, relu, plus)`` applies the next layer."""
        for index, name in enumerate(self.res_layers):
            for block in getattr(self, name):
                skip = x if block.downsample is None else convolve(x, False, None)
                for _ in _main_path(block)[1:]:
                    x = convolve(x, True, None)
                x = convolve(x, True, skip)
            if index in self.out_indices:
                yield x

    def _calibrate(self, x: Tensor, kernels: list[Kernel]) -> tuple[Tensor, ...]:
        layers, peaks = iter(kernels), [x.max().float()]

        def convolve(x: Tensor, relu: bool, plus: Tensor | None) -> Tensor:
            x = next(layers)(x, relu, plus)
            peaks.append(x.abs().max())
            return x

        with full_precision(x.device):
            maps = tuple(self._stages(x, convolve))
        self.num_batches_tracked += 1
        self.peaks.lerp_(torch.stack(peaks), 1 / self.num_batches_tracked)
        return maps

    def _in_bytes(self, x: Tensor, kernels: list[Kernel]) -> tuple[Tensor, ...]:
        layers, peaks = iter(kernels), iter(self.peaks.clamp(min=1e-6).tolist())

        def convolve(x: ByteMap, relu: bool, plus: ByteMap | None) -> ByteMap:
            if (kernel := next(layers)) not in _rounded:
                _rounded[kernel] = ByteKernel(kernel)
            return _rounded[kernel](x, next(peaks), relu, plus)

        maps = self._stages(ByteMap.of(x, next(peaks)), convolve)
        return tuple(level.values(working_dtype(x.device)) for level in maps)

    def stages(self, x: Tensor) -> tuple[Tensor, ...]:
        if torch.jit.is_tracing():
            return super().stages(x)
        if self.num_batches_tracked < self.calibration_batches:
            if self.training and (kernels := self._kernels(x)):
                return self._calibrate(x, kernels)
        elif has_int8(x.device) and may_round() and (kernels := self._kernels(x)):
            return self._in_bytes(x, kernels)
        return super().stages(x)
