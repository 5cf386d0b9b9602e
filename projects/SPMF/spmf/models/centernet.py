"""CenterNet (Zhou et al., 2019) with ignore regions."""

from collections.abc import Sequence
from typing import Any

import torch
from mmengine.registry import MODELS
from torch import Tensor

import darkped_core.compat  # noqa: F401

# isort: split
from mmdet.models import CenterNetHead

from .corner_targets import STRIDE, corner_heatmap
from .dense_head import PedestrianHead
from .heatmaps import BatchBoxes, cell_grid, cell_of, covered, focal_loss, peaks, pointwise


@MODELS.register_module()
class PedestrianCenterNetHead(PedestrianHead):
    """``CenterNetHead``'s layers, targets and losses, which also respect ignore regions."""

    def __init__(self, in_channels: int = 64, feat_channels: int = 64, **options: Any) -> None:
        super().__init__(**options)
        self.layers = CenterNetHead(in_channels, feat_channels, 1)

    def forward(self, x: Sequence[Tensor]) -> list[Tensor]:
        """Return logits ``(B, H, W, 1)``, and sizes and offsets ``(B, H, W, 2)`` in cells."""
        branches = self.layers.heatmap_head, self.layers.wh_head, self.layers.offset_head
        return [pointwise(branch[2], branch[:2](x[0])).permute(0, 2, 3, 1) for branch in branches]

    def losses(self, outputs: Any, people: BatchBoxes, regions: BatchBoxes) -> dict[str, Tensor]:
        logits, sizes, offsets = outputs
        boxes, shape = people.boxes / STRIDE, logits.shape[:3]
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        cells = cell_of(centres, shape)
        heatmap = corner_heatmap(people, cells, shape, iou=0.3)
        at, count = (people.image, cells[:, 1], cells[:, 0]), 2 * max(len(cells), 1)
        return {
            'loss_center_heatmap': focal_loss(
                logits[..., 0], heatmap, 1 - covered(regions, shape, STRIDE)
            ),
            'loss_wh': 0.1 * (sizes[at] - (boxes[:, 2:] - boxes[:, :2])).abs().sum() / count,
            'loss_offset': (offsets[at] - (centres - cells)).abs().sum() / count,
        }

    def decode(self, outputs: Any) -> tuple[Tensor, Tensor]:
        logits, sizes, offsets = outputs
        cells = cell_grid(logits.shape[:3], logits.device)
        centres, half = cells + offsets, sizes.clamp(min=0) / 2
        boxes = torch.cat([centres - half, centres + half], 3) * STRIDE
        return boxes.flatten(1, 2), peaks(logits.sigmoid().permute(0, 3, 1, 2)).flatten(1)
