"""How the sensor moved, and what each scan shows to be empty."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy import ndarray
from scipy import ndimage

from ..simulation.sensors import angles

_MARGIN = 0.35  # m by which ranges may differ and still be one surface
_OFFSETS = (1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144)
_NEARBY = 5.0  # m; scans farther apart share little view, and their poses have drifted


class Sight(IntEnum):
    """What a scan shows of a position."""

    HIDDEN = 0  # out of view, behind something, or in a direction with no return
    OCCUPIED = 1
    EMPTY = 2  # its rays passed through


class View:
    """The nearest return in each direction of a scan ``(N, 3)``, to within a few degrees."""

    def __init__(self, points: ndarray) -> None:
        cells, ranges = self._locate(points)
        nearest = np.full(181 * 360, np.inf, np.float32)
        np.minimum.at(nearest, cells, ranges.astype(np.float32))
        nearest = nearest.reshape(181, 360)
        rows = np.flatnonzero(np.isfinite(nearest).any(1))
        # The window spans the beams above and below, so that a gap between them is not "empty".
        gap = int(np.median(np.diff(rows))) if len(rows) > 1 else 1
        self._nearest = ndimage.minimum_filter(nearest, (2 * gap + 1, 3), mode='wrap').ravel()

    @staticmethod
    def _locate(points: ndarray) -> tuple[ndarray, ndarray]:
        azimuth, elevation = angles(points)
        cells = (elevation + 90.5).astype(int) * 360 + (azimuth + 180).astype(int) % 360
        return cells, np.sqrt(np.einsum('ij,ij->i', points, points))

    def sight(self, points: ndarray) -> ndarray:
        """Return the ``Sight`` of positions ``(N, 3)`` in this scan's frame."""
        cells, ranges = self._locate(points)
        beyond = self._nearest[cells] - ranges
        empty = (beyond > _MARGIN) & (beyond < np.inf)
        return np.select(
            [empty, abs(beyond) <= _MARGIN], [Sight.EMPTY, Sight.OCCUPIED], Sight.HIDDEN
        )

    def explains(self, other: 'View', points: ndarray, pose: ndarray) -> bool:
        """Tell whether another scan's points, moved by ``pose``, show this same place."""
        points = points[:: 1 + len(points) // 4000]
        points = points[other.sight(points) == Sight.OCCUPIED]
        shares = np.bincount(self.sight(moved(points, pose)), minlength=3) / max(1, len(points))
        return bool(shares[Sight.OCCUPIED] > 0.55 and shares[Sight.EMPTY] < 0.2)


def _between(source: ndarray, target: ndarray) -> ndarray:
    """Return the ``(3, 4)`` motion from the frame of one pose to that of another."""
    return target[:3, :3].T @ (source[:3] - target[:3] * (0, 0, 0, 1))


def moved(points: ndarray, pose: ndarray) -> ndarray:
    """Apply a pose ``(3+, 4)`` to points ``(N, 3)``."""
    return points @ pose[:3, :3].T + pose[:3, 3]


@dataclass(frozen=True)
class Track:
    """A recording, cut into clips wherever a scan could not be aligned with the one before.

    Attributes:
        poses: ``(N, 4, 4)`` from each scan's frame to that of its clip's first scan.
        clips: ``(N,)`` the clip of each scan.
        views: Of each scan.
    """

    poses: ndarray
    clips: ndarray
    views: list[View]

    @classmethod
    def of(cls, clouds: Iterable[ndarray]) -> 'Track':
        """Follow the sensor through scans ``(N_i, 3)`` with KISS-ICP."""
        poses: list[ndarray] = []
        views: list[View] = []
        clips, odometry = [-1], _Odometry()
        for points in clouds:
            view, pose = View(points), odometry.register(points)
            if views and views[-1].explains(view, points, _between(pose, poses[-1])):
                clips.append(clips[-1])
            else:
                odometry = _Odometry()
                pose = odometry.register(points)
                clips.append(clips[-1] + 1)
            poses.append(pose)
            views.append(view)
        return cls(np.array(poses), np.array(clips[1:]), views)

    def witnesses(self, index: int) -> list[int]:
        """Return scans, near and far in time, that saw the same place as scan ``index``."""
        others = np.array([index + sign * offset for offset in _OFFSETS for sign in (-1, 1)])
        others = others[(others >= 0) & (others < len(self.clips))]
        distance = np.linalg.norm(self.poses[others, :3, 3] - self.poses[index, :3, 3], axis=1)
        return others[(self.clips[others] == self.clips[index]) & (distance < _NEARBY)].tolist()

    def carry(self, points: ndarray, source: int, target: int) -> ndarray:
        """Move points ``(N, 3)`` from one scan's frame into that of another of its clip."""
        return moved(points, _between(self.poses[source], self.poses[target]))


class _Odometry:
    """KISS-ICP, set for rooms and galleries, and on one thread so that it repeats exactly."""

    def __init__(self) -> None:
        from kiss_icp.config import KISSConfig
        from kiss_icp.kiss_icp import KissICP

        config = KISSConfig()
        config.data.max_range, config.data.deskew = 40.0, False
        config.mapping.voxel_size, config.adaptive_threshold.initial_threshold = 0.4, 0.5
        config.registration.max_num_threads, config.registration.max_num_iterations = 1, 40
        config.registration.convergence_criterion = 1e-3
        self._icp = KissICP(config)

    def register(self, points: ndarray) -> ndarray:
        if len(points) >= 100:
            self._icp.register_frame(
                points[:: 1 + len(points) // 25_000].astype(float), np.empty(0)
            )
        return self._icp.last_pose.copy()
