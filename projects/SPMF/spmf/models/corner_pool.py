"""Corner pooling: running maxima toward a corner."""

import itertools
from typing import Any

import torch
from torch import Tensor, nn

# The axis, and whether the maximum runs from its far end.
_DIRECTIONS = {'top': (2, True), 'left': (3, True), 'bottom': (2, False), 'right': (3, False)}


class _RunningMax(torch.autograd.Function):
    """One vector operation a line. On a CPU, ``cummax`` visits the elements one at a time."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, axis: int, backward: bool) -> Tensor:
        result = x.clone()
        lines = result.unbind(axis)[:: -1 if backward else 1]
        for before, line in itertools.pairwise(lines):
            torch.maximum(before, line, out=line)
        ctx.save_for_backward(x, result)
        ctx.axis, ctx.step = axis, -1 if backward else 1
        return result

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        x, result = ctx.saved_tensors
        # 1 where a cell only passes on an earlier maximum, and so hands its gradient back.
        passed, total = (result - x).sign_(), gradients[0].clone()
        lines, passing = (tensor.unbind(ctx.axis)[:: -ctx.step] for tensor in (total, passed))
        for later, passes, line in zip(lines, passing, lines[1:], strict=False):
            line.addcmul_(later, passes)
        return total.addcmul(total, passed, value=-1), None, None


def corner_pool(x: Tensor, direction: str, reach: int | None = None) -> Tensor:
    """Return at each cell of ``(B, C, H, W)`` the maximum that lies away from ``direction``.

    Args:
        direction: ``'top'`` looks down, ``'left'`` looks right, and so on.
        reach: The most cells to look over, the cell itself included; by default all.
    """
    axis, backward = _DIRECTIONS[direction]
    length, seen = x.shape[axis], 1
    if reach is None or reach >= length:
        if x.device.type == 'cpu':
            return _RunningMax.apply(x, axis, backward)
        return x.flip(axis).cummax(axis)[0].flip(axis) if backward else x.cummax(axis)[0]
    while seen < reach:
        step = min(seen, reach - seen)
        own, other = (0, step) if backward else (step, 0)
        joined = x.narrow(axis, own, length - step).maximum(x.narrow(axis, other, length - step))
        parts = [joined, x.narrow(axis, length - step if backward else 0, step)]
        x, seen = torch.cat(parts if backward else parts[::-1], axis), seen + step
    return x


class CornerPool(nn.Module):
    """``corner_pool`` as a layer."""

    def __init__(self, direction: str, reach: int | None = None) -> None:
        super().__init__()
        self.direction, self.reach = direction, reach

    def forward(self, x: Tensor) -> Tensor:
        return corner_pool(x, self.direction, self.reach)
