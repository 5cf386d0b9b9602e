"""Non-maximum suppression without a loop over boxes."""

import torch
from torch import Tensor
from torch.nn import functional as F

from .boxes import bev_iou


def survivors(better: Tensor, worse: Tensor, count: int) -> Tensor:
    """Return the mask ``(count,)`` that greedy suppression keeps.

    Box ``better[k]``, if it is kept itself, suppresses box ``worse[k]``. Each pass settles one
    more link of every chain of overlaps, so a few passes reach the sequential result.
    """
    keep = torch.ones(count, dtype=torch.long, device=better.device)
    return (torch.jit.script(_settle) if torch.jit.is_tracing() else _settle)(
        better, worse, keep
    ) > 0


def _settle(better: Tensor, worse: Tensor, keep: Tensor) -> Tensor:
    changed = True
    while changed:
        suppressed = torch.zeros_like(keep).scatter_add(0, worse, keep.index_select(0, better))
        settled = (suppressed == 0).long()
        changed, keep = bool((settled - keep).abs().sum() > 0), settled
    return keep


def close_pairs(centres: Tensor, radii: Tensor, groups: Tensor) -> tuple[Tensor, Tensor]:
    """Return indices ``i < j`` of the circles ``(N, 2)``, ``(N,)`` that meet within a group."""
    # Sweep along a slanted line, so that a wall along an axis does not fall on one spot.
    along = (centres.double() @ centres.new_tensor([0.8, 0.6]).double()).nan_to_num(0, 0, 0)
    reach = radii.double().nan_to_num(0, 0, 0) + 1e-4
    along = along + groups * (2 * F.pad(along.abs() + reach, (0, 1)).max() + 1)
    starts, order = (along - reach).sort()
    index = torch.arange(order.shape[0], device=order.device)
    counts = torch.searchsorted(starts, (along + reach)[order], right=True) - index - 1
    first = torch.repeat_interleave(counts)
    second = torch.arange(first.shape[0], device=order.device) + (
        index + 1 + counts - counts.cumsum(0)
    ).index_select(0, first)
    x, y, radius = (column[order] for column in (centres[:, 0], centres[:, 1], radii))
    dx, dy = (axis.index_select(0, first) - axis.index_select(0, second) for axis in (x, y))
    both = radius.index_select(0, first) + radius.index_select(0, second)
    meet = (dx * dx + dy * dy <= both * both).nonzero()[:, 0]
    i, j = order[first[meet]], order[second[meet]]
    return i.minimum(j), i.maximum(j)


def upright_overlaps(boxes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return indices ``i < j`` of boxes ``(x0, y0, x1, y1)`` that may overlap, and their IoU."""
    low, high = boxes[:, :2], boxes[:, 2:]
    area, group = (high - low).prod(1), torch.zeros_like(low[:, 0]).long()
    i, j = close_pairs((low + high) / 2, (high - low).norm(dim=1) / 2, group)
    shared = (high[i].minimum(high[j]) - low[i].maximum(low[j])).clamp(min=0).prod(1)
    return i, j, shared / (area[i] + area[j] - shared).clamp(min=1e-12)


def upright_nms(boxes: Tensor, scores: Tensor, threshold: float) -> Tensor:
    """Return the indices, best first, of the boxes ``(x0, y0, x1, y1)`` that are kept."""
    order = scores.argsort(descending=True, stable=True)
    i, j, iou = upright_overlaps(boxes[order])
    return order[survivors(i[iou > threshold], j[iou > threshold], order.shape[0])]


def merge_votes(
    boxes: Tensor, scores: Tensor, threshold: float, votes: int
) -> tuple[Tensor, Tensor]:
    """Merge each box ``(x0, y0, x1, y1)`` that NMS keeps with the best that it suppresses.

    Returns:
        The means of up to ``votes`` boxes, weighted by their scores, and the means of ``votes``
        scores, of which a missing one is 0.
    """
    scores, order = scores.sort(descending=True, stable=True)
    boxes, index = boxes[order], torch.arange(order.shape[0], device=order.device)
    i, j, iou = upright_overlaps(boxes)
    i, j = i[iou > threshold], j[iou > threshold]
    keep = survivors(i, j, order.shape[0])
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
    # Cut two boxes, of radii summing to R, by a line between their centres, d apart. What lies
    # beyond it, and so their overlap, is at most (1 - d / R) / 2 of their areas. An IoU of t
    # therefore needs d < R (1 - t) / (1 + t).
    radii = boxes[:, 3:5].norm(dim=1) / 2 * max(1 - threshold, 0) / (1 + threshold)
    better, worse = close_pairs(boxes[:, :2], radii, groups)
    overlap = bev_iou(boxes[better], boxes[worse]) > threshold
    return order[survivors(better[overlap], worse[overlap], order.shape[0])]


def split_by_scan(
    kept: Tensor, scan: Tensor, batch_size: int, boxes: Tensor, scores: Tensor
) -> list[tuple[Tensor, Tensor]]:
    """Return each scan's kept boxes and scores, in the order of ``kept``."""
    if batch_size == 1:
        return [(boxes[kept], scores[kept])]
    kept = kept[scan[kept].argsort(stable=True)]
    counts = scan[kept].bincount(minlength=batch_size).tolist()
    return list(zip(boxes[kept].split(counts), scores[kept].split(counts), strict=True))
