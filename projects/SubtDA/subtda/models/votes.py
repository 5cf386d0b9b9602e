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
_UNCLEAR = 0.25  # m; one this far outside may be an arm or a wall
_SAME_DISTANCE, _SAME_IOU = 0.33, 0.3  # either makes two votes one person's
_SPREAD = 0.1  # m by which one person's votes scatter
_RIVALS = 0.55  # m within which votes for others count against a box
_FAIR_SHARE = 0.5  # of the votes around it, with which a box keeps its whole score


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


def assign(columns: Columns, labels: BatchLabels, min_points: int) -> tuple[Tensor, Tensor, Tensor]:
    """Match columns to labels.

    A label with fewer than ``min_points`` points shows too little to learn from, and is ignored.

    Returns:
        For each column, the label that it is in or beside, or -1; whether it is in that label;
        and whether its score gets a loss, which it does not beside a label or at an ignored one.
    """
    matched = torch.full_like(columns.scan, -1)
    nowhere = torch.zeros_like(matched, dtype=torch.bool)
    if not len(labels.boxes):
        return matched, nowhere, ~nowhere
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

    inside, beside = within(_SLACK), within(_UNCLEAR)
    points = x.new_zeros(len(boxes)).index_add_(0, label, columns.counts[column] * inside)
    usable = ((points >= min_points) & (labels.states != State.IGNORED))[label]
    # A box that the column is in comes before any that it is beside.
    distance = torch.where(beside & usable, distance[label, column] + 10 * ~inside, torch.inf)
    nearest = torch.full_like(x, torch.inf).scatter_reduce_(0, column, distance, 'amin')
    best = beside & usable & (distance == nearest[column])
    matched.scatter_reduce_(0, column, torch.where(best, label, -1), 'amax')
    positive = nowhere.index_fill(0, column[inside & usable], True)
    return matched, positive, positive | ~nowhere.index_fill(0, column[beside], True)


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
    votes = torch.cat([votes[:, :2] + positions, votes[:, 2:]], 1)
    boxes = decode(votes, torch.zeros_like(positions))
    radii = (boxes[:, 3:5].amax(1) / 3).clamp(min=_RIVALS / 2)
    i, j = close_pairs(boxes[:, :2], radii, scan)
    distance = (boxes[i, :2] - boxes[j, :2]).norm(dim=1)
    same = (distance < _SAME_DISTANCE) | (bev_iou(boxes[i], boxes[j]) > _SAME_IOU)

    def gathered(weights: Tensor) -> Tensor:
        """Add to each vote's score those of the votes paired with it, times the pair's weight."""
        return scores.index_add(0, i, weights * scores[j]).index_add(0, j, weights * scores[i])

    # Leaders are where votes are densest: a stray one between two people must not swallow both.
    leader = _leaders(gathered(torch.exp(-((distance / _SPREAD) ** 2) / 2)), i[same], j[same])
    leads = leader == torch.arange(leader.shape[0], device=leader.device)

    def total(values: Tensor) -> Tensor:
        return torch.zeros_like(values).index_add_(0, leader, values)[leads]

    weights = scores.square()
    means = total(torch.column_stack([votes, scores]) * weights[:, None]) / total(weights)[:, None]
    # Nor may it pass for a third person: a few votes amid many for others lose their score.
    rivals = gathered((leader[i] != leader[j]) & (distance < _RIVALS))[leads] - scores[leads]
    share = total(scores) / (total(scores) + rivals)
    boxes = decode(means[:, :-1], means.new_zeros(means.shape[0], 2))
    return boxes, means[:, -1] * (share / _FAIR_SHARE).clamp(max=1), total(counts), scan[leads]


def _leaders(support: Tensor, i: Tensor, j: Tensor) -> Tensor:
    """Return each vote's leader: itself, or the best supported leader that it is paired with."""
    order = support.argsort(descending=True, stable=True)
    rank = order.argsort()
    better, worse = rank[i].minimum(rank[j]), rank[i].maximum(rank[j])
    from_leader = survivors(better, worse, order.shape[0])[better]
    leader = torch.arange(order.shape[0], device=order.device)
    return order[leader.scatter_reduce_(0, worse[from_leader], better[from_leader], 'amin')][rank]
