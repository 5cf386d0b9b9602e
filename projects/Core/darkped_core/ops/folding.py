"""A convolution with its batch norm, skip connection and ReLU: one kernel wherever none learns.

A model keeps its own layers and weights, so that one object trains, predicts and is saved. The
folded weights are copies. They are made again when a weight changes, or ``eval`` is called.
"""

from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_weights

from ..hardware import working_dtype

_CONVOLUTIONS = nn.Conv2d, nn.ConvTranspose2d
_NORMS = nn.BatchNorm2d, nn.SyncBatchNorm
SHAPES = 3  # as many as an image pyramid has


@cache
def has_onednn() -> bool:
    """Tell whether oneDNN has kernels for this CPU."""
    capability = torch.backends.cpu.get_cpu_capability()
    return torch.backends.mkldnn.is_available() and capability.startswith('AVX')


class Kernel:
    """One convolution's folded weights, in the type that it computes in."""

    @torch.no_grad()
    def __init__(self, conv: Any, norm: Any, dtype: torch.dtype, stamp: object) -> None:
        weight, bias = conv.weight, conv.bias
        if norm is not None:
            statistics = norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
            weight, bias = fuse_conv_bn_weights(weight, bias, *statistics, conv.transposed)
        weight = weight.detach().to(dtype, memory_format=torch.channels_last)
        self.weight, self.bias = weight, None if bias is None else bias.detach().to(dtype)
        self.stamp, self.transposed = stamp, conv.transposed
        self.stride, self.output_padding = conv.stride, conv.output_padding
        self.geometry = geometry = conv.padding, conv.stride, conv.dilation, conv.groups
        self.onednn = weight.is_cpu and has_onednn() and not conv.transposed
        # oneDNN's layout depends on the input's shape, and a wrong one is many times slower.
        self.packed = lru_cache(SHAPES)(
            lambda shape: torch.ops.mkldnn._reorder_convolution_weight(weight, *geometry, shape)
        )

    def __call__(self, x: Tensor, relu: bool = True, plus: Tensor | None = None) -> Tensor:
        x = x.to(self.weight.dtype).contiguous(memory_format=torch.channels_last)
        if self.onednn:
            kernel = torch.ops.mkldnn._convolution_pointwise
            layer = self.packed(x.shape), self.bias, *self.geometry
            if plus is None:
                return kernel.default(x, *layer, 'relu' if relu else 'none', [], '')
            added = plus.to(x.dtype)
            return kernel.binary(x, added, *layer, 'add', 1.0, 'relu' if relu else None, [], '')
        padding, stride, dilation, groups = self.geometry
        rest = stride, padding, dilation, self.transposed, self.output_padding, groups
        return _finish(torch.convolution(x, self.weight, self.bias, *rest), relu, plus)


# Outside the modules, which must stay fit to copy and to pickle.
_kernels: WeakKeyDictionary[nn.Module, Kernel] = WeakKeyDictionary()


def _finish(x: Tensor, relu: bool, plus: Tensor | None) -> Tensor:
    x = x if plus is None else x.add_(plus)
    return F.relu_(x) if relu else x


def _is_plain(layer: nn.Module) -> bool:
    # Subclasses from elsewhere compute something else, such as standardised weights.
    origins = 'torch.nn.modules.conv', 'mmcv.cnn.bricks.wrappers'
    return isinstance(layer, _CONVOLUTIONS) and type(layer).__module__ in origins


def hooked(*layers: Any) -> bool:
    """Tell whether somebody watches any of these layers, so that none may be bypassed."""
    return any(m is not None and (m._forward_hooks or m._forward_pre_hooks) for m in layers)


def _weights(x: Tensor, conv: Any, norm: Any) -> list[Tensor] | None:
    """Return all that the folded weights are made of, or None if these layers must run apart."""
    if not _is_plain(conv) or conv.padding_mode != 'zeros' or isinstance(conv.padding, str):
        return None
    weights = [*conv._parameters.values()]
    if norm is not None:
        if not isinstance(norm, _NORMS) or norm.training or not norm.track_running_stats:
            return None
        weights += *norm._parameters.values(), *norm._buffers.values()
    weights = [weight for weight in weights if weight is not None]
    learns = torch.is_grad_enabled() and any(t.requires_grad for t in (x, *weights))
    unusual = torch.jit.is_tracing() or weights[0].dtype != torch.float32
    return None if learns or unusual or hooked(conv, norm) else weights


def kernel_of(x: Tensor, conv: nn.Module, norm: nn.Module | None) -> Kernel | None:
    """Return two layers as one, or None if they must run apart on ``x``, as when they learn.

    It is the same object for as long as their weights are the same.
    """
    weights = _weights(x, conv, norm)
    if weights is None:
        _kernels.pop(conv, None)
        return None
    dtype = working_dtype(x.device)
    stamp = dtype, [(w.data_ptr(), w.is_inference() or w._version) for w in weights]
    if conv not in _kernels or _kernels[conv].stamp != stamp:
        _kernels[conv] = Kernel(conv, norm, dtype, stamp)
    return _kernels[conv]


def _unfolded(x: Tensor, conv: Any) -> Tensor:
    # oneDNN writes past its buffer for the gradient of a strided 1 × 1 convolution, channels-last,
    # that has under 16 inputs. Taking the stride first gives the same result.
    thin = type(conv) is nn.Conv2d and conv.in_channels < 16 and conv.kernel_size == (1, 1)
    if thin and conv.stride != (1, 1) and conv.padding == (0, 0):
        x = x[..., :: conv.stride[0], :: conv.stride[1]]
        return F.conv2d(x, conv.weight, conv.bias, groups=conv.groups)
    return conv(x)


def convolve(
    x: Tensor,
    conv: nn.Module,
    norm: nn.Module | None = None,
    relu: bool = False,
    plus: Tensor | None = None,
) -> Tensor:
    """Return ``norm(conv(x)) + plus``, after a ReLU if that is set. Maps are ``(B, C, H, W)``."""
    kernel = kernel_of(x, conv, norm)
    if kernel is None or (plus is not None and plus.requires_grad):
        x = _unfolded(x, conv)
        return _finish(x if norm is None else norm(x), relu, plus)
    return kernel(x, relu, plus)


class Folding(nn.Module):
    """The base of a module that calls ``convolve`` on its layers."""

    def train(self, mode: bool = True) -> Any:
        # Averaged models are updated through `.data`, which no version counter sees.
        for module in self.modules():
            _kernels.pop(module, None)
        return super().train(mode)


class FoldedSequential(Folding, nn.Sequential):
    """Gives ``convolve`` each convolution, with the norm and the ReLU that follow it."""

    def forward(self, x: Tensor) -> Tensor:
        layers = list(self)[::-1]
        while layers:
            layer = layers.pop()
            if not _is_plain(layer):
                x = layer(x)
                continue
            norm = layers.pop() if layers and isinstance(layers[-1], _NORMS) else None
            relu = bool(layers) and type(layers[-1]) is nn.ReLU and not hooked(layers[-1])
            x = convolve(x, layer, norm, relu)
            del layers[len(layers) - relu :]
        return x


def fold_layers(model: nn.Module, kinds: Mapping[type, type] | None = None) -> None:
    """Make a model channels-last, and its sequences of convolutions ``FoldedSequential``.

    Args:
        kinds: Other classes, each with the ``Folding`` subclass that its instances become.
    """
    for module in model.modules():
        if _is_plain(module):
            module.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        elif type(module) is nn.Sequential and any(map(_is_plain, module)):
            module.__class__ = FoldedSequential
        elif kinds and type(module) in kinds:
            module.__class__ = kinds[type(module)]
