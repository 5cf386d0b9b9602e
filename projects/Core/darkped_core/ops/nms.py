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


def upright_overlaps(boxes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return indices ``i < j`` of the boxes ``(x0, y0, x1, y1)`` that may overlap, and their IoU."""
    low, high = boxes[:, :2], boxes[:, 2:]
    area, group = (high - low).prod(1), low.new_zeros(len(boxes), dtype=torch.long)
    i, j = close_pairs((low + high) / 2, (high - low).norm(dim=1) / 2, group)
    shared = (high[i].minimum(high[j]) - low[i].maximum(low[j])).clamp(min=0).prod(1)
    return i, j, shared / (area[i] + area[j] - shared).clamp(min=1e-12)


def upright_nms(boxes: Tensor, scores: Tensor, threshold: float) -> Tensor:
    """Return the indices, best first, of the boxes ``(x0, y0, x1, y1)`` that are kept."""
    order = scores.argsort(descending=True, stable=True)
    i, j, iou = upright_overlaps(boxes[order])
    return order[survivors(i[iou > threshold], j[iou > threshold], len(order))]


def merge_votes(boxes: Tensor, scores: Tensor, threshold: float, votes: int) -> tuple[Tensor, Tensor]:
    """Merge each box ``(x0, y0, x1, y1)`` that NMS keeps with the best that it suppresses.

    Returns:
        The means of up to ``votes`` boxes, weighted by their scores, and the means of ``votes``
        scores, of which a missing one is 0.
    """
    scores, order = scores.sort(descending=True, stable=True)
    boxes, index = boxes[order], torch.arange(len(order), device=order.device)
    i, j, iou = upright_overlaps(boxes)
    i, j = i[iou > threshold], j[iou > threshold]
    keep = survivors(i, j, len(order))
    leader, members = index.scatter_reduce(0, j[keep[i]], i[keep[i]], 'amin').sort(stable=True)
    weights = scores[members] * (index - torch.searchsorted(leader, leader) < votes)
    totals = torch.zeros_like(scores).index_add_(0, leader, weights)[keep]
    sums = torch.zeros_like(boxes).index_add_(0, leader, boxes[members] * weights[:, None])[keep]
    return sums / totals[:, None].clamp(min=1e-12), totals / votes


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
