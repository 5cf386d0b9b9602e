"""The parts of the robot that its own sensor sees."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy import ndarray
from scipy import ndimage
from torch import Tensor

from .floor import Floor

_VOXEL, _HALF = 0.1, 20
_SHAPE = (2 * _HALF,) * 3
# A still sensor sees the same room in every scan, so only what touches it can be told apart.
_REACH_MOVING, _REACH_STILL = 1.5, 0.8


def _voxels(points: Tensor) -> Tensor:
    x, y, z = (points / _VOXEL + _HALF).clamp(0, 2 * _HALF - 1).long().unbind(1)
    return (x * _SHAPE[1] + y) * _SHAPE[2] + z


def find_own_body(clouds: Sequence[ndarray], floors: Sequence[Floor], moving: bool) -> list[int]:
    """Return the voxels around the sensor that nearly every scan has points in, floor aside."""
    if len(clouds) < 10:
        return []
    counts = np.zeros(np.prod(_SHAPE), int)
    for points, floor in zip(clouds, floors, strict=True):
        near = points[np.linalg.norm(points, axis=1) < (_REACH_MOVING if moving else _REACH_STILL)]
        raised = torch.from_numpy(near[floor.upright(near)[:, 2] > 0.2 - floor.height])
        counts[np.unique(_voxels(raised))] += 1
    return np.flatnonzero(counts >= 0.9 * len(clouds)).tolist()


class OwnBody:
    """Removes the points in the voxels that ``find_own_body`` found, and in those beside them."""

    def __init__(self, voxels: Sequence[int]) -> None:
        body = np.isin(np.arange(np.prod(_SHAPE)), voxels).reshape(_SHAPE)
        self._body = torch.from_numpy(ndimage.maximum_filter(body, 3).ravel())
        self._exists = bool(len(voxels))

    def holds(self, xyz: Tensor) -> Tensor:
        """Tell which points ``(N, 3)`` in the sensor's frame are the robot's."""
        return (xyz.norm(dim=1) < _HALF * _VOXEL) & self._body[_voxels(xyz)]

    def remove(self, points: ndarray) -> ndarray:
        """Return the other points of a scan ``(N, 3+)``."""
        if not self._exists:
            return points
        xyz = points[:, :3]
        own = np.einsum('ij,ij->i', xyz, xyz) < (_HALF * _VOXEL) ** 2
        own[own] = self.holds(torch.from_numpy(xyz[own])).numpy()
        return points.compress(~own, axis=0)
