"""Non-maximum suppression without a loop over boxes."""

import torch
from torch import Tensor

from .boxes import bev_iou


def survivors(better: Tensor, worse: Tensor, count: int) -> Tensor:
    """Return the mask ``(count,)`` that greedy suppression keeps.

    Box ``better[k]``, if it is kept itself, suppresses box ``worse[k]``. Each pass settles one
    more link of every chain of overlaps, so a few passes reach the sequential result.
    """
    keep = torch.ones(count, dtype=torch.bool, device=better.device)
    while True:
        settled = torch.ones_like(keep)
        settled[worse[keep[better]]] = False
        if torch.equal(settled, keep):
            return keep
        keep = settled


def close_pairs(centres: Tensor, radii: Tensor, groups: Tensor) -> tuple[Tensor, Tensor]:
    """Return indices ``i < j`` of the circles ``(N, 2)``, ``(N,)`` that meet within a group."""
    if not len(centres):
        return groups, groups
    # Sweep along a slanted line, so that a wall along an axis does not fall on one spot.
    along = (centres.double() @ centres.new_tensor([0.8, 0.6]).double()).nan_to_num(0, 0, 0)
    reach = radii.double().nan_to_num(0, 0, 0) + 1e-4
    along = along + groups * (along.max() - along.min() + 2 * reach.max() + 1)
    starts, order = (along - reach).sort()
    index = torch.arange(len(order), device=order.device)
    counts = torch.searchsorted(starts, (along + reach)[order], right=True) - index - 1
    first = torch.repeat_interleave(counts)
    second = (
        torch.arange(len(first), device=order.device)
        + (index + 1 + counts - counts.cumsum(0))[first]
    )
    i, j = order[first], order[second]
    meet = (centres[i] - centres[j]).norm(dim=1) <= radii[i] + radii[j]
    i, j = i[meet], j[meet]
    return i.minimum(j), i.maximum(j)


def rotated_nms(
    boxes: Tensor, scores: Tensor, threshold: float, groups: Tensor | None = None
) -> Tensor:
    """Return the indices of the boxes kept, best first.

    Args:
        boxes: ``(N, 7)``; only footprints matter.
        scores: ``(N,)``. Of equal scores, the earlier box wins.
        threshold: A kept box suppresses those whose BEV IoU with it is above this.
        groups: ``(N,)`` scan or class of each box. Groups do not suppress each other.
    """
    order = scores.argsort(descending=True, stable=True)
    boxes = boxes[order]
    groups = torch.zeros_like(order) if groups is None else groups[order]
    better, worse = close_pairs(boxes[:, :2], boxes[:, 3:5].norm(dim=1) / 2, groups)
    overlap = bev_iou(boxes[better], boxes[worse]) > threshold
    return order[survivors(better[overlap], worse[overlap], len(order))]


def split_by_scan(
    kept: Tensor, scan: Tensor, batch_size: int, boxes: Tensor, scores: Tensor
) -> list[tuple[Tensor, Tensor]]:
    """Return each scan's kept boxes and scores, in the order of ``kept``."""
    kept = kept[scan[kept].argsort(stable=True)]
    counts = scan[kept].bincount(minlength=batch_size).tolist()
    return list(zip(boxes[kept].split(counts), scores[kept].split(counts), strict=True))
