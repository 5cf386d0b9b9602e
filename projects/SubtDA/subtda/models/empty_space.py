"""SECOND's backbone and neck, computed only where a scan can make a difference.

Far from every point, each layer gives what it gives for an empty scan. That is computed once.
A tunnel fills a third of the grid, and a room a fifth, even with the layers' reach around them.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

import darkped_core.compat  # noqa: F401
from darkped_core.ops.folding import Kernel, hooked, kernel_of

# isort: split
from mmdet3d.models import SECOND, SECONDFPN

# Windows come in so many sizes along each axis, since oneDNN compiles a kernel for each shape.
_SIZES = 12


class Span(NamedTuple):
    """The cells from ``start`` up to ``stop``, along an axis of ``length``."""

    start: int
    stop: int
    length: int

    @property
    def cells(self) -> slice:
        """The span as an index."""
        return slice(self.start, self.stop)

    def times(self, factor: int) -> 'Span':
        """Return the same stretch of a map that is so many times finer."""
        return Span(*(factor * value for value in self))

    def after(self, stride: int, depth: int) -> 'Span':
        """Return the cells that these affect through 3 × 3 convolutions, the first one strided."""
        length = -(-self.length // stride)
        start, stop = -((1 - self.start) // stride) - depth + 1, self.stop // stride + depth
        return Span(max(start, 0), min(stop, length), length)

    def roomy(self) -> 'Span':
        """Return a span of a usual size, with a spare cell on each side where the map has one."""
        step = -(-self.length // _SIZES)
        size = min(-(-(self.stop - self.start + 2) // step) * step, self.length)
        start = min(max(self.start - 1, 0), self.length - size)
        return Span(start, start + size, self.length)

    def inner(self) -> 'Span':
        """Return, counted within this span, the cells that lack no neighbour there."""
        size = self.stop - self.start
        return Span(int(self.start > 0), size - (self.stop < self.length), size)


Window = tuple[Span, Span]


def _cut(maps: Tensor, window: Window) -> Tensor:
    return maps[..., window[0].cells, window[1].cells]


def _fill_around(maps: Tensor, window: Window, blank: Tensor) -> None:
    for axis, span in enumerate(window, 2):
        for start, size in ((0, span.start), (span.stop, span.length - span.stop)):
            if size:
                maps.narrow(axis, start, size).copy_(blank.narrow(axis, start, size))
        maps, blank = (t.narrow(axis, span.start, span.stop - span.start) for t in (maps, blank))


def _pasted(patches: Sequence[tuple[Tensor, Window, Tensor]]) -> Tensor:
    """Return whole maps, joined by channel. Each is a patch in a window, and blank around it."""
    first, _, blank = patches[0]
    widths = [patch.shape[1] for patch, _, _ in patches]
    maps = first.new_empty(len(first), *blank.shape[2:], sum(widths)).permute(0, 3, 1, 2)
    for own, (patch, window, blank) in zip(maps.split(widths, 1), patches, strict=True):
        _cut(own, window).copy_(patch)
        _fill_around(own, window, blank)
    return maps


def _occupied(along: Tensor) -> Span:
    cells = along.nonzero()[:, 0].tolist() or [0]
    return Span(cells[0], cells[-1] + 1, len(along))


class _Layers:
    """The kernels of each block, with that of its part of the neck last, and their blank maps."""

    def __init__(self, blocks: list[list[Kernel]], size: torch.Size) -> None:
        self.blocks, self.size, self.blanks = blocks, size, []
        x = torch.zeros(1, *size)
        for *kernels, neck in blocks:
            maps = [x := kernel(x) for kernel in kernels]
            self.blanks.append([*maps, neck(x)])

    def __call__(self, x: Tensor) -> Tensor:
        # As bytes, along whole rows: ten times as fast as `any` over the channels.
        raw = x.permute(0, 2, 3, 1).contiguous().view(torch.uint8).amax(0)
        changed, parts = [_occupied(raw.amax((1, 2))), _occupied(raw.amax(0).amax(1))], []
        for (*kernels, neck), (*blanks, neck_blank) in zip(self.blocks, self.blanks, strict=True):
            stride = kernels[0].stride[0]
            changed = [span.after(stride, len(kernels)) for span in changed]
            rows, columns = window = changed[0].roomy(), changed[1].roomy()
            patch = _cut(x, (rows.times(stride), columns.times(stride)))
            for kernel, blank in zip(kernels, blanks, strict=True):
                patch = kernel(patch)
                # The outermost cells saw zeros beyond the window. No point reaches them.
                _fill_around(patch, (rows.inner(), columns.inner()), _cut(blank, window))
            x, factor = _pasted([(patch, window, blanks[-1])]), neck.stride[0]
            parts.append((neck(patch), (rows.times(factor), columns.times(factor)), neck_blank))
        return _pasted(parts)


_layers: WeakKeyDictionary[nn.Module, _Layers] = WeakKeyDictionary()


def _kernels(canvas: Tensor, backbone: Any, neck: Any) -> list[list[Any]] | None:
    # A GPU waits on kernel launches and not on arithmetic, and is slowed by changing shapes.
    if not canvas.is_cpu or (type(backbone), type(neck)) != (SECOND, SECONDFPN):
        return None
    blocks = []
    for block, deblock in zip(backbone.blocks, neck.deblocks, strict=True):
        layers = [*block, *deblock]  # convolution, norm, ReLU, and so on
        kernels = [kernel_of(canvas, *pair) for pair in zip(layers[::3], layers[1::3], strict=True)]
        if None in kernels or not (deblock[0].transposed or deblock[0].stride == (1, 1)):
            return None
        blocks.append(kernels)
    return None if hooked(*backbone.modules(), *neck.modules()) else blocks


def skipping_empty_space(canvas: Tensor, backbone: nn.Module, neck: nn.Module) -> list[Tensor]:
    """Return ``neck(backbone(canvas))``, for a canvas ``(B, C, H, W)`` that is 0 where empty."""
    blocks, known = _kernels(canvas, backbone, neck), _layers.get(backbone)
    if blocks is None:
        return neck(backbone(canvas))
    if known is None or (known.blocks, known.size) != (blocks, canvas.shape[1:]):
        known = _layers[backbone] = _Layers(blocks, canvas.shape[1:])
    return [known(canvas)]
