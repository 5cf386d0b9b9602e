"""One scan from one file."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy import ndarray

from darkped_core.errors import DarkpedError

MAX_POINTS = 20_000_000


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


def check_count(count: int) -> None:
    """Refuse a scan past the limit, before it is loaded."""
    if count > MAX_POINTS:
        raise ValueError(f'it holds {count:,} points, and the limit is {MAX_POINTS:,} a scan')


def xyz_of(records: ndarray) -> ndarray:
    """Return ``(N, 3)`` from a structured array with the fields x, y and z, in either case."""
    names = {name.lower(): name for name in records.dtype.names or ()}
    if not {'x', 'y', 'z'} <= names.keys():
        raise ValueError(f'its fields are {", ".join(names)}, without x, y and z')
    return np.stack([records[names[axis]].ravel() for axis in 'xyz'], 1)


def _read_bin(path: Path) -> ndarray:
    size = path.stat().st_size
    check_count(size // 16)
    values = np.fromfile(path, '<f4')
    # The length often fits both widths. Cut at the wrong one, every column mixes all the fields
    # and the columns look alike; the right width is the one that makes them differ.
    sample = values[: len(values) // 20 * 20].reshape(-1, 20)[:: 1 + len(values) // 10_000]
    sample = np.log1p(abs(np.nan_to_num(sample)))
    if len(sample) >= 20:
        width = max((4, 5), key=lambda width: sample.reshape(-1, width).mean(0).std())
    else:
        width = 5 if size % 16 and not size % 20 else 4
    if size % (4 * width):
        raise ValueError(f'its {size:,} bytes are not whole points of {width} float32 values')
    return values.reshape(-1, width)


def _read_npy(path: Path) -> ndarray:
    array = np.load(path, mmap_mode='r')
    if array.dtype.names:
        check_count(array.size)
        return xyz_of(array)
    if array.ndim < 2 or not 3 <= array.shape[-1] <= 16:
        raise ValueError(f'its shape is {array.shape}, not (N, 3) or (N, 3 + other fields)')
    check_count(array.size // array.shape[-1])
    return np.array(array)


READERS: dict[str, Callable[[Path], ndarray]] = {'.bin': _read_bin, '.npy': _read_npy}


def read_points(path: Path) -> ndarray:
    """Return a file's valid points as float32 ``(N, 3)``, in its own frame."""
    reader = READERS.get(path.suffix.lower())
    if reader is None:
        raise DarkpedError(f'{path} is not a scan that darkped reads: {", ".join(READERS)}.')
    try:
        if not path.stat().st_size:
            raise ValueError('the file is empty')
        return valid_points(reader(path))
    except (OSError, EOFError, ValueError) as error:
        raise DarkpedError(f'{path} cannot be read: {error}. Export or copy it again.') from error
