"""PointPillars with MMDetection3D's layers and weights, run on whole batches at once."""

from typing import Any

import torch
from mmengine.registry import MODELS
from torch import Tensor
from torch.nn import functional as F

import darkped_core.compat  # noqa: F401
from darkped_core.ops.voxels import Voxels

# isort: split
from mmdet3d.models import PillarFeatureNet, PointPillarsScatter

from .grid_detector import GridDetector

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
        means = xyz.new_zeros(counts.shape[0], 3).index_add_(0, owner, xyz) / counts[:, None]
        size, first = xyz.new_tensor(
            [(self.vx, self.vy, self.vz), (self.x_offset, self.y_offset, self.z_offset)]
        )
        from_centre = xyz - (coords[:, 1:].flip(1) * size + first).index_select(0, owner)
        # In legacy mode, mmdet3d's offsets from the centre overwrite the coordinates.
        own = [from_centre, points[:, 3:]] if self.legacy else [points]
        features = torch.cat([*own, xyz - means.index_select(0, owner), from_centre], 1)

        weight, bias = self._normalised_layer(features, counts.shape[0] * max_points)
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
        canvas = canvas.index_copy_(
            0, (coords[:, 0] * self.ny + coords[:, 2]) * self.nx + coords[:, 3], features
        )
        return canvas.view(batch_size, self.ny, self.nx, -1).permute(0, 3, 1, 2)


@MODELS.register_module()
class PillarDetector(GridDetector):
    """PointPillars."""

    def __init__(
        self, voxel_encoder: dict[str, Any], max_num_points: int = 32, **options: Any
    ) -> None:
        grid = {key: options[key] for key in ('voxel_size', 'point_cloud_range')}
        super().__init__(
            voxel_encoder={**voxel_encoder, **grid}, max_num_points=max_num_points, **options
        )
        self.point_fields = voxel_encoder.get('in_channels', 4)

    def encode(self, voxels: Voxels) -> Tensor:
        return self.voxel_encoder(voxels, self.max_points)
