"""Each column of a person votes for that person's box: the targets, and the count of the votes.

A vote is eight numbers: the offset from the column to the box's centre in x and y, the centre's
height, the logarithms of the three sizes, and the sine and cosine of twice the yaw. A sparse scan
rarely shows which way someone faces, so yaw is known only up to a half turn.
"""

import torch
from torch import Tensor

from darkped_core.ops.boxes import bev_iou, in_footprints
from darkped_core.ops.nms import close_pairs, survivors

from ..annotations import State
from ..geometry import FLOOR_Z
from .batch import BatchLabels
from .columns import Columns

_TYPICAL = (0.0, 0.0, FLOOR_Z + 0.8, -0.5, -0.5, 0.4, 0.0, 0.0)  # what a vote of zeros means
_SLACK = 0.06  # m; a column this far outside a box is still the person's
_UNCLEAR = 0.25  # m; one this far outside may be an arm or a wall, and gets no loss
_SAME_DISTANCE, _SAME_IOU = 0.33, 0.22  # either makes two votes one person's


def encode(boxes: Tensor, positions: Tensor) -> Tensor:
    """Return the votes ``(N, 8)`` of columns at ``(N, 2)`` for boxes with z at the centre."""
    yaw = 2 * boxes[:, 6:]
    parts = [boxes[:, :2] - positions, boxes[:, 2:3], boxes[:, 3:6].log(), yaw.sin(), yaw.cos()]
    return torch.cat(parts, 1) - boxes.new_tensor(_TYPICAL)


def decode(votes: Tensor, positions: Tensor) -> Tensor:
    """Undo ``encode``."""
    votes = votes + votes.new_tensor(_TYPICAL)
    yaw = torch.atan2(votes[:, 6:7], votes[:, 7:8]) / 2
    return torch.cat(
        [positions + votes[:, :2], votes[:, 2:3], votes[:, 3:6].clamp(-3, 1.2).exp(), yaw], 1
    )


def assign(columns: Columns, labels: BatchLabels, min_points: int) -> tuple[Tensor, Tensor]:
    """Return each column's label ``(N,)``, -1 for background, and whether it gets a loss.

    A label with fewer than ``min_points`` points shows too little to learn from, and is ignored.
    """
    matched = torch.full_like(columns.scan, -1)
    if not len(labels.boxes):
        return matched, torch.ones_like(matched, dtype=torch.bool)
    x, y = columns.positions.T.contiguous()
    boxes = labels.boxes
    distance = (x - boxes[:, 0:1]).square() + (y - boxes[:, 1:2]).square()
    reach = boxes[:, 3:5].norm(dim=1, keepdim=True) / 2 + 2 * _UNCLEAR
    label, column = (
        ((distance < reach.square()) & (labels.scan[:, None] == columns.scan)).nonzero().T
    )

    def within(margin: float) -> Tensor:
        grown = boxes[label] + boxes.new_tensor([0, 0, 0, 2 * margin, 2 * margin, 0, 0])
        return in_footprints(columns.positions[column], grown)

    inside = within(_SLACK)
    points = x.new_zeros(len(boxes)).index_add_(0, label, columns.counts[column] * inside)
    inside &= ((points >= min_points) & (labels.states != State.IGNORED))[label]
    distance = torch.where(inside, distance[label, column], torch.inf)
    nearest = torch.full_like(x, torch.inf).scatter_reduce_(0, column, distance, 'amin')
    matched.scatter_reduce_(
        0, column, torch.where(inside & (distance == nearest[column]), label, -1), 'amax'
    )
    cared = torch.ones_like(matched, dtype=torch.bool).index_fill_(
        0, column[within(_UNCLEAR)], False
    )
    return matched, cared | (matched >= 0)


def count_votes(
    votes: Tensor, scores: Tensor, positions: Tensor, counts: Tensor, scan: Tensor
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Merge the votes for each person into one box, their mean weighted by score.

    Args:
        votes: ``(N, 8)`` of the columns that vote; the rest are those columns' too.
        counts: ``(N,)`` their points.

    Returns:
        Boxes ``(M, 7)``, and for each its score, its voters' points and its scan.
    """
    order = scores.argsort(descending=True, stable=True)
    votes, scores, scan = votes[order], scores[order], scan[order]
    votes[:, :2] += positions[order]
    boxes = decode(votes, torch.zeros_like(positions))
    radii = (boxes[:, 3:5].amax(1) / 3).clamp(min=_SAME_DISTANCE / 2)
    better, worse = close_pairs(boxes[:, :2], radii, scan)
    same = (boxes[better, :2] - boxes[worse, :2]).norm(dim=1) < _SAME_DISTANCE
    same |= bev_iou(boxes[better], boxes[worse]) > _SAME_IOU
    better, worse = better[same], worse[same]
    leads = survivors(better, worse, len(order))
    # Every other vote joins the best leader that it agrees with.
    group = torch.arange(len(order), device=order.device)
    group.scatter_reduce_(0, worse[leads[better]], better[leads[better]], 'amin')

    rows = torch.cat([votes, scores[:, None], torch.ones_like(scores[:, None])], 1)
    sums = torch.zeros_like(rows).index_add_(0, group, rows * scores[:, None].square())[leads]
    means = sums[:, :-1] / sums[:, -1:]
    points = torch.zeros_like(counts).index_add_(0, group, counts[order])[leads]
    return decode(means[:, :-1], means.new_zeros(len(means), 2)), means[:, -1], points, scan[leads]
