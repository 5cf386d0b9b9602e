"""Overlap of rotated boxes, and points in boxes, for numpy arrays and tensors alike."""

from types import ModuleType
from typing import Any

import numpy as np

Array = Any  # a numpy array or a torch tensor; the result is of the same kind
_TINY = 1e-12


def _namespace(array: Array) -> ModuleType:
    if isinstance(array, np.ndarray):
        return np
    import torch  # scoring works on arrays, and should not wait for this import

    return torch


def _into_box_frame(x: Array, y: Array, boxes: Array) -> tuple[Array, Array]:
    xp = _namespace(boxes)
    cos, sin = xp.cos(boxes[..., 6]), xp.sin(boxes[..., 6])
    x, y = x - boxes[..., 0], y - boxes[..., 1]
    return x * cos + y * sin, y * cos - x * sin


def _mean_of_clipped(start: Array, end: Array, limit: Array) -> Array:
    """Average ``clip(x, -limit, limit)`` as x runs evenly from start to end."""
    xp = _namespace(start)
    low, high = xp.minimum(start, end), xp.maximum(start, end)
    length = (high - low).clip(min=_TINY)
    below, above = ((-limit - low) / length).clip(0, 1), ((high - limit) / length).clip(0, 1)
    inside = (low.clip(-limit, limit) + high.clip(-limit, limit)) / 2
    return (above - below) * limit + (1 - below - above) * inside


def bev_intersection(a: Array, b: Array) -> Array:
    """Return the area in m² that the footprints of boxes ``(..., 7)`` share; shapes broadcast.

    Clipping a's outline to b's rectangle leaves a closed curve around exactly the shared area,
    which Green's theorem gives as ∮ x dy. No corners are sorted and no edges are crossed, so
    touching and identical boxes are not special cases.
    """
    xp = _namespace(a)
    x, y = _into_box_frame(a[..., 0], a[..., 1], b)
    turn = a[..., 6] - b[..., 6]
    cos, sin = xp.cos(turn), xp.sin(turn)
    ux, uy = cos * a[..., 3] / 2, sin * a[..., 3] / 2
    vx, vy = -sin * a[..., 4] / 2, cos * a[..., 4] / 2
    corners = [(1, 1), (-1, 1), (-1, -1), (1, -1), (1, 1)]
    xs = xp.stack([x + i * ux + j * vx for i, j in corners])
    ys = xp.stack([y + i * uy + j * vy for i, j in corners])

    clipped = ys.clip(-b[..., 4] / 2, b[..., 4] / 2)
    run, rise = xs[1:] - xs[:-1], ys[1:] - ys[:-1]
    rise = xp.where(abs(rise) < _TINY, _TINY, rise)
    start = xs[:-1] + run * ((clipped[:-1] - ys[:-1]) / rise).clip(0, 1)
    end = xs[:-1] + run * ((clipped[1:] - ys[:-1]) / rise).clip(0, 1)
    area = (_mean_of_clipped(start, end, b[..., 3] / 2) * (clipped[1:] - clipped[:-1])).sum(0)

    # Rounding leaves a trace of area between separate boxes, which a threshold of 0 would see.
    smaller = xp.minimum(a[..., 3] * a[..., 4], b[..., 3] * b[..., 4])
    return xp.where(area > 1e-6 * b[..., 3] * b[..., 4], xp.minimum(area, smaller), 0 * area)


def bev_iou(a: Array, b: Array) -> Array:
    """Return the IoU of footprints. Pass ``a[:, None], b[None]`` for every pair."""
    shared = bev_intersection(a, b)
    return shared / (a[..., 3] * a[..., 4] + b[..., 3] * b[..., 4] - shared).clip(min=_TINY)


def iou_3d(a: Array, b: Array) -> Array:
    """Return the IoU of volumes, with z at the centre. Shapes ``(..., 7)`` broadcast."""
    xp = _namespace(a)
    top = xp.minimum(a[..., 2] + a[..., 5] / 2, b[..., 2] + b[..., 5] / 2)
    bottom = xp.maximum(a[..., 2] - a[..., 5] / 2, b[..., 2] - b[..., 5] / 2)
    shared = bev_intersection(a, b) * (top - bottom).clip(min=0)
    return shared / (a[..., 3:6].prod(-1) + b[..., 3:6].prod(-1) - shared).clip(min=_TINY)


def in_footprints(points: Array, boxes: Array) -> Array:
    """Tell whether points ``(..., 2+)`` are strictly within footprints; shapes broadcast."""
    x, y = _into_box_frame(points[..., 0], points[..., 1], boxes)
    return (abs(x) < boxes[..., 3] / 2) & (abs(y) < boxes[..., 4] / 2)


def points_in_boxes(points: Array, boxes: Array) -> Array:
    """Return a mask ``(..., M, N)`` for points ``(..., N, 3+)`` and boxes ``(..., M, 7)``.

    As in mmcv, a box's top and bottom belong to it and its sides do not.
    """
    points, boxes = points[..., None, :, :], boxes[..., :, None, :]
    level = abs(points[..., 2] - boxes[..., 2]) <= boxes[..., 5] / 2
    return level & in_footprints(points, boxes)
