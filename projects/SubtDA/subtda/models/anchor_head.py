"""MMDetection3D's anchor head for one class, without loops over samples."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from mmengine.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F

import darkped_core.compat  # noqa: F401
from darkped_core.hardware import full_precision

# isort: split
from mmdet3d.models import Anchor3DHead
from mmdet3d.models.dense_heads.train_mixins import get_direction_target
from mmdet3d.structures import limit_period

from .anchor_targets import BETWEEN, match_anchors
from .batch import BatchLabels, Candidates
from .losses import matched_loss


class _ProjectAndPick(torch.autograd.Function):
    """``rows @ weight.T`` and ``rows[index]``, whose gradients share one map and not three."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, index: Tensor) -> tuple[Tensor, Tensor]:
        ctx.save_for_backward(rows, weight, index)
        return F.linear(rows, weight), rows.index_select(0, index)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        (rows, weight, index), (projected, picked) = ctx.saved_tensors, gradients
        return (projected @ weight).index_add_(0, index, picked), projected.T @ rows, None


@MODELS.register_module()
class PedestrianAnchorHead(Anchor3DHead):
    """``Anchor3DHead`` with the same weights, losses and boxes, that also knows ignored boxes
    and confidences.

    Only the class score is computed for every anchor. Boxes are computed in float32, and only
    for the anchors that are matched in training, or that score well in prediction.

    ``train_cfg`` has the thresholds of ``match_anchors``. ``test_cfg`` has ``score_thr``,
    ``nms_thr``, and ``nms_pre``: the most anchors that a scan passes to NMS.

    ``num_classes`` above 1 is for weights that were trained on other classes too. Only the scores
    of ``person_class`` are then used and trained.
    """

    def __init__(
        self, loss_cls: dict[str, Any], num_classes: int = 1, person_class: int = 0, **options: Any
    ) -> None:
        # The parent reads its layout from this config's type, so it cannot take a wrapped loss.
        focal = {'type': 'mmdet.FocalLoss', 'use_sigmoid': True}
        super().__init__(num_classes=num_classes, loss_cls=focal, **options)
        self.person_class = person_class
        self.loss_cls = MODELS.build(loss_cls)
        self._anchors: dict[tuple[Any, ...], Tensor] = {}

    def _init_assigner_sampler(self) -> None:
        """Build nothing: ``match_anchors`` does the work of both."""

    def anchors(self, features: Tensor) -> Tensor:
        """Return ``(H, W, A, 7)`` for features ``(B, C, H, W)``."""
        key = size, device = tuple(features.shape[2:]), features.device
        if key not in self._anchors:
            with full_precision(device):
                grid = self.prior_generator.grid_anchors([size], device=device)[0]
            self._anchors[key] = grid.reshape(*size, -1, 7).contiguous()
        return self._anchors[key]

    def _person_layer(self, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        """Return the weight ``(A, C)`` and the float32 bias of each anchor's score for a person."""
        own = slice(self.person_class, None, self.num_classes)
        return self.conv_cls.weight[own].flatten(1).to(dtype), self.conv_cls.bias[own]

    def _outputs(self, rows: Tensor, slots: Tensor, *layers: nn.Conv2d) -> list[Tensor]:
        """Evaluate 1 × 1 convolutions in float32 for anchors ``slots``, given each one's row."""
        count, rows = self.num_anchors, rows.float()
        own = torch.arange(slots.shape[0], device=slots.device) * count + slots % count
        outputs = (
            F.linear(rows, layer.weight.flatten(1), layer.bias).view(
                -1, layer.out_channels // count
            )
            for layer in layers
        )
        return [output.index_select(0, own) for output in outputs]

    def loss(self, x: Sequence[Tensor], samples: Sequence[Any], **_: Any) -> dict[str, Tensor]:
        anchors, rows = self.anchors(x[0]), x[0].permute(0, 2, 3, 1).flatten(0, 2)
        labels = BatchLabels.of(samples, rows.device)
        with full_precision(rows.device):
            matched = match_anchors(
                anchors, labels.boxes, labels.scan, len(samples), **self.train_cfg
            )
            between, matched = matched == BETWEEN, matched.clamp(min=-1)
            cared = labels.cared_for(matched) & ~between
            positive = cared & (matched >= 0)
            slots = positive.nonzero()[:, 0]
            # As in mmdet3d, a scan without positives counts as one.
            divisor = positive.view(len(samples), -1).sum(1).clamp(min=1).sum()

            own, anchors = matched[slots], anchors.view(-1, 7)
            anchors = anchors[slots % len(anchors)]
            targets = self.bbox_coder.encode(anchors, labels.boxes[own])
            heading = get_direction_target(
                anchors, targets, self.dir_offset, self.dir_limit_offset, one_hot=False
            )
            weight, bias = self._person_layer(rows.dtype)
            logits, picked = _ProjectAndPick.apply(rows, weight, slots // self.num_anchors)
            deltas, direction = self._outputs(picked, slots, self.conv_reg, self.conv_dir_cls)
            if self.diff_rad_by_sin:
                deltas, targets = self.add_sin_difference(deltas, targets)
            dense = (logits.float() + bias).view(-1, 1), positive[:, None].float(), cared.float()
            return {
                'loss_cls': matched_loss(
                    self.loss_cls, labels, matched, *dense, avg_factor=divisor
                ),
                'loss_bbox': matched_loss(
                    self.loss_bbox, labels, own, deltas, targets, avg_factor=divisor
                ),
                'loss_dir': matched_loss(
                    self.loss_dir, labels, own, direction, heading, avg_factor=divisor
                ),
            }

    @torch.no_grad()
    def candidates(self, features: Tensor, most: int, least_score: float) -> Candidates:
        """Return each scan's best boxes before NMS, with z at the centre."""
        anchors, rows = (
            self.anchors(features).view(-1, 7),
            features.permute(0, 2, 3, 1).flatten(0, 2),
        )
        layers = self.conv_cls, self.conv_reg, self.conv_dir_cls
        with full_precision(rows.device):
            weight, bias = self._person_layer(rows.dtype)
            rough = (F.linear(rows, weight).float() + bias).view(len(features), -1)
            rough, index = rough.topk(min(most, len(anchors)), sorted=False)
            scan, rank = (rough.sigmoid() > least_score).nonzero().T
            index = index[scan, rank]
            slots = scan * len(anchors) + index
            picked = rows.index_select(0, slots // self.num_anchors)
            logits, deltas, direction = self._outputs(picked, slots, *layers)
            boxes = self.bbox_coder.decode(anchors[index], deltas)
            boxes[:, 2] += boxes[:, 5] / 2
            yaw = limit_period(boxes[:, 6] - self.dir_offset, self.dir_limit_offset, math.pi)
            boxes[:, 6] = yaw + self.dir_offset + math.pi * direction.argmax(1)
        return Candidates(boxes, logits[:, self.person_class].sigmoid(), scan)
