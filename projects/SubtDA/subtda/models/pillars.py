"""PointPillars with MMDetection3D's layers and weights, run on whole batches at once."""

from collections.abc import Sequence
from typing import Any

import torch
from mmengine.registry import MODELS
from torch import Tensor
from torch.nn import functional as F

import darkped_core.compat  # noqa: F401
from darkped_core.hardware import fast_precision, full_precision, working_dtype
from darkped_core.ops.voxels import Voxels, voxelize

# isort: split
from mmdet3d.models import PillarFeatureNet, PointPillarsScatter, VoxelNet

SCOPE = 'mmdet3d'


@MODELS.register_module()
class PackedPillarEncoder(PillarFeatureNet):
    """``PillarFeatureNet`` on the real points alone, with the same result.

    The stock encoder pads every pillar to 32 points, and nine in ten of its rows are padding.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        plain = self._with_cluster_center and self._with_voxel_center and not self._with_distance
        if not plain or len(self.pfn_layers) != 1 or self.pfn_layers[0].mode != 'max':
            raise ValueError('PackedPillarEncoder has one max-pooled layer and the usual features')

    def forward(self, voxels: Voxels, max_points: int) -> Tensor:
        """Return ``(V, C)`` features of pillars that hold up to ``max_points`` points."""
        points, owner, _, coords, counts = voxels
        xyz = points[:, :3]
        means = xyz.new_zeros(len(counts), 3).index_add_(0, owner, xyz) / counts[:, None]
        size, first = xyz.new_tensor(
            [(self.vx, self.vy, self.vz), (self.x_offset, self.y_offset, self.z_offset)]
        )
        from_centre = xyz - (coords[:, 1:].flip(1) * size + first)[owner]
        # In legacy mode, mmdet3d's offsets from the centre overwrite the coordinates.
        own = [from_centre, points[:, 3:]] if self.legacy else [points]
        features = torch.cat([*own, xyz - means[owner], from_centre], 1)

        weight, bias = self._normalised_layer(features, len(counts) * max_points)
        # Padding competes for the maximum with its value of 0, before the bias.
        pooled = _max_by_pillar(features, weight, owner, counts < max_points)
        return F.relu(pooled + bias)

    def _normalised_layer(self, features: Tensor, rows: int) -> tuple[Tensor, Tensor]:
        """Fold the batch norm into the linear layer, counting ``rows`` with the padding.

        The layer is linear, so its outputs' statistics follow from those of its few inputs.
        """
        weight, norm = self.pfn_layers[0].linear.weight, self.pfn_layers[0].norm
        mean, variance = norm.running_mean, norm.running_var
        if norm.training and rows > 1:
            centre = features.sum(0) / rows
            covariance = features.T @ features / rows - centre.outer(centre)
            mean, variance = weight @ centre, (weight @ covariance * weight).sum(1).clamp(min=0)
            with torch.no_grad():
                norm.num_batches_tracked += 1
                rate = 1 / norm.num_batches_tracked if norm.momentum is None else norm.momentum
                norm.running_mean.lerp_(mean, rate)
                norm.running_var.lerp_(variance * rows / (rows - 1), rate)
        scale = norm.weight * (variance + norm.eps).rsqrt()
        return weight * scale[:, None], norm.bias - mean * scale


def _max_by_pillar(features: Tensor, weight: Tensor, owner: Tensor, padded: Tensor) -> Tensor:
    values = features @ weight.T
    start = torch.where(padded, 0, -torch.inf)[:, None].expand(-1, len(weight))
    return start.scatter_reduce(0, owner[:, None].expand_as(values), values, 'amax')


@MODELS.register_module()
class BatchedPillarScatter(PointPillarsScatter):
    """``PointPillarsScatter`` in one write, giving a channels-last canvas."""

    def forward(self, features: Tensor, coords: Tensor, batch_size: int) -> Tensor:
        canvas = features.new_zeros(batch_size * self.ny * self.nx, self.in_channels)
        canvas.index_copy_(
            0, (coords[:, 0] * self.ny + coords[:, 2]) * self.nx + coords[:, 3], features
        )
        return canvas.view(batch_size, self.ny, self.nx, -1).permute(0, 3, 1, 2)


@MODELS.register_module()
class PillarDetector(VoxelNet):
    """``VoxelNet`` that voxelises a batch in one go, and runs channels-last in bf16.

    Args:
        voxel_size: Of a pillar along x, y and z, in metres.
        point_cloud_range: Points outside it are dropped. The canvas may be padded beyond it.
        max_num_points: In a pillar.
    """

    def __init__(
        self,
        voxel_size: Sequence[float],
        point_cloud_range: Sequence[float],
        max_num_points: int = 32,
        **options: Any,
    ) -> None:
        grid = {'voxel_size': voxel_size, 'point_cloud_range': point_cloud_range}
        super().__init__(**{**options, 'voxel_encoder': {**options['voxel_encoder'], **grid}})
        self.voxel_size, self.extent, self.max_points = (
            voxel_size,
            point_cloud_range,
            max_num_points,
        )
        self.to(memory_format=torch.channels_last)

    def extract_feat(self, inputs: dict[str, Any]) -> list[Tensor]:
        clouds = inputs['points']
        device = clouds[0].device
        with full_precision(device):
            voxels = voxelize(clouds, self.voxel_size, self.extent, self.max_points)
            pillars = self.voxel_encoder(voxels, self.max_points)
        with fast_precision(device):
            pillars = pillars.to(working_dtype(device))
            return self.neck(
                self.backbone(self.middle_encoder(pillars, voxels.coords, len(clouds)))
            )

    @torch.no_grad()
    def detect(self, clouds: Sequence[Tensor]) -> list[tuple[Tensor, Tensor]]:
        """Return boxes ``(N, 7)``, with z at the centre, and scores for each levelled scan."""
        return self.bbox_head.detect(self.extract_feat({'points': clouds})[0])
