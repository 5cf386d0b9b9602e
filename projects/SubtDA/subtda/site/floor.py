"""Finding the floor in one scan, and levelling the scan by it.

The floor is first a plane near the sensor, which gives height and tilt, and then a surface that
grows outward from that plane over slopes and bumps.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from numpy import ndarray
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn import functional as F

from darkped_core.errors import DarkpedError

from ..geometry import FLOOR_Z, move_boxes, rotation

REACH = 38  # m from the sensor; the surface has a cell for each square metre within it
_CELL = 0.5  # m; each such column of a scan offers its lowest point as floor
_LEVEL = np.eye(3)
_TRIALS = 384
_OVERHEAD = 1000.0  # m
_SCALES = torch.tensor([0.8, 2.0, 5.0])  # m over which the surface is smoothed
_SCALE_WEIGHTS = torch.tensor([1.0, 3e-3, 2e-5])  # a wide scale speaks where the finer are silent


def tilt_of(up: ArrayLike) -> tuple[float, float]:
    """Return the roll and pitch, in degrees, of a sensor in whose frame the unit ``up`` is up."""
    x, y, z = np.asarray(up)
    return math.degrees(math.atan2(y, z)), math.degrees(-math.asin(np.clip(x, -1, 1)))


@dataclass(frozen=True)
class Floor:
    """The floor of one scan.

    In the *upright* frame the sensor is at the origin and the floor near it is horizontal. In
    the *levelled* frame, which detectors see, the whole floor lies at ``FLOOR_Z``.

    Attributes:
        turn: ``(3, 3)`` from the sensor's frame to the upright frame.
        height: Of the sensor above the floor, in metres.
        relief: ``(2 * REACH, 2 * REACH)`` rise of the floor above its plane, indexed by x and y.
        seen: Whether the scan showed a floor. If not, this is a guess.
    """

    turn: ndarray
    height: float
    relief: Tensor | None = None
    seen: bool = True

    @classmethod
    def flat(cls, height: float) -> 'Floor':
        """Return the floor of a level sensor at a known height."""
        return cls(np.eye(3), height)

    @property
    def tilt(self) -> tuple[float, float]:
        """The sensor's roll and pitch against the floor, in degrees."""
        return tilt_of(self.turn[2])

    def z_at(self, positions: ndarray) -> ndarray:
        """Return the floor's z under ``(N, 2+)`` positions of the upright frame."""
        if self.relief is None:
            return np.full(len(positions), -self.height, np.float32)
        xy = torch.from_numpy(positions[:, :2].astype(np.float32))
        return sample_maps(self.relief[None], xy)[0].numpy() - np.float32(self.height)

    def upright(self, points: ndarray) -> ndarray:
        """Turn points ``(N, 3)`` from the sensor's frame into the upright frame."""
        if (self.turn == _LEVEL).all():
            return points.copy()
        return (torch.from_numpy(points) @ torch.from_numpy(self.turn.T).float()).numpy()

    def to_sensor(self, points: ndarray) -> ndarray:
        """Undo ``upright``."""
        return Floor(self.turn.T, self.height).upright(points)

    def flatten(self, rows: ndarray) -> ndarray:
        """Move points or boxes ``(N, 3+)`` from the upright frame into the levelled, in place."""
        rows[:, 2] += FLOOR_Z - self.z_at(rows)
        return rows

    def level(self, points: ndarray) -> ndarray:
        """Move float32 points ``(N, 3+)`` from the sensor's frame into the levelled frame."""
        xyz = self.flatten(self.upright(points[:, :3]))
        return xyz if points.shape[1] == 3 else np.hstack([xyz, points[:, 3:]])

    def level_boxes(self, boxes: ndarray) -> ndarray:
        """Move boxes ``(N, 7)`` from the sensor's frame into the levelled frame."""
        return self.flatten(move_boxes(boxes, self.turn))

    def unlevel(self, rows: ndarray) -> ndarray:
        """Move points or boxes ``(N, 3+)`` from the levelled frame into the upright frame."""
        rows = rows.copy()
        rows[:, 2] -= FLOOR_Z - self.z_at(rows)
        return rows

    def restore(self, boxes: ndarray) -> ndarray:
        """Move boxes ``(N, 7)`` from the levelled frame back into the sensor's frame."""
        return move_boxes(self.unlevel(boxes), self.turn.T)


