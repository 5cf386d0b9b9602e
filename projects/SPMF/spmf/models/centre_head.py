"""The night recipe's head: a light top-down path, and a score and a box at each cell."""

from collections.abc import Sequence
from typing import Any

import torch
from mmengine.model import bias_init_with_prob
from mmengine.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F

import darkped_core.compat  # noqa: F401

# isort: split
from mmdet.structures.bbox import bbox_overlaps

from .blocks import conv_norm
from .dense_head import PedestrianHead
from .heatmaps import BatchBoxes, axes, cell_grid, covered, peaks, pointwise


def closeness(
    people: BatchBoxes, shape: Sequence[int], stride: int, spread: float
) -> tuple[Tensor, Tensor]:
    """Return maps ``(B, H, W)`` of how near each cell is to a person's centre, and of who that is.

    Nearness is a Gaussian whose σ is ``spread`` times the box's sides, scaled so that every
    person's best cell has 1. A cell near nobody has 0, and any index.
    """
    boxes = people.boxes / stride
    centres, sigma = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]) * spread
    away = [
        ((axis + 0.5 - centres[:, k, None]) / sigma[:, k, None].clamp(min=0.4)) ** 2 / 2
        for k, axis in enumerate(axes(shape, boxes.device))
    ]
    along_x, along_y = ((d.amin(1, keepdim=True) - d).exp() for d in away)
    patterns = along_y[:, :, None] * along_x[:, None]
    image = people.image[:, None, None].expand_as(patterns)
    near = patterns.new_zeros(shape[0], *shape[-2:]).scatter_reduce_(0, image, patterns, 'amax')
    index = torch.arange(len(boxes), device=boxes.device)[:, None, None]
    claims = (patterns == near[people.image]) * index
    return near * (near > 0.05), torch.zeros_like(near).long().scatter_reduce_(
        0, image, claims, 'amax'
    )


@MODELS.register_module()
class CentreHead(PedestrianHead):
    """Scores each cell by its nearness to a person's centre times the IoU of its own box.

    Every cell near a centre learns the box, which makes the most of a few hundred people.

    Args:
        in_channels: Of the backbone's maps, finest first.
        stride: Of the finest.
        channels: Of the head.
        spread: See ``closeness``.
        dropout: The share of the backbone's channels that a training sample goes without.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        stride: int = 8,
        channels: int = 96,
        spread: float = 0.15,
        dropout: float = 0.1,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.stride, self.spread, self.dropout = stride, spread, dropout
        self.lateral = nn.ModuleList(conv_norm(n, channels, 1, relu=False) for n in in_channels)
        self.blend = nn.ModuleList(conv_norm(channels, channels, 3) for _ in in_channels)
        self.tower = conv_norm(channels, channels, 3)
        output: Any = nn.Conv2d(channels, 5, 1)
        nn.init.normal_(output.weight, std=0.01)
        output.bias.data = torch.tensor([bias_init_with_prob(0.01), 0, 0, 1.2, 2.2])
        self.output = output

    def forward(self, x: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Return logits ``(B, H, W)`` and boxes ``(B, H, W, 4)``."""
        merged: Any = None
        for level, lateral, blend in reversed(list(zip(x, self.lateral, self.blend, strict=True))):
            own = lateral(F.dropout2d(level, self.dropout, self.training))
            merged = blend(own if merged is None else own + F.interpolate(merged, own.shape[2:]))
        outputs = pointwise(self.output, self.tower(merged)).permute(0, 2, 3, 1)
        cells = cell_grid(merged.shape, merged.device)
        sides = outputs[..., 3:].clamp(max=6).exp()
        centres = cells + 0.5 + outputs[..., 1:3] * sides / 4
        return outputs[..., 0], torch.cat(
            [centres - sides / 2, centres + sides / 2], 3
        ) * self.stride

    def losses(self, outputs: Any, people: BatchBoxes, regions: BatchBoxes) -> dict[str, Tensor]:
        logits, boxes = outputs
        near, owner = closeness(people, logits.shape, self.stride, self.spread)
        cells = near > 0
        own, nearness = owner[cells], near[cells]
        mass = near.new_zeros(len(people.boxes)).index_add_(0, own, nearness)
        giou = bbox_overlaps(boxes[cells], people.boxes[own], 'giou', is_aligned=True)
        target = near.masked_scatter(cells, nearness * (0.5 + 0.5 * giou.detach().clamp(min=0)))
        # A person has cells by the square of their size, so each cell of a large one counts less.
        weight = (1 - covered(regions, logits.shape, self.stride)).masked_scatter(
            cells, (4 / mass[own]).sqrt().clamp(max=1.5)
        )
        error = F.binary_cross_entropy_with_logits(logits, target, reduction='none')
        count = max(len(people.boxes), len(logits) / 2)
        return {
            'loss_score': (weight * error * (logits.sigmoid() - target) ** 2).sum() / count,
            'loss_box': 2 * ((1 - giou) * nearness / mass[own]).sum() / count,
        }

    def decode(self, outputs: Any) -> tuple[Tensor, Tensor]:
        logits, boxes = outputs
        scores = logits.sigmoid()[:, None]
        # Each peak takes its neighbours' boxes into account, by their scores.
        weights = scores**3
        pooled = F.avg_pool2d(torch.cat([boxes.permute(0, 3, 1, 2) * weights, weights], 1), 3, 1, 1)
        boxes = pooled[:, :4] / pooled[:, 4:].clamp(min=1e-20)
        return boxes.flatten(2).transpose(1, 2), peaks(scores).flatten(1)
