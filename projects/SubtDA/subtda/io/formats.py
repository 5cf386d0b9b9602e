"""A reader for each kind of scan file.

Each returns ``(..., 3+)`` with x, y and z first, or raises whatever its library raises.
"""

import io
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy import ndarray

from .tables import is_number, read_columns

MAX_POINTS = 20_000_000
TEXT_SUFFIXES = ('.txt', '.csv', '.tsv', '.xyz', '.pts', '.asc')
_MAX_TEXT = 400 << 20
INTENSITY = ('intensity', 'i', 'reflectivity', 'reflectance', 'scalar_intensity')
_PCD_COLUMNS = (b'FIELDS', b'SIZE', b'TYPE', b'COUNT')


def check_count(count: int) -> None:
    """Refuse a scan past the limit, before it is loaded."""
    if count > MAX_POINTS:
        raise ValueError(f'it holds {count:,} points, and the limit is {MAX_POINTS:,} a scan')


def xyz_of(records: ndarray) -> ndarray:
    """Return a structured array's x, y, z and any intensity, in either case, as ``(N, 3 or 4)``."""
    names = {name.lower(): name for name in records.dtype.names or ()}
    if not {'x', 'y', 'z'} <= names.keys():
        raise ValueError(f'its fields are {", ".join(names)}, without x, y and z')
    kept = ['x', 'y', 'z', *[name for name in INTENSITY if name in names][:1]]
    return np.stack([records[names[name]].ravel() for name in kept], 1)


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

    with path.open('rb') as file:
        header = file.read(1 << 16).partition(b'end_header')[0]
    check_count(max(map(int, re.findall(rb'element\s+\S+\s+(\d+)', header)), default=0))
    return xyz_of(PlyData.read(str(path))['vertex'].data)


def _read_las(path: Path) -> ndarray:
    import laspy

    # laspy would go on reading however many records a damaged header claims.
    start, records = np.fromfile(path, '<u4', 2, offset=96).tolist()
    if not 54 * records <= start <= path.stat().st_size:
        raise ValueError('its header is damaged')
    with laspy.open(path, read_evlrs=False) as reader:
        check_count(count := reader.header.point_count)
        cloud = reader.read_points(count)
    if len(cloud) != count:
        raise ValueError(f'its header promises {count:,} points, but it holds {len(cloud):,}')
    return np.stack([cloud.x, cloud.y, cloud.z, cloud.intensity], 1)


def _point_columns(header: list[str], row: list[str]) -> list[int]:
    # CloudCompare writes //X, ParaView Points:0, and people x (m).
    names = [re.sub(r'^\W+|\s*[\[(].*', '', word).lower() for word in header if word[:1] != '(']
    names = ['xyz'[int(n[-1])] if re.fullmatch(r'points.*:[012]', n) else n for n in names]
    filled = [k for k, cell in enumerate(row) if cell]
    if {'x', 'y', 'z'} <= set(names):
        if not filled[-1] < len(names) <= len(row):
            raise ValueError(f'its header has {len(names)} columns, and its rows {len(row)}')
        wanted = ['x', 'y', 'z', *[name for name in INTENSITY if name in names][:1]]
        return [
            names.index(name) for name in wanted if name in 'xyz' or names.index(name) in filled
        ]
    if len(names) == len(row) > 4:
        raise ValueError(f'its header, {" ".join(header)[:80]}, names no x, y and z')
    if words := [cell for cell in row if cell and not is_number(cell.replace(',', '.'))]:
        raise ValueError(f"its first row has '{words[0][:40]}', and no header names x, y and z")
    return list(range(filled[0], min(filled[0] + 4, filled[-1] + 1)))


def _read_text(path: Path) -> ndarray:
    if path.stat().st_size > _MAX_TEXT:
        raise ValueError(f'it is over the limit of {_MAX_TEXT >> 20} MB for a scan as text')
    numbers = read_columns(path, _point_columns)
    check_count(len(numbers))
    return numbers


READERS: dict[str, Callable[[Path], ndarray]] = {
    '.bin': _read_bin,
    '.npy': _read_npy,
    '.pcd': _read_pcd,
    '.ply': _read_ply,
    '.las': _read_las,
    '.laz': _read_las,
    **dict.fromkeys(TEXT_SUFFIXES, _read_text),
}