@dataclass(frozen=True)
class Leveller:
    """Finds the floor of a scan, from that scan alone.

    Attributes:
        height: The sensor's height in metres, if known. The floor is then within 0.25 m of it.
        usual_height: The height to assume for a scan that shows no floor.
        roll: The sensor's usual roll in degrees; 180 for one that hangs upside down.
        pitch: Its usual pitch in degrees, positive when it looks down.
        max_tilt: How far, in degrees, a scan may tilt away from that.
        uneven: Follow slopes and bumps. Otherwise the floor is one plane.
    """

    height: float | None = None
    usual_height: float | None = None
    roll: float = 0.0
    pitch: float = 0.0
    max_tilt: float = 35.0
    uneven: bool = True

    def __post_init__(self) -> None:
        if self.height is not None and not 0 < self.height < 20:
            raise DarkpedError(
                f'A sensor height of {self.height} is not possible. Give it in metres above the '
                'floor, as a positive number.'
            )

    def __call__(self, points: ndarray) -> Floor:
        """Return the floor of valid float32 points ``(N, 3)`` in the sensor's frame."""
        turn, height, relief, seen = self.fit(torch.from_numpy(points))
        return Floor(
            turn.double().numpy(), round(float(height), 6), relief if seen else None, bool(seen)
        )

    def fit(self, points: Tensor) -> tuple[Tensor, Tensor, Tensor | None, Tensor]:
        """Return that ``Floor``'s fields as tensors. Nothing branches on the data, for ONNX."""
        mount = torch.from_numpy(
            rotation(math.radians(self.roll), math.radians(self.pitch))
        ).float()
        lowest, flat = _lowest_points(points @ mount.T)
        # One more, far overhead, so that no set below is empty.
        lowest = torch.cat([lowest, torch.tensor([[0.0, 0.0, _OVERHEAD]])])
        flat = torch.cat([flat, torch.tensor([False])])
        up, height, seen = self._find_plane(lowest, flat)
        x, y, z = torch.where(seen, up, torch.tensor([0.0, 0.0, 1.0])).unbind()
        cos = torch.hypot(y, z)
        rows = [cos, -x * y / cos, -x * z / cos, 0 * x, z / cos, -y / cos, x, y, z]
        turn = torch.stack(rows).view(3, 3)
        height = torch.where(seen, height, self._guess_height(lowest))
        lowest = lowest @ turn.T + height * torch.tensor([0.0, 0.0, 1.0])
        return (
            turn @ mount,
            height,
            _grow_surface(lowest, flat & seen) if self.uneven else None,
            seen,
        )

    def _guess_height(self, lowest: Tensor) -> Tensor:
        if given := self.height or self.usual_height:
            return torch.tensor(float(given))
        # Whatever was seen is above the floor.
        near = lowest[:, 2][lowest[:, :2].norm(dim=1) < 8].sort()[0]
        bottom = near[near.shape[0] // 50]
        return torch.where(bottom < _OVERHEAD, (-bottom).clamp(min=0.3), -FLOOR_Z)

    def _find_plane(self, lowest: Tensor, flat: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the best plane's upward normal, the sensor's height, and whether it is a floor."""
        distance = lowest[:, :2].norm(dim=1)
        near = distance < 15
        lowest, flat, distance = lowest[near], flat[near], distance[near]
        weight = 1 / (1 + (distance / 5) ** 2)
        share = (weight * flat).cumsum(0)
        a, b, c = lowest[torch.searchsorted(share, _draws() * share[-1])]
        normal = F.normalize(torch.linalg.cross(b - a, c - a), dim=1)
        normal = normal * normal[:, 2:].sign()
        height = -(normal * a).sum(1)
        # A roof has the sensor below it, so it fails here however well it is seen.
        possible = (normal[:, 2] >= math.cos(math.radians(self.max_tilt))) & (height > 0.1)
        if self.height is not None:
            possible = possible & ((height - self.height).abs() < 0.25)
        above = torch.addmm(height[:, None], normal, lowest.T)
        support = (1 - above.abs() / 0.1).clamp(min=0) @ (weight * flat)
        # Tables and decks have more of the scan beneath them than the crest of a slope has.
        beneath = (-above / (0.08 + 0.05 * distance) - 1).clamp(0, 1) @ weight
        merit = torch.where(possible, (support - beneath) * normal[:, 2] ** 4, -1)
        best = merit.argmax()
        seen = (merit[best] >= 1.5) & (flat.long().sum() >= 3)

        design = F.pad(lowest[:, :2], (0, 1), value=1.0)
        plane = torch.cat([-normal[best, :2], -height[best, None]]) / normal[best, 2]
        # The ridge settles the slope across a corridor, where the floor is seen along one line.
        ridge = torch.tensor([[0.2, 0, 0], [0, 0.2, 0], [0, 0, 1e-6]])
        for _ in range(3):
            inliers = weight * flat * ((design @ plane - lowest[:, 2]).abs() < 0.08)
            weighted = design.T * inliers
            plane = torch.linalg.solve(weighted @ design + ridge, weighted @ lowest[:, 2])
        length = (plane[:2].square().sum() + 1).sqrt()
        return F.pad(-plane[:2], (0, 1), value=1.0) / length, -plane[2] / length, seen


@cache
def _draws() -> Tensor:
    """Return the same random triples for every scan, so that a floor depends on its scan alone."""
    return torch.from_numpy(np.random.default_rng(0).uniform(1e-3, 0.999, (3, _TRIALS))).float()


def _lowest_points(points: Tensor) -> tuple[Tensor, Tensor]:
    """Return each column's lowest point ``(M, 3)``, and whether nothing stands on it ``(M,)``."""
    side = round(2 * REACH / _CELL)
    x, y, z = points.T.contiguous()
    inside = (x.abs() < REACH - 1) & (y.abs() < REACH - 1)
    column = ((x + REACH) / _CELL).floor() * side + ((y + REACH) / _CELL).floor()
    column = torch.where(inside, column, side * side).long()
    bottom = z.new_full((side * side + 1,), math.inf).scatter_reduce_(0, column, z, 'amin')
    rise = z - bottom.index_select(0, column)
    # Higher points than these may be a roof.
    standing = torch.zeros_like(bottom).index_add_(0, column, ((rise > 0.3) & (rise < 1.3)).float())
    lowest = (rise == 0).nonzero()[:, 0]
    counted = F.pad(points[lowest], (0, 1), value=1.0)
    total = z.new_zeros(side * side + 1, 4).index_add_(0, column[lowest], counted)
    filled = total[:-1, 3].nonzero()[:, 0]
    return total[filled, :3] / total[filled, 3:], standing[filled] == 0


@cache
def _blurs() -> Tensor:
    steps = torch.arange(2.0 * REACH)
    gaps = (steps[:, None] - steps) / _SCALES[:, None, None]
    # Cut off, since the far tails would be subnormal numbers, which are slow.
    return torch.where(gaps.abs() < 5, torch.exp(-(gaps**2) / 2), 0)[:, None]


def sample_maps(maps: Tensor, xy: Tensor) -> Tensor:
    """Interpolate maps ``(C, X, Y)`` at positions ``(N, 2)``, giving ``(C, N)``."""
    grid = (xy / REACH)[None, None]
    maps = maps.transpose(1, 2)[None]
    return F.grid_sample(maps, grid, padding_mode='border', align_corners=False)[0, :, 0]


def _grow_surface(lowest: Tensor, flat: Tensor) -> Tensor:
    """Fit the relief to lowest points ``(M, 3)`` whose z is measured from the plane.

    A point joins the floor if it is close to the surface so far. The tolerance widens with the
    distance from known floor, which lets the surface climb a slope but not a table.
    """
    side, (x, y, z) = 2 * REACH, lowest.T
    cell = (x + REACH).long().clamp(0, side - 1) * side + (y + REACH).long().clamp(0, side - 1)
    distance = torch.hypot(x, y)
    accepted = flat & (z.abs() < 0.08) & (distance < 8)
    # Far floor is seen in strips, so the first passes are lenient; the last shed the bumps.
    for leniency in (0.015,) * 6 + (0.0,) * 3:
        sums = torch.stack([accepted * z, accepted * 1.0])
        sums = z.new_zeros(2, side * side).index_add_(1, cell, sums).view(2, side, side)
        total, weight = (_blurs() @ sums @ _blurs() * _SCALE_WEIGHTS.view(3, 1, 1, 1)).unbind(1)
        support = weight.sum(0) + 1e-9
        relief = total.sum(0) / support
        scale = (weight * _SCALES.view(3, 1, 1)).sum(0) / support
        expected, tolerance = sample_maps(torch.stack([relief, 0.17 * scale - 0.02]), lowest[:, :2])
        error = z - expected
        # What something stands on is floor only if it is plainly so.
        accepted = (error < torch.where(flat, tolerance + leniency * distance, 0.03)) & (
            error > -6 * tolerance
        )
    return relief
