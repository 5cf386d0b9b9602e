"""What the keypoint detectors share: a batch's boxes, target maps and the focal loss."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from darkped_core.ops.voxels import concatenate


class BatchBoxes(NamedTuple):
    """Boxes ``(K, 4)`` of a whole batch end to end, and the image ``(K,)`` of each."""

    boxes: Tensor
    image: Tensor

    @classmethod
    def of(cls, samples: Sequence[Any], field: str, device: torch.device) -> 'BatchBoxes':
        """Gather the samples' ``gt_instances`` or ``ignored_instances``."""
        boxes = [s.get(field).bboxes if field in s else torch.zeros(0, 4) for s in samples]
        parts = concatenate([getattr(own, 'tensor', own).cpu() for own in boxes])
        return cls(*(part.to(device) for part in parts))


def axes(shape: Sequence[int], device: torch.device) -> tuple[Tensor, Tensor]:
    """Return the indices along x and y of maps ``(..., H, W)``."""
    return torch.arange(shape[-1], device=device), torch.arange(shape[-2], device=device)


def cell_grid(shape: Sequence[int], device: torch.device) -> Tensor:
    """Return ``(H, W, 2)``: the x and y index of every cell."""
    return torch.stack(torch.meshgrid(*axes(shape, device), indexing='xy'), 2)


def paint(along_x: Tensor, along_y: Tensor, image: Tensor, batch_size: int) -> Tensor:
    """Return ``(B, H, W)``: for each image, the maximum of its patterns ``(K, W)`` × ``(K, H)``."""
    patterns = along_y[:, :, None].float() * along_x[:, None].float()
    canvas = patterns.new_zeros(batch_size, *patterns.shape[1:])
    return canvas.scatter_reduce_(0, image[:, None, None].expand_as(patterns), patterns, 'amax')


def covered(regions: BatchBoxes, shape: Sequence[int], stride: float, margin: float = 0) -> Tensor:
    """Return ``(B, H, W)``, 1 at the cells that a region, grown by ``margin`` cells, touches."""
    x, y = axes(shape, regions.boxes.device)
    x0, y0, x1, y1 = (regions.boxes / stride).T[..., None]
    along_x = (x + 1 > x0 - margin) & (x <= x1 + margin)
    return paint(along_x, (y + 1 > y0 - margin) & (y <= y1 + margin), regions.image, shape[0])


def cell_of(points: Tensor, shape: Sequence[int]) -> Tensor:
    """Return the x and y index ``(..., 2)`` of the cell nearest to each point, given in cells."""
    return points.floor().clamp(min=0).minimum(points.new_tensor([shape[-1], shape[-2]]) - 1).long()


def focal_loss(logits: Tensor, target: Tensor, weight: Tensor | float = 1.0) -> Tensor:
    """Equation 5, with α = 2 and β = 4: the mean over positives, which are where ``target`` is 1.

    ``weight`` applies to the other cells: a labelled person counts even within an ignore region.
    """
    positive = target == 1
    margin = torch.where(positive, logits, -logits)
    factor = torch.where(positive, 1, weight * (1 - target).square().square())
    loss = factor * (-margin).sigmoid().square() * F.softplus(-margin)
    return loss.sum() / positive.sum().clamp(min=1)


def peaks(scores: Tensor) -> Tensor:
    """Return maps ``(B, C, H, W)`` with 0 wherever a neighbouring cell is higher."""
    return scores * (F.max_pool2d(scores, 3, 1, 1) == scores)


def pointwise(layer: nn.Conv2d, x: Tensor) -> Tensor:
    """Apply a 1 × 1 convolution in float32, since bf16 would give neighbours equal scores."""
    with torch.autocast(x.device.type, enabled=False):
        rows = F.linear(x.permute(0, 2, 3, 1).float(), layer.weight.flatten(1), layer.bias)
    return rows.permute(0, 3, 1, 2)
