"""Voxelisation of a whole batch of point clouds."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor


class Voxels(NamedTuple):
    """Points grouped by voxel, without padding.

    Attributes:
        points: ``(N, C)``, sorted by voxel and, within one, in their original order.
        owner: ``(N,)`` voxel of each point.
        source: ``(N,)`` index of each point in the concatenated clouds.
        coords: ``(V, 4)`` scan, z, y and x index of each voxel, in ascending order.
        counts: ``(V,)`` points in each voxel.
    """

    points: Tensor
    owner: Tensor
    source: Tensor
    coords: Tensor
    counts: Tensor

    def padded(self, width: int) -> Tensor:
        """Return ``(V, width, C)``, filled up with zeros, as stock voxel encoders take it."""
        dense = self.points.new_zeros(len(self.counts), width, self.points.shape[1])
        dense[self.owner, _rank_in_run(self.owner, self.counts)] = self.points
        return dense


def _rank_in_run(owner: Tensor, counts: Tensor) -> Tensor:
    firsts = (counts.cumsum(0) - counts).index_select(0, owner)
    return torch.arange(owner.shape[0], device=owner.device) - firsts


def concatenate(clouds: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """Join a batch's rows into ``(N, ...)``, and return with them each row's scan ``(N,)``."""
    rows = torch.cat(list(clouds))
    if len(clouds) == 1:
        return rows, torch.zeros(rows.shape[0], dtype=torch.long, device=rows.device)
    scans = [rows.new_full((len(cloud),), k, dtype=torch.long) for k, cloud in enumerate(clouds)]
    return rows, torch.cat(scans)


def grid_shape(voxel_size: Sequence[float], extent: Sequence[float]) -> list[int]:
    """Count the voxels along x, y and z of ``extent = (x0, y0, z0, x1, y1, z1)``."""
    return [round((extent[k + 3] - extent[k]) / voxel_size[k]) for k in range(3)]


def voxel_cells(
    points: Tensor, voxel_size: Sequence[float], extent: Sequence[float]
) -> tuple[Tensor, Tensor]:
    """Return each point's x, y, z index ``(3, N)`` as floats, and whether it is on the grid."""
    grid = points.new_tensor([extent[:3], voxel_size, grid_shape(voxel_size, extent)])
    low, size, shape = grid[..., None]
    # Axis by axis, since arithmetic on rows of three does not vectorise.
    cells = ((torch.stack(points[:, :3].unbind(1)) - low) / size).floor()
    fits = (cells >= 0) & (cells < shape)
    return cells, fits[0] & fits[1] & fits[2]


def voxelize(
    clouds: Sequence[Tensor], voxel_size: Sequence[float], extent: Sequence[float], max_points: int
) -> Voxels:
    """Group clouds ``(N_i, 3+)`` into voxels, keeping the first ``max_points`` of each.

    There is no limit on the number of voxels, which would drop whoever was scanned last.
    Empty clouds give no voxels.
    """
    points, scan = concatenate(clouds)
    nx, ny, nz = grid_shape(voxel_size, extent)
    cells, inside = voxel_cells(points, voxel_size, extent)
    source = inside.nonzero()[:, 0]
    x, y, z, scan = (column.index_select(0, source).long() for column in (*cells.unbind(), scan))
    keys, order = (((scan * nz + z) * ny + y) * nx + x).sort(stable=True)
    keys, owner, counts = keys.unique_consecutive(return_inverse=True, return_counts=True)
    kept = (_rank_in_run(owner, counts) < max_points).nonzero()[:, 0]
    source, owner = source.index_select(0, order.index_select(0, kept)), owner.index_select(0, kept)
    coords = [keys // (nx * ny * nz), keys // (nx * ny) % nz, keys // nx % ny, keys % nx]
    points = points.index_select(0, source)
    return Voxels(points, owner, source, torch.stack(coords, 1), counts.clamp(max=max_points))
