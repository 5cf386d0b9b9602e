"""A reader for each kind of scan file.

Each returns ``(..., 3+)`` with x, y and z first, or raises whatever its library raises.
"""

import io
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy import ndarray

MAX_POINTS = 20_000_000
_PCD_COLUMNS = (b'FIELDS', b'SIZE', b'TYPE', b'COUNT')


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


def _read_pcd(path: Path) -> ndarray:
    from pypcd4 import PointCloud

    header: dict[bytes, list[bytes]] = {}
    with path.open('rb') as file:
        while b'DATA' not in header and (line := file.readline(10_000)) and len(header) < 20:
            if (words := line.split()) and not words[0].startswith(b'#'):
                header[words[0]] = words[1:]
        if not {*_PCD_COLUMNS, b'POINTS', b'DATA'} - {b'COUNT'} <= header.keys():
            raise ValueError('it has no PCD header')
        count = int(header[b'POINTS'][0])
        check_count(count)
        body = file.read()
    # PCL writes padding fields of no length, which pypcd4 rejects.
    counts = header.setdefault(b'COUNT', [b'1'] * len(header[b'FIELDS']))
    for key in _PCD_COLUMNS:
        header[key] = [value for value, n in zip(header[key], counts, strict=True) if n != b'0']
    lines = b''.join(b' '.join([key, *values]) + b'\n' for key, values in header.items())
    records = PointCloud.from_fileobj(io.BufferedReader(io.BytesIO(lines + body))).pc_data
    if records.size != count:
        raise ValueError(f'its header promises {count:,} points, but it holds {records.size:,}')
    return xyz_of(records)


def _read_ply(path: Path) -> ndarray:
    from plyfile import PlyData

    records = PlyData.read(str(path))['vertex'].data
    check_count(len(records))
    return xyz_of(records)


READERS: dict[str, Callable[[Path], ndarray]] = {
    '.bin': _read_bin,
    '.npy': _read_npy,
    '.pcd': _read_pcd,
    '.ply': _read_ply,
}
