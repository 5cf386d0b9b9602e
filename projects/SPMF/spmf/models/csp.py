"""CSP (Liu et al., 2019): a person is a centre and a height."""

from collections.abc import Sequence
from typing import Any

import torch
from mmengine.model import bias_init_with_prob
from mmengine.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F

from .blocks import conv_norm
from .dense_head import PedestrianHead
from .heatmaps import BatchBoxes, axes, cell_grid, cell_of, covered, focal_loss, paint, pointwise

STRIDE = 4


@MODELS.register_module()
class CSPNeck(nn.Module):
    """Bring three maps to stride 4, normalise each over its channels, and concatenate them."""

    def __init__(
        self, in_channels: Sequence[int], channels: int = 256, factors: Sequence[int] = (2, 4, 4)
    ) -> None:
        super().__init__()
        self.enlarge = nn.ModuleList(
            nn.ConvTranspose2d(inputs, channels, max(4, factor), factor, max(4 - factor, 0) // 2)
            for inputs, factor in zip(in_channels, factors, strict=True)
        )
        self.scale = nn.Parameter(torch.full((len(in_channels), channels), 10.0))

    def forward(self, x: Sequence[Tensor]) -> tuple[Tensor]:
        maps = (layer(level) for layer, level in zip(self.enlarge, x, strict=True))
        parts = [
            m
            * m.square().sum(1, keepdim=True).add(1e-10).rsqrt().to(m.dtype)
            * s.to(m.dtype)[:, None, None]
            for m, s in zip(maps, self.scale, strict=True)
        ]
        return (torch.cat(parts, 1),)


def centre_targets(
    people: BatchBoxes, regions: BatchBoxes, shape: Sequence[int]
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the heatmap and its weights, each ``(B, H, W)``, and the centres' cells ``(K, 2)``."""
    boxes = people.boxes / STRIDE
    low, high = boxes[:, :2].floor(), boxes[:, 2:].ceil()
    sigma, cells = 0.15 * (high - low - 1) + 0.5, cell_of((boxes[:, :2] + boxes[:, 2:]) / 2, shape)
    profiles, insides = [], []
    for k, axis in enumerate(axes(shape, boxes.device)):
        insides.append((axis >= low[:, k, None]) & (axis < high[:, k, None]))
        away = (axis - cells[:, k, None]) / sigma[:, k, None]
        profiles.append((-(away**2) / 2).exp() * insides[k])
    inside = paint(insides[0], insides[1], people.image, shape[0])
    weight = (1 - covered(regions, shape, STRIDE)).maximum(inside)
    return paint(profiles[0], profiles[1], people.image, shape[0]), weight, cells


@MODELS.register_module()
class CSPHead(PedestrianHead):
    """Predicts at each cell a centre's score, the log of the height in cells, and an offset.

    Args:
        aspect: Width over height of every box; CityPersons' is 0.41. With None, the width is
            predicted as the height is, which boxes drawn around the limbs need.
        min_height: A shorter person, in pixels, becomes an ignore region.
        loss_weights: Of the centre, the size and the offset.
    """

    def __init__(
        self,
        in_channels: int = 768,
        channels: int = 256,
        aspect: float | None = 0.41,
        min_height: float = 0,
        loss_weights: Sequence[float] = (0.01, 1.0, 0.1),
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.aspect, self.min_height, self.loss_weights = aspect, min_height, loss_weights
        self.tower = conv_norm(in_channels, channels, 3)
        output: Any = nn.Conv2d(channels, 5 if aspect is None else 4, 1)
        # Sizes start at those of a person 64 px tall, and not at one cell.
        output.bias.data = torch.tensor([bias_init_with_prob(0.01), 0, 0, 2.8, 1.9])[
            : len(output.bias)
        ]
        self.output = output

    def forward(self, x: Sequence[Tensor]) -> Tensor:
        """Return ``(B, H, W, 4 or 5)``: the logit, the offset in x and y, log height, log width."""
        return pointwise(self.output, self.tower(x[0])).permute(0, 2, 3, 1)

    def losses(self, outputs: Any, people: BatchBoxes, regions: BatchBoxes) -> dict[str, Tensor]:
        short = people.boxes[:, 3] - people.boxes[:, 1] < self.min_height
        regions = BatchBoxes(
            *(torch.cat([a, b[short]]) for a, b in zip(regions, people, strict=True))
        )
        people, shape = BatchBoxes(*(part[~short] for part in people)), outputs.shape[:3]
        heatmap, weight, cells = centre_targets(people, regions, shape)
        boxes, count = people.boxes / STRIDE, max(len(cells), 1)
        offsets = (boxes[:, :2] + boxes[:, 2:]) / 2 - cells - 0.5
        at_centres = outputs[people.image, cells[:, 1], cells[:, 0], 1:3]
        steps = torch.arange(-2, 3, device=cells.device)
        x, y = cell_of((cells[:, None] + torch.cartesian_prod(steps, steps)).float(), shape).unbind(
            2
        )
        around = outputs[people.image[:, None], y, x, 3:]
        sizes = (boxes[:, 2:] - boxes[:, :2]).flip(1).log()[:, None, : around.shape[2]]
        # Relative to the target, as published; a box one cell wide has a target of 0.
        error = (around - sizes) / sizes.clamp(min=1)
        terms = {
            'loss_centre': focal_loss(outputs[..., 0], heatmap, weight),
            'loss_size': F.smooth_l1_loss(error, torch.zeros_like(error), reduction='sum')
            / (25 * count),
            'loss_offset': F.smooth_l1_loss(at_centres, offsets, reduction='sum') / count,
        }
        return {
            name: w * term for w, (name, term) in zip(self.loss_weights, terms.items(), strict=True)
        }

    def decode(self, outputs: Any) -> tuple[Tensor, Tensor]:
        cells = cell_grid(outputs.shape[:3], outputs.device)
        centres, sizes = cells + 0.5 + outputs[..., 1:3], outputs[..., 3:].clamp(max=8).exp()
        sides = sizes.flip(3) if self.aspect is None else torch.cat([self.aspect * sizes, sizes], 3)
        boxes = torch.cat([centres - sides / 2, centres + sides / 2], 3) * STRIDE
        return boxes.flatten(1, 2), outputs[..., 0].sigmoid().flatten(1)
