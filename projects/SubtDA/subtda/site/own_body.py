"""The parts of the robot that its own sensor sees."""

from collections.abc import Sequence

import numpy as np
from numpy import ndarray
from scipy import ndimage

from .floor import Floor

_VOXEL, _HALF = 0.1, 20
_SHAPE = (2 * _HALF,) * 3
# A still sensor sees the same room in every scan, so only what touches it can be told apart.
_REACH_MOVING, _REACH_STILL = 1.5, 0.8


def _voxels(points: ndarray) -> ndarray:
    index = (points / _VOXEL + _HALF).astype(int).clip(0, 2 * _HALF - 1)
    return np.ravel_multi_index(tuple(index.T), _SHAPE)


def find_own_body(clouds: Sequence[ndarray], floors: Sequence[Floor], moving: bool) -> list[int]:
    """Return the voxels around the sensor that nearly every scan has points in, floor aside."""
    if len(clouds) < 10:
        return []
    counts = np.zeros(np.prod(_SHAPE), int)
    for points, floor in zip(clouds, floors, strict=True):
        near = points[np.linalg.norm(points, axis=1) < (_REACH_MOVING if moving else _REACH_STILL)]
        counts[np.unique(_voxels(near[floor.upright(near)[:, 2] > 0.2 - floor.height]))] += 1
    return np.flatnonzero(counts >= 0.9 * len(clouds)).tolist()


class OwnBody:
    """Removes the points in the voxels that ``find_own_body`` found, and in those beside them."""

    def __init__(self, voxels: Sequence[int]) -> None:
        body = np.isin(np.arange(np.prod(_SHAPE)), voxels).reshape(_SHAPE)
        self._body = ndimage.maximum_filter(body, 3).ravel() if len(voxels) else None

    def remove(self, points: ndarray) -> ndarray:
        """Return the other points of a scan ``(N, 3)`` in the sensor's frame."""
        if self._body is None:
            return points
        own = np.einsum('ij,ij->i', points, points) < (_HALF * _VOXEL) ** 2
        own[own] = self._body[_voxels(points[own])]
        return points.compress(~own, axis=0)
