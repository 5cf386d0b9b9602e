"""Linking detections over time."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray
from scipy.optimize import linear_sum_assignment

_POSITION_NOISE = 0.1  # m
_START_SPEED = 3.0  # m/s; a new person may be running, or the sensor may be
_ACCELERATION = 2.0  # m/s², as white noise
_GATE = 3.5  # standard deviations
_WIDEST_GATE = 2.0  # m


class Tracks(NamedTuple):
    """For each detection an id ``(N,)``, and a velocity in x and y ``(N, 2)``, in m/s."""

    ids: ndarray
    velocities: ndarray


class Tracker:
    """Gives each person an id and a velocity, by a constant-velocity Kalman filter.

    It never adds, drops or moves a detection. Velocities are in the frame of the boxes, so a
    moving sensor's own motion is in them; a person's first is 0.

    >>> ids, velocities = tracker(boxes, seconds)

    Args:
        patience: The seconds for which an unseen person keeps their id.
    """

    def __init__(self, patience: float = 1.0) -> None:
        self.patience, self._time, self._next_id = patience, -np.inf, 1
        self._ids, self._seen = np.zeros(0, int), np.zeros(0)
        # Position and velocity, for x and y. The two axes share one covariance.
        self._state, self._covariance = np.zeros((0, 2, 2)), np.zeros((0, 2, 2))

    def _predict(self, time: float) -> None:
        # Time that runs backward is a recording that has started again.
        alive = (time - self._seen <= self.patience) & (time >= self._time)
        step, self._time = time - self._time if alive.any() else 0.0, time
        self._ids, self._seen = self._ids[alive], self._seen[alive]
        motion = np.array([[1, step], [0, 1]])
        noise = _ACCELERATION**2 * np.array([[step**3 / 3, step**2 / 2], [step**2 / 2, step]])
        self._state = motion @ self._state[alive]
        self._covariance = motion @ self._covariance[alive] @ motion.T + noise

    def __call__(self, boxes: ndarray, time: float) -> Tracks:
        """Take one scan's boxes ``(N, 2+)`` and its time in seconds."""
        self._predict(time)
        error = boxes[None, :, :2] - self._state[:, None, 0]
        variance = self._covariance[:, 0, :1] + _POSITION_NOISE**2
        distance = np.linalg.norm(error, axis=2)
        allowed = distance <= np.minimum(_GATE * np.sqrt(variance), _WIDEST_GATE)
        cost = np.where(allowed, distance**2 / (2 * variance) + np.log(variance), 1e6)
        old, new = linear_sum_assignment(cost)
        old, new = old[allowed[old, new]], new[allowed[old, new]]

        gain = (self._covariance[old, :, 0] / variance[old])[:, :, None]
        self._state[old] += gain * error[old, new, None]
        self._covariance[old] -= gain * self._covariance[old, None, 0]
        self._seen[old] = time

        fresh = np.setdiff1d(np.arange(len(boxes)), new)
        rows = np.zeros(len(boxes), int)
        rows[new], rows[fresh] = old, len(self._ids) + np.arange(len(fresh))
        start = np.diag([_POSITION_NOISE**2, _START_SPEED**2])
        self._ids = np.append(self._ids, self._next_id + np.arange(len(fresh)))
        self._seen, self._next_id = (
            np.append(self._seen, [time] * len(fresh)),
            self._next_id + len(fresh),
        )
        self._state = np.concatenate(
            [self._state, np.pad(boxes[fresh, None, :2], ((0, 0), (0, 1), (0, 0)))]
        )
        self._covariance = np.concatenate([self._covariance, np.tile(start, (len(fresh), 1, 1))])
        return Tracks(self._ids[rows], self._state[rows, 1])
