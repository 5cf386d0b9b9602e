"""Where on a scan's floor something could stand."""

import numpy as np
from numpy import ndarray
from numpy.random import Generator

from ..geometry import FLOOR_Z

_CELL, _SIDE = 0.15, 512
_PROBES = np.stack(np.meshgrid(np.linspace(-0.5, 0.5, 13), np.linspace(-0.5, 0.5, 5))).reshape(
    2, -1
)


def spots_in_view(
    points: ndarray, height: float, count: int, reach: tuple[float, float], rng: Generator
) -> ndarray:
    """Draw up to ``count`` positions ``(K, 2)`` that a ray passed at the height of a body.

    Ranges are drawn first, so that far spots are common although few rays get there.

    Args:
        points: ``(N, 3)`` a levelled scan.
        height: The sensor's, above the floor.
        reach: The least and the greatest range.
    """
    if not len(points):
        return np.zeros((0, 2))
    points = points[rng.integers(len(points), size=1500)]
    ends = np.hypot(points[:, 0], points[:, 1]).clip(min=1e-3)
    farthest = np.clip(np.partition(ends, -4)[-4], *reach)
    # Close by, the field of view cuts a body differently at every step, which takes examples.
    limits = np.where(rng.random(count) < 0.15, np.clip(3, reach[0], farthest), farthest)
    ranges = (reach[0] + (limits - reach[0]) * rng.random(count) ** 1.3).astype(np.float32)
    share = ranges[:, None] / ends
    passes = (share < 1.02) & (height + share * (points[:, 2] - FLOOR_Z - height) < 1.9)
    ray = (passes * rng.random(passes.shape, np.float32)).argmax(1)
    spots = points[ray, :2] * (ranges / ends[ray])[:, None]
    # A step aside puts some against walls, and half behind things.
    spots = (spots + rng.normal(0, 0.04 * ranges.clip(max=7)[:, None], spots.shape))[passes.any(1)]
    # People come in groups.
    beside = np.flatnonzero(rng.random(max(len(spots) - 1, 0)) < 0.25)
    spots[beside + 1] = spots[beside] + rng.normal(0, 0.55, (len(beside), 2))
    return spots


def are_clear(points: ndarray, boxes: ndarray) -> ndarray:
    """Tell which footprints ``(K, 7)`` have nothing of a levelled scan standing in them."""

    def cells(x: ndarray, y: ndarray) -> ndarray:
        i, j = ((v / _CELL + _SIDE / 2).clip(0, _SIDE - 1).astype(np.int32) for v in (x, y))
        return i * _SIDE + j

    rise = points[:, 2] - FLOOR_Z
    standing = points.compress((rise > 0.2) & (rise < 1.9), axis=0)
    occupied = np.zeros(_SIDE * _SIDE, bool)
    occupied[cells(standing[:, 0], standing[:, 1])] = True
    along, across = _PROBES[0] * boxes[:, 3:4], _PROBES[1] * boxes[:, 4:5]
    cos, sin = np.cos(boxes[:, 6:]), np.sin(boxes[:, 6:])
    probes = cells(
        boxes[:, :1] + along * cos - across * sin, boxes[:, 1:2] + along * sin + across * cos
    )
    # A little may be touched: dust is no obstacle, and people lean on walls.
    return occupied[probes].mean(1) < 0.08
