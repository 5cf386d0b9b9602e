"""One scan from one file."""

from pathlib import Path

import numpy as np
from numpy import ndarray

from darkped_core.errors import DarkpedError

from .formats import READERS


def valid_points(points: ndarray) -> ndarray:
    """Return the xyz of ``(..., 3+)`` as float32 ``(N, 3)``, without non-finite points and the
    origin, which drivers write for "no return"."""
    with np.errstate(over='ignore', invalid='ignore'):
        xyz = np.ascontiguousarray(points[..., :3].reshape(-1, 3), np.float32)
        size = abs(xyz[:, 0]) + abs(xyz[:, 1]) + abs(xyz[:, 2])
    return xyz.compress((size > 0) & (size < np.inf), axis=0)


def around_sensor(points: ndarray) -> ndarray:
    """Return a scan ``(N, 3)`` unchanged, unless it cannot be in metres around its sensor.

    A detector would find nobody in such a scan, and that answer would be taken for true.
    """
    sample = points[:: 1 + len(points) // 2000].astype(float)
    nearest = np.percentile(np.linalg.norm(sample, axis=1), 2) if len(points) >= 100 else 0
    if nearest > 36:
        raise DarkpedError(
            f'Nearly all points are over {nearest:,.0f} units from the origin. A scan must be in '
            'metres with the sensor at the origin; convert millimetres or map coordinates first.'
        )
    return points


def read_points(path: Path) -> ndarray:
    """Return a file's valid points as float32 ``(N, 3)``, in its own frame."""
    reader = READERS.get(path.suffix.lower())
    if reader is None:
        raise DarkpedError(f'{path} is not a scan that darkped reads: {", ".join(READERS)}.')
    try:
        if not path.stat().st_size:
            raise ValueError('the file is empty')
        return valid_points(reader(path))
    except Exception as error:  # each library has its own kinds
        raise DarkpedError(f'{path} cannot be read: {error}. Export or copy it again.') from error
