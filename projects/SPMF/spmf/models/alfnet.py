"""ALFNet (Liu et al., 2018): anchors that are refined in steps, each stricter than the last."""

from collections.abc import Sequence
from typing import Any

import torch
from mmengine.model import bias_init_with_prob
from mmengine.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F

import darkped_core.compat  # noqa: F401
from darkped_core.hardware import full_precision

# isort: split
from mmdet.models.losses.focal_loss import py_sigmoid_focal_loss
from mmdet.models.task_modules import AnchorGenerator, DeltaXYWHBBoxCoder
from mmdet.structures.bbox import bbox_overlaps

from .dense_head import PedestrianHead
from .heatmaps import BatchBoxes, pointwise

BACKGROUND, SKIPPED = -1, -2
_ASPECT = 0.41


@MODELS.register_module()
class ALFNeck(nn.Module):
    """C3 through a convolution, C4 and C5 as they are, and a fourth level made from C5."""

    def __init__(self, in_channels: Sequence[int], first: int = 512, last: int = 256) -> None:
        super().__init__()
        self.first = nn.Conv2d(in_channels[0], first, 3, padding=1)
        self.last = nn.Conv2d(in_channels[2], last, 3, 2, 1)

    def forward(self, x: Sequence[Tensor]) -> tuple[Tensor, ...]:
        return self.first(x[0]), x[1], x[2], self.last(x[2])


def assign(anchors: Tensor, people: Tensor, regions: Tensor, limits: Sequence[float]) -> Tensor:
    """Return for one image's anchors ``(N, 4)`` the person of each, ``BACKGROUND`` or ``SKIPPED``.

    Args:
        limits: An anchor is background below the first IoU, and learns a person from the second.
            Each person's best three anchors learn them too.
    """
    matched = anchors.new_full((len(anchors),), BACKGROUND, dtype=torch.long)
    if len(regions):
        matched[bbox_overlaps(anchors, regions, 'iof').amax(1) > 0.5] = SKIPPED
    if len(people):
        iou = bbox_overlaps(anchors, people)
        best, person = iou.max(1)
        matched = torch.where(best >= limits[1], person, matched.where(best < limits[0], SKIPPED))
        top, rows = iou.topk(min(3, len(anchors)), 0)
        # Where two people claim an anchor, it goes to the one that it overlaps more.
        claims = torch.zeros_like(iou).scatter_(0, rows, top).max(1)
        matched = torch.where(claims.values > 0, claims.indices, matched)
    return matched


@MODELS.register_module()
class ALFHead(PedestrianHead):
    """Each step scores and moves the boxes of the step before; the scores are multiplied.

    Args:
        in_channels: Of the levels at strides 8, 16, 32 and 64.
        widths: Of each level's anchors, in pixels.
        steps: The IoU limits of ``assign`` for each step.
        min_side: A box with a shorter side, in pixels, is dropped.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        channels: int = 256,
        widths: Sequence[Sequence[float]] = ((16, 24), (32, 48), (64, 80), (128, 160)),
        steps: Sequence[Sequence[float]] = ((0.3, 0.5), (0.5, 0.7)),
        min_side: float = 16,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.steps, self.min_side = steps, min_side
        self.coder = DeltaXYWHBBoxCoder(target_stds=(0.1, 0.1, 0.2, 0.2), clip_border=False)
        self.priors = AnchorGenerator([8 << k for k in range(len(widths))], [1.0], [1.0])
        self.priors.base_anchors = [
            (4 << k)
            + torch.tensor(own)[:, None] * torch.tensor([-1, -1 / _ASPECT, 1, 1 / _ASPECT]) / 2
            for k, own in enumerate(widths)
        ]
        self.heads: Any = nn.ModuleList()
        for _ in steps:
            self.heads.append(step := nn.ModuleList())
            for inputs, own in zip(in_channels, widths, strict=True):
                output: Any = nn.Conv2d(channels, 5 * len(own), 1)
                nn.init.normal_(output.weight, std=0.01)
                output.bias.data.zero_()[::5] = bias_init_with_prob(0.01)
                step.append(nn.ModuleList([nn.Conv2d(inputs, channels, 3, padding=1), output]))

    def forward(self, x: Sequence[Tensor]) -> list[tuple[Tensor, Tensor, Tensor]]:
        """Return for each step its anchors ``(B, N, 4)``, logits ``(B, N)`` and deltas."""
        levels = self.priors.grid_priors([level.shape[2:] for level in x], device=x[0].device)
        anchors, results = torch.cat(levels).expand(len(x[0]), -1, -1), []
        for step in self.heads:
            maps = (
                pointwise(last, first(level).relu_())
                for (first, last), level in zip(step, x, strict=True)
            )
            outputs = torch.cat([m.permute(0, 2, 3, 1).reshape(len(m), -1, 5) for m in maps], 1)
            results.append((anchors, outputs[..., 0], outputs[..., 1:]))
            anchors = self._moved(anchors, outputs[..., 1:].detach())
        return results

    def _moved(self, anchors: Tensor, deltas: Tensor) -> Tensor:
        with full_precision(anchors.device):
            return self.coder.decode(anchors.flatten(0, 1), deltas.flatten(0, 1)).view(deltas.shape)

    def losses(self, outputs: Any, people: BatchBoxes, regions: BatchBoxes) -> dict[str, Tensor]:
        terms = {}
        for number, ((anchors, logits, deltas), limits) in enumerate(
            zip(outputs, self.steps, strict=True), 1
        ):
            rows, targets = [], []
            for image, own in enumerate(anchors):
                boxes = people.boxes[people.image == image]
                rows.append(assign(own, boxes, regions.boxes[regions.image == image], limits))
                targets.append(boxes[rows[-1][rows[-1] >= 0]])
            matched = torch.stack(rows)
            positive, cared = matched >= 0, matched != SKIPPED
            count = positive.sum().clamp(min=1)
            focal = py_sigmoid_focal_loss(logits[cared], positive[cared].float(), reduction='sum')
            wanted = self.coder.encode(anchors[positive], torch.cat(targets))
            terms[f'loss_score_{number}'] = focal / count
            terms[f'loss_box_{number}'] = (
                F.smooth_l1_loss(deltas[positive], wanted, reduction='sum') / count
            )
        return terms

    def decode(self, outputs: Any) -> tuple[Tensor, Tensor]:
        boxes = self._moved(outputs[-1][0], outputs[-1][2])
        scores = torch.stack([logits.sigmoid() for _, logits, _ in outputs]).prod(0)
        return boxes, scores * ((boxes[..., 2:] - boxes[..., :2]).amin(2) >= self.min_side)
