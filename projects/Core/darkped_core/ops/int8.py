"""Frozen convolutions on 8-bit maps, which an x86 CPU computes twice as fast as bf16."""

from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from .folding import SHAPES, Kernel, has_onednn

# Without VNNI two products are summed in 16 bits, and 2 × 255 × 64 is the most that fits.
_MOST_WEIGHT = 63
_MIDDLE = 128


def has_int8(device: torch.device) -> bool:
    """Tell whether this PyTorch has 8-bit convolutions for a device."""
    return device.type == 'cpu' and has_onednn() and hasattr(torch.ops.onednn, 'qconv_pointwise')


class ByteMap(NamedTuple):
    """A channels-last map ``(B, C, H, W)`` of uint8, which stands for ``(codes - zero) * step``."""

    codes: Tensor
    step: float
    zero: int = 0

    @classmethod
    def of(cls, x: Tensor, peak: float) -> 'ByteMap':
        """Round a map that has no negative values. Those above ``peak`` become ``peak``."""
        codes = (x.float() * (255 / peak)).round_().clamp_(max=255)
        return cls(codes.to(torch.uint8, memory_format=torch.channels_last), peak / 255)

    def values(self, dtype: torch.dtype) -> Tensor:
        """Return what it stands for."""
        values = self.codes.to(dtype)
        return (values.sub_(self.zero) if self.zero else values).mul_(self.step)


class ByteKernel:
    """A ``Kernel`` whose weights are rounded, with a step for each output channel."""

    def __init__(self, kernel: Kernel) -> None:
        weight = kernel.weight.float()
        self.steps = steps = weight.abs().amax((1, 2, 3)).clamp(min=1e-20) / _MOST_WEIGHT
        self.zeros = torch.zeros_like(steps, dtype=torch.long)
        self.bias = None if kernel.bias is None else kernel.bias.float()
        padding, stride, *rest = kernel.geometry
        self.geometry = geometry = stride, padding, *rest
        codes = (weight / steps[:, None, None, None]).round_().to(torch.int8).contiguous()
        self.packed = lru_cache(SHAPES)(
            lambda shape: torch.ops.onednn.qconv_prepack(codes, steps, 1.0, 0, *geometry, shape)
        )

    def __call__(self, x: ByteMap, peak: float, relu: bool, plus: ByteMap | None = None) -> ByteMap:
        """Convolve, add ``plus``, which is overwritten, and keep what is within ± ``peak``."""
        scale = (peak / 255, 0) if relu else (peak / (_MIDDLE - 1), _MIDDLE)
        front = *x, self.packed(x.codes.shape), self.steps, self.zeros
        back = self.bias, *self.geometry, *scale, None
        # Rounding to uint8 cuts off what a ReLU would.
        if plus is None:
            codes = torch.ops.onednn.qconv_pointwise(*front, *back, 'none', [], '')
        else:
            added: tuple[object, ...] = plus.step, plus.zero, 'sum', 1.0, 'none', [], ''
            codes = torch.ops.onednn.qconv2d_pointwise.binary(*front, plus.codes, *back, *added)
        return ByteMap(codes, *scale)
