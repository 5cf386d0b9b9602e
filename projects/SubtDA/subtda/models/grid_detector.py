"""What PointPillars and SECOND share: voxels in, a map from above, anchors out."""

import warnings
from collections.abc import Sequence
from typing import Any

import torch
from mmengine.registry import MODELS
from torch import Tensor

import darkped_core.compat  # noqa: F401
from darkped_core.hardware import fast_precision, full_precision, working_dtype
from darkped_core.ops.folding import fold_layers
from darkped_core.ops.nms import rotated_nms, split_by_scan
from darkped_core.ops.voxels import Voxels, voxelize

# isort: split
from mmdet3d.models.detectors.single_stage import SingleStage3DDetector

from ..transforms.scene import instances
from .batch import BatchLabels, Candidates
from .empty_space import skipping_empty_space

_SURE = 0.3
_TOO_MANY = 'A scan has more confident anchors than test_cfg.nms_pre, so people may be dropped.'


class GridDetector(SingleStage3DDetector):
    """``VoxelNet``'s parts under its names, on a whole batch at once, channels-last and in bf16.

    Args:
        voxel_size: Along x, y and z, in metres.
        point_cloud_range: Points outside it are dropped. The map may be padded beyond it.
        max_num_points: In a voxel.
        iou_head: The config of an ``IoUHead``, which rescores the boxes.

    Attributes:
        point_fields: 3 for xyz, or 4 if the weights need intensity too.
    """

    point_fields = 3
    voxel_encoder: Any
    iou_head: Any

    def __init__(
        self,
        voxel_size: Sequence[float],
        point_cloud_range: Sequence[float],
        max_num_points: int,
        middle_encoder: dict[str, Any],
        voxel_encoder: dict[str, Any] | None = None,
        iou_head: dict[str, Any] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.voxel_size, self.extent, self.max_points = (
            voxel_size,
            point_cloud_range,
            max_num_points,
        )
        self.voxel_encoder = voxel_encoder and MODELS.build(voxel_encoder)
        self.middle_encoder = MODELS.build(middle_encoder)
        self.iou_head = iou_head and MODELS.build({**iou_head, 'extent': point_cloud_range})
        for part in (self.backbone, self.neck, self.bbox_head):
            fold_layers(part)

    def encode(self, voxels: Voxels) -> Tensor:
        """Return a feature ``(V, C)`` for each voxel."""
        raise NotImplementedError

    def extract_feat(self, inputs: dict[str, Any]) -> list[Tensor]:
        clouds = [cloud[:, : self.point_fields] for cloud in inputs['points']]
        device = clouds[0].device
        with full_precision(device):
            voxels = voxelize(clouds, self.voxel_size, self.extent, self.max_points)
            features = self.encode(voxels)
        with fast_precision(device):
            canvas = self.from_above(features, voxels.coords, len(clouds))
            return skipping_empty_space(canvas, self.backbone, self.neck)

    def from_above(self, features: Tensor, coords: Tensor, batch_size: int) -> Tensor:
        """Return the map ``(B, C, H, W)`` that the backbone takes."""
        return self.middle_encoder(features.to(working_dtype(features.device)), coords, batch_size)

    def loss(self, inputs: dict[str, Any], samples: Sequence[Any], **_: Any) -> dict[str, Tensor]:
        features = self.extract_feat(inputs)
        losses = self.bbox_head.loss(features, samples)
        if self.iou_head:
            proposals = self.bbox_head.candidates(
                features[0], self.iou_head.train_cfg['nms_pre'], 0
            )
            labels = BatchLabels.of(samples, features[0].device)
            losses |= self.iou_head.loss(features[0].detach(), proposals, labels)
        return losses

    @torch.no_grad()
    def candidates(self, clouds: Sequence[Tensor], most: int) -> Candidates:
        """Return the anchor head's best boxes of each levelled scan, before NMS."""
        return self.bbox_head.candidates(self.extract_feat({'points': clouds})[0], most, 0)

    @torch.no_grad()
    def detect(self, clouds: Sequence[Tensor]) -> list[tuple[Tensor, Tensor]]:
        """Return boxes ``(N, 7)``, with z at the centre, and scores for each levelled scan."""
        features, settings = self.extract_feat({'points': clouds})[0], self.test_cfg
        least = self.iou_head.test_cfg['score_thr'] if self.iou_head else settings['score_thr']
        found = self.bbox_head.candidates(features, settings['nms_pre'], least)
        if not torch.jit.is_tracing():
            sure = found.scan[found.scores > _SURE].bincount()
            if (sure >= settings['nms_pre']).any():
                warnings.warn(_TOO_MANY, stacklevel=1)
        if self.iou_head:
            found = self.iou_head.rescore(features, found)
            found = found.rows(found.scores > settings['score_thr'])
        kept = rotated_nms(found.boxes, found.scores, settings['nms_thr'], found.scan)
        return split_by_scan(kept, found.scan, len(clouds), found.boxes, found.scores)

    def predict(self, inputs: dict[str, Any], samples: Sequence[Any], **_: Any) -> Sequence[Any]:
        found = [instances(boxes, scores) for boxes, scores in self.detect(inputs['points'])]
        return self.add_pred_to_datasample(samples, found)
