"""Soft-NMS of upright boxes ``(x0, y0, x1, y1)``."""

import heapq

import numpy as np
import torch
from torch import Tensor

from .nms import upright_overlaps


def soft_nms(boxes: Tensor, scores: Tensor, sigma: float, least: float) -> tuple[Tensor, Tensor]:
    """Take the best box, multiply each other's score by exp(−IoU² / σ), and repeat.

    Only boxes that overlap are visited, so a large image costs no more for each box.

    Returns:
        The indices of the boxes that end with a score of ``least`` or more, best first, and
        those scores.
    """
    i, j, iou = (part.cpu().numpy() for part in upright_overlaps(boxes))
    source, target = np.append(i, j), np.append(j, i)
    order = source.argsort(kind='stable')
    target, decay = target[order], np.tile(np.exp(-(iou**2) / sigma), 2)[order]
    starts = np.searchsorted(source[order], np.arange(len(boxes) + 1))
    current, kept, final = scores.cpu().numpy().copy(), [], []
    queue = [(-score, index) for index, score in enumerate(current.tolist())]
    heapq.heapify(queue)
    while queue and -queue[0][0] >= least:
        queued, index = heapq.heappop(queue)
        if current[index] < -queued:  # it has decayed since, and may no longer be the best
            heapq.heappush(queue, (-float(current[index]), index))
            continue
        kept.append(index)
        final.append(-queued)
        edges = slice(starts[index], starts[index + 1])
        current[target[edges]] *= decay[edges]
    return torch.tensor(kept, dtype=torch.long, device=boxes.device), scores.new_tensor(final)
