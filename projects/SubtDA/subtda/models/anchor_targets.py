"""Matching anchors to labels, for a whole batch, looking only near each label."""

import math

import torch
from torch import Tensor

BACKGROUND, BETWEEN = -1, -2


def nearest_upright(boxes: Tensor) -> tuple[Tensor, Tensor]:
    """Return the low and high corners ``(..., 2)`` of footprints snapped to the nearest axis."""
    yaw = boxes[..., 6:7] - (boxes[..., 6:7] / math.pi + 0.5).floor() * math.pi
    size = torch.where(yaw.abs() > math.pi / 4, boxes[..., [4, 3]], boxes[..., 3:5])
    return boxes[..., :2] - size / 2, boxes[..., :2] + size / 2


def match_anchors(
    anchors: Tensor,
    boxes: Tensor,
    scan: Tensor,
    batch_size: int,
    pos_iou_thr: float,
    neg_iou_thr: float,
    min_pos_iou: float,
) -> Tensor:
    """Return each anchor's label, as ``Max3DIoUAssigner`` with ``BboxOverlapsNearest3D`` does.

    Args:
        anchors: ``(H, W, A, 7)`` on a regular grid, with y along H.
        boxes: ``(K, 7)`` the labels of all scans.
        scan: ``(K,)`` the scan of each.
        pos_iou_thr: An anchor with this IoU or more learns its best label.
        neg_iou_thr: One with less than this is background.
        min_pos_iou: A label also claims its best anchors, if they reach this and overlap it.

    Returns:
        ``(batch_size * H * W * A,)`` indices into ``boxes``, or ``BACKGROUND``, or ``BETWEEN``
        for an anchor between the thresholds, which gets no loss.
    """
    height, width, count, _ = anchors.shape
    total = batch_size * height * width * count
    matched = torch.full((total,), BACKGROUND, device=boxes.device)
    if not len(boxes):
        return matched

    # Every anchor that can touch a label lies in a small window of cells around it.
    origin, last = anchors[0, 0, 0, :2], anchors.new_tensor([width - 1, height - 1])
    spacing = (anchors[-1, -1, 0, :2] - origin) / last
    reach = (boxes[:, 3:5].max() + anchors[0, 0, :, 3:5].max()) / 2 / spacing.min()
    radius = min(math.ceil(reach), max(height, width))
    steps = torch.arange(-radius, radius + 1, device=boxes.device)
    cells = ((boxes[:, :2] - origin) / spacing).round()[:, None] + torch.cartesian_prod(
        steps, steps
    )
    x, y = cells.clamp(min=0).minimum(last).long().unbind(2)
    window = (
        (y * width + x)[..., None] * count + torch.arange(count, device=boxes.device)
    ).flatten(1)

    low, high = nearest_upright(anchors.view(-1, 7)[window])
    box_low, box_high = nearest_upright(boxes[:, None])
    shared = (high.minimum(box_high) - low.maximum(box_low)).clamp(min=0).prod(2)
    iou = shared / ((box_high - box_low).prod(2) + (high - low).prod(2) - shared).clamp(min=1e-6)

    slots = (window + scan[:, None] * (total // batch_size)).flatten()
    label = torch.arange(len(boxes), device=boxes.device)[:, None].expand_as(iou).flatten()
    claims = ((iou == iou.amax(1, keepdim=True)) & (iou >= min_pos_iou) & (iou > 0)).flatten()
    iou = iou.flatten()
    best = iou.new_zeros(total).scatter_reduce_(0, slots, iou, 'amax')[slots]
    # Of equally good labels the first wins, and of several that claim an anchor the last.
    first = matched.scatter_reduce(
        0, slots, torch.where(iou == best, label, len(boxes)), 'amin', include_self=False
    )[slots]
    claimed = matched.scatter_reduce(0, slots, torch.where(claims, label, -1), 'amax')[slots]
    by_iou = torch.where(
        best >= pos_iou_thr, first, torch.where(best < neg_iou_thr, BACKGROUND, BETWEEN)
    )
    return matched.scatter_(0, slots, torch.where(claimed >= 0, claimed, by_iou))
