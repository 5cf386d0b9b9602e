"""The small detector's input: what stands on the floor, as a sparse grid of columns."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from darkped_core.ops.sparse import SparseGrid
from darkped_core.ops.voxels import concatenate

from ..geometry import FLOOR_Z

CELL = 0.2  # m, the side of a column
LOWEST, HIGHEST = 0.1, 2.6  # m above the floor; the points between are described
HEAD_ROOM = 2.0  # a column counts only if it has a point below this; a roof alone does not
# Two rasters of a column, as (cells along x and y, slices): one fine in height, one in outline.
_RASTERS = ((2, 25), (4, 5))
FEATURES = sum(split * split * slices for split, slices in _RASTERS) + 4


class Columns(NamedTuple):
    """The occupied columns of a batch of levelled scans.

    Attributes:
        features: ``(grid.rows, FEATURES)``.
        positions: ``(N, 2)`` the mean x and y of each column's points.
        counts: ``(N,)`` its points below ``HEAD_ROOM``.
        scan: ``(N,)`` its scan.
    """

    grid: SparseGrid
    features: Tensor
    positions: Tensor
    counts: Tensor
    scan: Tensor


def describe_columns(clouds: Sequence[Tensor], reach: float, levels: int) -> Columns:
    """Rasterise levelled scans ``(N_i, 3+)`` out to ``reach`` metres, for a network that halves
    its grid ``levels - 1`` times.

    A voxel's value is the height of its highest point, not a count: a body then looks much the
    same to a dense sensor and to a sparse one.
    """
    points, scan = concatenate(clouds)
    x, y, z = points[:, :3].T.contiguous()
    z = z - FLOOR_Z
    kept = ((z > LOWEST) & (z < HIGHEST) & (x * x + y * y < reach**2)).nonzero()[:, 0]
    x, y, z, scan = (values.index_select(0, kept) for values in (x, y, z, scan))

    block = 1 << (levels - 1)
    half = (math.ceil(reach / CELL / block) + 2) * block
    u, v = x / CELL + half, y / CELL + half
    keys = (scan * 2 * half + u.long()) * 2 * half + v.long()
    low = z < HEAD_ROOM
    grid = SparseGrid(keys[low], 2 * half, len(clouds))
    row, count = grid.row_of(keys), grid.keys.shape[0]

    # Points of empty columns fall into one spare row.
    features = x.new_zeros((grid.rows + 1) * FEATURES)
    u, v, w, start = u.frac(), v.frac(), ((z - LOWEST) / (HIGHEST - LOWEST)).clamp(max=0.9999), 0
    for split, slices in _RASTERS:
        voxel = ((u * split).floor() * split + (v * split).floor()) * slices + (w * slices).floor()
        index = row * FEATURES + (voxel + start).long()
        features.scatter_reduce_(0, index, 0.5 + (w * slices).frac() / 2, 'amax')
        start += split * split * slices

    sum_x, sum_y, counts = (
        x.new_zeros(grid.rows + 1).scatter_add_(0, row, values)[:count]
        for values in (x * low, y * low, low.float())
    )
    positions = torch.stack([sum_x, sum_y], 1) / counts[:, None]
    # Where the sensor is tells which side of a body is seen, and how much of it to expect.
    distance = positions.norm(dim=1, keepdim=True).clamp(min=0.3)
    features = features.view(-1, FEATURES)
    features[:count, start:] = torch.cat(
        [positions / distance, distance.log() - 2, 2 / distance], 1
    )
    return Columns(grid, features[:-1], positions, counts, grid.coordinates()[0])


def half_turn(columns: Columns) -> tuple[SparseGrid, Tensor, Tensor]:
    """Return the grid and features of the same scans turned by 180°, and each column's new row."""
    grid, cells = columns.grid, columns.grid.side**2
    keys = columns.scan * cells + cells - 1 - grid.keys % cells
    turned = SparseGrid(keys, grid.side, grid.batch_size)
    order, start = [], 0
    for split, slices in _RASTERS:
        cells_back = reversed(range(split * split))
        order += [start + cell * slices + k for cell in cells_back for k in range(slices)]
        start = len(order)
    order += range(start, FEATURES)
    sign = columns.features.new_tensor([1] * start + [-1, -1] + [1] * (FEATURES - start - 2))
    rows = turned.row_of(keys)
    moved = columns.features[: rows.shape[0]].index_select(1, keys.new_tensor(order)) * sign
    return turned, torch.zeros_like(columns.features).index_copy_(0, rows, moved), rows
