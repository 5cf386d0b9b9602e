"""The second stage of SECOND-IoU: it predicts each box's IoU with the truth, and never moves it."""

from collections.abc import Sequence
from typing import Any

import torch
from mmengine.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F

from darkped_core.hardware import fast_precision
from darkped_core.ops.boxes import iou_3d
from darkped_core.ops.nms import rotated_nms
from darkped_core.ops.sparse import round_rows

from .batch import BatchLabels, Candidates
from .losses import matched_loss

_POSITIVE, _HARD, _HARD_SHARE = 0.55, 0.1, 0.8
_PORTION = 511


def footprint_grid(boxes: Tensor, side: int) -> Tensor:
    """Return ``(N, side², 2)`` points, in metres, at the middles of a grid over each footprint.

    The grid is scaled and then turned. The reference does the reverse, which skews a turned box.
    """
    steps = (torch.arange(side, device=boxes.device) + 0.5) / side - 0.5
    along, across = (torch.cartesian_prod(steps, steps) * boxes[:, None, 3:5]).unbind(2)
    cos, sin = boxes[:, 6:].cos(), boxes[:, 6:].sin()
    return (
        torch.stack([along * cos - across * sin, along * sin + across * cos], 2)
        + boxes[:, None, :2]
    )


def sample_proposals(iou: Tensor, count: int) -> Tensor:
    """Choose up to ``count`` of one scan's proposals by their IoUs ``(N,)``.

    Up to half reach 0.55. Of the rest, up to 80% lie between 0.1 and that, and the others below.
    """
    order = torch.randperm(len(iou)).to(iou.device)
    shuffled = iou[order]
    good = order[shuffled >= _POSITIVE][: count // 2]
    hard, easy = order[(shuffled < _POSITIVE) & (shuffled >= _HARD)], order[shuffled < _HARD]
    room = count - len(good)
    hard = hard[: max(int(room * _HARD_SHARE), room - len(easy))]
    return torch.cat([good, hard, easy[: room - len(hard)]])


@MODELS.register_module()
class IoUHead(nn.Module):
    """Fully connected layers on a grid of the map's features under each proposal.

    Args:
        extent: The detector's range; it fills this in.
        loss_iou: The config of a binary cross-entropy. The target is the 3D IoU, as in ST3D.
        class_share: A box's score is this share of its class score, and the rest of its IoU: 0 in
            ST3D, and 0.5 in ST3D++.
        train_cfg: Proposals are the best ``nms_pre``, thinned at ``nms_thr`` to ``nms_post``, of
            which ``samples`` a scan are learnt.
        test_cfg: Proposals need ``score_thr``, and are thinned at ``nms_thr``.
    """

    def __init__(
        self,
        extent: Sequence[float],
        loss_iou: dict[str, Any],
        in_channels: int = 512,
        grid: int = 7,
        channels: int = 256,
        dropout: float = 0.3,
        class_share: float = 0.5,
        train_cfg: dict[str, Any] | None = None,
        test_cfg: dict[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self.extent, self.grid, self.class_share = extent, grid, class_share
        self.train_cfg: dict[str, Any] = {
            'nms_pre': 9000,
            'nms_thr': 0.8,
            'nms_post': 512,
            'samples': 128,
        } | (train_cfg or {})
        # A floor on the score where the reference keeps 100, which would cut a crowd short.
        self.test_cfg = {'score_thr': 0.02, 'nms_thr': 0.7} | (test_cfg or {})
        self.loss_iou = MODELS.build(loss_iou)
        self.hidden = nn.Sequential()
        for k, inputs in enumerate([in_channels * grid**2, channels, channels, channels]):
            layers = nn.Linear(inputs, channels, bias=False), nn.BatchNorm1d(channels), nn.ReLU()
            self.hidden.extend(nn.Sequential(*layers, *[nn.Dropout(dropout)] * (k % 2 == 0)))
        self.output = nn.Linear(channels, 1)

    def pool(self, features: Tensor, boxes: Tensor, scan: Tensor) -> Tensor:
        """Return ``(N, grid² × C)``, bilinear in maps ``(B, C, H, W)`` and zero beyond them."""
        height, width = features.shape[2:]
        low, high = boxes.new_tensor([self.extent[:2], self.extent[3:5]])
        size = boxes.new_tensor([width, height])
        at = (footprint_grid(boxes, self.grid) - low) / (high - low) * size - 0.5
        cells = at.floor()[:, :, None] + boxes.new_tensor([[0, 0], [0, 1], [1, 0], [1, 1]])
        inside = (cells >= 0) & (cells < size)
        weights = ((1 - (cells - at[:, :, None]).abs()) * inside).prod(3)
        x, y = cells.where(inside, 0).long().unbind(3)
        index, rows = (
            (scan[:, None, None] * height + y) * width + x,
            features.permute(0, 2, 3, 1).flatten(0, 2),
        )
        pooled = F.embedding_bag(
            index.view(-1, 4),
            rows,
            mode='sum',
            per_sample_weights=weights.view(-1, 4).to(rows.dtype),
        )
        return pooled.view(len(boxes), self.grid**2 * rows.shape[1])

    def forward(self, features: Tensor, proposals: Candidates) -> Tensor:
        """Return each proposal's logit ``(N,)``."""
        pooled = self.pool(features, proposals.boxes, proposals.scan)
        spare = 0 if self.training else round_rows(len(pooled)) - len(pooled)
        with fast_precision(features.device):
            hidden = self.hidden(F.pad(pooled, (0, 0, 0, spare)))[: len(pooled)]
        return self.output(hidden.float())[:, 0]

    def loss(self, features: Tensor, found: Candidates, labels: BatchLabels) -> dict[str, Tensor]:
        """Return the loss on a sample of the proposals. Those on ignored boxes get none."""
        settings, truth = self.train_cfg, labels.boxes.clone()
        truth[:, 2] += truth[:, 5] / 2
        found = found.rows(rotated_nms(found.boxes, found.scores, settings['nms_thr'], found.scan))
        reach = (found.boxes[:, None, 3:5].norm(dim=2) + truth[:, 3:5].norm(dim=1)) / 2
        near = (found.boxes[:, None, :2] - truth[:, :2]).norm(dim=2) < reach
        i, j = (near & (found.scan[:, None] == labels.scan)).nonzero().T
        overlaps = F.pad(
            torch.zeros_like(reach).index_put_((i, j), iou_3d(found.boxes[i], truth[j])), (0, 1)
        )
        iou, best = overlaps.max(1)
        chosen = []
        for scan in range(len(features)):
            own = (found.scan == scan).nonzero()[: settings['nms_post'], 0]
            chosen.append(own[sample_proposals(iou[own], settings['samples'])])
        rows = torch.cat(chosen)
        if len(rows) < 2:  # too few for batch norm; DDP still wants every gradient
            return {
                'loss_iou': torch.stack([weight.sum() for weight in self.parameters()]).sum() * 0
            }
        matched = best[rows].where(iou[rows] >= _HARD, -1)
        cared = labels.cared_for(matched).float()[:, None]
        pair = self(features, found.rows(rows))[:, None], iou[rows, None]
        divisor = cared.sum().clamp(min=1)
        return {
            'loss_iou': matched_loss(
                self.loss_iou, labels, matched, *pair, cared, avg_factor=divisor
            )
        }

    def rescore(self, features: Tensor, found: Candidates) -> Candidates:
        """Thin the proposals, and give each its final score."""
        found = found.rows(
            rotated_nms(found.boxes, found.scores, self.test_cfg['nms_thr'], found.scan)
        )
        # In portions, since a proposal's pooled features are 25,088 numbers.
        portions = torch.arange(len(found.scan), device=features.device).split(_PORTION)
        iou = torch.cat([self(features, found.rows(rows)) for rows in portions]).sigmoid()
        return found._replace(scores=iou.lerp(found.scores, self.class_share))
