"""Rigid motions of points and boxes."""

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike

from darkped_core.ops.boxes import points_in_boxes

# The paper's detection range seen from above: x0, y0, x1, y1.
PAPER_EXTENT = (0.0, -20.0, 35.2, 20.0)
# Scans are levelled so that the floor lies where KITTI's road does, and the paper's z range holds.
FLOOR_Z = -1.73


def rotation(roll: float = 0.0, pitch: float = 0.0, yaw: float = 0.0) -> ndarray:
    """Return the matrix that turns about x, then y, then z. Positive pitch points x down."""
    (cr, cp, cy), (sr, sp, sy) = np.cos([roll, pitch, yaw]), np.sin([roll, pitch, yaw])
    return np.array(
        [
            [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
            [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
            [-sp, cp * sr, cp * cr],
        ]
    )


def move_boxes(boxes: ndarray, turn: ndarray, shift: ArrayLike = 0.0) -> ndarray:
    """Apply ``turn @ p + shift`` to boxes ``(N, 7)``, which stay upright and keep their size."""
    heading = np.stack([np.cos(boxes[:, 6]), np.sin(boxes[:, 6])], 1) @ turn[:2, :2].T
    moved = boxes.copy()
    moved[:, :3] = boxes[:, :3] @ turn.T + np.asarray(shift)
    moved[:, 6] = np.arctan2(heading[:, 1], heading[:, 0])
    return moved


def bottom_centres(boxes: ndarray) -> ndarray:
    """Return where boxes ``(N, 7)`` stand, as ``(N, 3)``."""
    return boxes[:, :3] - boxes[:, 5:6] * np.array([0, 0, 0.5], boxes.dtype)


def corners(boxes: ndarray) -> ndarray:
    """Return ``(N, 8, 3)``: the bottom four corners anticlockwise, then the four above them."""
    signs = np.array([(i, j, k) for k in (-1, 1) for i, j in ((1, 1), (-1, 1), (-1, -1), (1, -1))])
    x, y, z = np.moveaxis(signs * boxes[:, None, 3:6] / 2, 2, 0)
    cos, sin = np.cos(boxes[:, 6:7]), np.sin(boxes[:, 6:7])
    return np.stack([x * cos - y * sin, x * sin + y * cos, z], 2) + boxes[:, None, :3]


def in_range(positions: ndarray, extent: ArrayLike) -> ndarray:
    """Mask the rows within ``(x0, y0, x1, y1)`` or ``(x0, y0, z0, x1, y1, z1)``, ends included."""
    low, high = np.reshape(extent, (2, -1))
    positions = positions[:, : len(low)]
    return ((positions >= low) & (positions <= high)).all(1)


def points_of(points: ndarray, boxes: ndarray) -> list[ndarray]:
    """Return, for each box, the indices of the points in it, testing only those nearby."""
    x, y = points[:, 0].copy(), points[:, 1].copy()
    members = []
    for box in boxes:
        reach = np.hypot(box[3], box[4]) / 2
        near = np.flatnonzero((abs(x - box[0]) <= reach) & (abs(y - box[1]) <= reach))
        members.append(near[points_in_boxes(points[near], box[None])[0]])
    return members
