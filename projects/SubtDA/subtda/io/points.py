"""One scan from one file."""

from pathlib import Path

import numpy as np
from numpy import ndarray

from darkped_core.errors import DarkpedError

from .formats import READERS

_FAR = 10_000  # m; float32 has millimetres up to here


def valid_points(points: ndarray, intensity: bool = False) -> ndarray:
    """Return the xyz of ``(..., 3+)`` as ``(N, 3)``, without non-finite points and the origin,
    which drivers write for "no return". It is float32, unless map coordinates need float64.

    With ``intensity`` the fourth field is kept too, on KITTI's scale from 0 to 1.
    """
    rows = points.reshape(-1, points.shape[-1])
    with np.errstate(over='ignore', invalid='ignore'):
        # Column by column, which is four times as fast as rows of three.
        xyz = np.stack([rows[:, axis] for axis in range(3)], 1, dtype=np.float32, casting='unsafe')
        size = abs(xyz[:, 0]) + abs(xyz[:, 1]) + abs(xyz[:, 2])
    valid = (size > 0) & (size < np.inf)
    if rows.dtype == np.float64 and valid.any() and size[valid].min() > _FAR:
        xyz = rows[:, :3].copy()
    if not valid.all():
        xyz = xyz.compress(valid, axis=0)
    if not intensity:
        return xyz
    if rows.shape[1] < 4:
        raise DarkpedError('This model needs intensity as the fourth field, and the scan has none.')
    values = np.nan_to_num(rows[valid, 3].astype(np.float32), posinf=0, neginf=0)
    # Drivers write 0 to 255, or more for a reflector.
    return np.column_stack([xyz, (values / (255 if values.max(initial=0) > 1 else 1)).clip(0, 1)])


def around_sensor(points: ndarray) -> ndarray:
    """Return a scan ``(N, 3)`` unchanged, unless it cannot be in metres around its sensor.

    A detector would find nobody in such a scan, and that answer would be taken for true.
    """
    sample = points[:: 1 + len(points) // 2000, :3].astype(float)
    nearest = np.percentile(np.linalg.norm(sample, axis=1), 2) if len(points) >= 100 else 0
    if nearest > 36:
        raise DarkpedError(
            f'Nearly all points are over {nearest:,.0f} units from the origin. A scan must be in '
            'metres with the sensor at the origin; convert millimetres first. For map coordinates, '
            'tell `darkped detect` where the sensor was with --origin X Y Z.'
        )
    return points


def read_points(path: Path, intensity: bool = False) -> ndarray:
    """Return a file's ``valid_points``, in its own frame."""
    reader = READERS.get(path.suffix.lower())
    if reader is None:
        raise DarkpedError(f'{path} is not a scan that darkped reads: {", ".join(READERS)}.')
    try:
        if not path.stat().st_size:
            raise ValueError('the file is empty')
        return valid_points(reader(path), intensity)
    except Exception as error:  # each library has its own kinds
        raise DarkpedError(
            f'{path} cannot be read: {str(error).rstrip(".")}. Export or copy it again.'
        ) from error
