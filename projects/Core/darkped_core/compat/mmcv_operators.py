"""Our operators under the names and calling conventions of mmcv's compiled ones.

Most write their result into a tensor that the caller provides.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from ..ops import boxes as box_ops
from ..ops.nms import rotated_nms, upright_nms
from ..ops.voxels import voxel_cells, voxelize

__all__ = [
    'box_iou_rotated',
    'dynamic_voxelize_forward',
    'hard_voxelize_forward',
    'iou3d_boxes_overlap_bev_forward',
    'iou3d_nms3d_forward',
    'nms',
    'nms_rotated',
    'points_in_boxes_all_forward',
    'points_in_boxes_cpu_forward',
    'points_in_boxes_part_forward',
    'sigmoid_focal_loss_backward',
    'sigmoid_focal_loss_forward',
]


def hard_voxelize_forward(
    points: Tensor,
    voxel_size: Tensor,
    extent: Tensor,
    voxels: Tensor,
    coors: Tensor,
    counts: Tensor,
    voxel_num: Tensor,
    max_points: int,
    max_voxels: int,
    **_: object,
) -> None:
    found = voxelize([points], voxel_size.tolist(), extent.tolist(), max_points)
    # mmcv numbers voxels by their first point, and stops at the limit.
    order = found.source[found.counts.cumsum(0) - found.counts].argsort()[:max_voxels]
    voxels[: len(order)] = found.padded(max_points)[order]
    coors[: len(order)] = found.coords[order, 1:]
    counts[: len(order)] = found.counts[order]
    voxel_num.fill_(len(order))


def dynamic_voxelize_forward(
    points: Tensor, voxel_size: Tensor, extent: Tensor, coors: Tensor, **_: object
) -> None:
    cells, inside = voxel_cells(points, voxel_size.tolist(), extent.tolist())
    coors.copy_(torch.where(inside[:, None], cells.T.flip(1), -1))


def _from_xywhr(flat: Tensor) -> Tensor:
    return flat[:, [0, 1, 0, 2, 3, 2, 4]]  # footprints never read the z and dz columns


def box_iou_rotated(a: Tensor, b: Tensor, ious: Tensor, mode_flag: int, aligned: bool) -> None:
    a, b = _from_xywhr(a), _from_xywhr(b)
    if not aligned:
        a = a[:, None]
    if mode_flag == 0:
        ious.copy_(box_ops.bev_iou(a, b).flatten())
    else:
        area = (a[..., 3] * a[..., 4]).clamp(min=1e-12)
        ious.copy_((box_ops.bev_intersection(a, b) / area).flatten())


def iou3d_boxes_overlap_bev_forward(a: Tensor, b: Tensor, areas: Tensor) -> None:
    areas.copy_(box_ops.bev_intersection(a[:, None], b))


def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
    return upright_nms(boxes + boxes.new_tensor([0, 0, offset, offset]), scores, iou_threshold)


def nms_rotated(
    boxes: Tensor,
    scores: Tensor,
    order: Tensor,
    sorted_boxes: Tensor,
    labels: Tensor,
    iou_threshold: float,
    multi_label: bool,
) -> Tensor:
    return rotated_nms(_from_xywhr(boxes), scores, iou_threshold, labels if multi_label else None)


def iou3d_nms3d_forward(
    sorted_boxes: Tensor, keep: Tensor, count: Tensor, nms_overlap_thresh: float
) -> None:
    kept = rotated_nms(sorted_boxes, sorted_boxes.new_ones(len(keep)), nms_overlap_thresh)
    keep[: len(kept)] = kept
    count.fill_(len(kept))


def _inside(bottom_boxes: Tensor, points: Tensor) -> Tensor:
    boxes = bottom_boxes.clone()
    boxes[..., 2] += boxes[..., 5] / 2
    return box_ops.points_in_boxes(points, boxes)


def points_in_boxes_cpu_forward(boxes: Tensor, points: Tensor, mask: Tensor) -> None:
    mask.copy_(_inside(boxes, points))


def points_in_boxes_all_forward(boxes: Tensor, points: Tensor, mask: Tensor) -> None:
    mask.copy_(_inside(boxes, points).transpose(1, 2))


def points_in_boxes_part_forward(boxes: Tensor, points: Tensor, first_box: Tensor) -> None:
    if boxes.shape[1]:
        inside = _inside(boxes, points)
        first_box.copy_(torch.where(inside.any(1), inside.byte().argmax(1), -1))


def _focal_loss(
    logits: Tensor, target: Tensor, weight: Tensor, gamma: float, alpha: float
) -> Tensor:
    positive = target[:, None] == torch.arange(logits.shape[1], device=logits.device)
    margin = torch.where(positive, logits, -logits)
    loss = -torch.where(positive, alpha, 1 - alpha) * (-margin).sigmoid() ** gamma
    loss = loss * F.logsigmoid(margin)
    return loss * weight[target, None] if weight.numel() else loss


def sigmoid_focal_loss_forward(
    logits: Tensor, target: Tensor, weight: Tensor, loss: Tensor, gamma: float, alpha: float
) -> None:
    loss.copy_(_focal_loss(logits, target, weight, gamma, alpha))


def sigmoid_focal_loss_backward(
    logits: Tensor, target: Tensor, weight: Tensor, gradient: Tensor, gamma: float, alpha: float
) -> None:
    with torch.enable_grad():
        logits = logits.detach().requires_grad_()
        loss = _focal_loss(logits, target, weight, gamma, alpha).sum()
    gradient.copy_(torch.autograd.grad(loss, logits)[0])
