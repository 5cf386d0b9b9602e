"""Non-maximum suppression without a loop over boxes."""

import torch
from torch import Tensor

from .boxes import bev_iou

_PAIRS_AT_ONCE = 1 << 22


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
    index = torch.arange(len(centres), device=centres.device)
    x, y = centres.T.contiguous()
    pairs = []
    for rows in index[:, None].split(max(1, _PAIRS_AT_ONCE // max(1, len(index)))):
        meet = (x[rows] - x).square() + (y[rows] - y).square() <= (radii[rows] + radii).square()
        i, j = (meet & (rows < index) & (groups[rows] == groups)).nonzero().T
        pairs.append(torch.stack([rows[i, 0], j]))
    first, second = torch.cat(pairs, 1)
    return first, second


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
