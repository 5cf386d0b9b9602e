import sys

import numpy as np
import pytest
import torch
from mmengine import Config

import darkped_core.compat  # noqa: F401
from darkped_core.compat import mmcv_operators
from darkped_core.errors import DarkpedError
from tests.helpers import random_boxes

# isort: split
from mmcv import ops

COMPILED = '__file__' in vars(sys.modules['mmcv._ext'])


def tensors(seed):
    rng = np.random.default_rng(seed)
    boxes = torch.tensor(random_boxes(rng, 60), dtype=torch.float32)
    boxes[:3] = torch.tensor(
        [[0, 0, 0, 1, 1, 1, 0.0], [0, 0, 0, 1, 1, 1, 0], [1, 0, 0, 1, 1, 1, 0]]
    )
    points = torch.tensor(rng.uniform(-3, 3, (2000, 4)), dtype=torch.float32)
    points[:2, :3] = torch.tensor([[0.5, 0, 0.5], [0, 0, 1]])  # on a side, and on the top
    return (
        boxes,
        boxes[:, [0, 1, 3, 4, 6]],
        torch.tensor(rng.random(60), dtype=torch.float32),
        points,
    )


CALLS = {
    'iou': lambda boxes, flat, scores, points: ops.box_iou_rotated(flat, flat[:30]),
    'iof': lambda boxes, flat, scores, points: ops.box_iou_rotated(flat, flat.flip(0), 'iof', True),
    'no boxes': lambda boxes, flat, scores, points: ops.box_iou_rotated(flat[:0], flat),
    'rotated nms': lambda boxes, flat, scores, points: ops.nms_rotated(flat, scores, 0.1),
    'nms': lambda boxes, flat, scores, points: ops.nms(
        torch.cat([flat[:, :2], flat[:, :2] + flat[:, 2:4]], 1), scores, 0.3
    ),
    'points': lambda boxes, flat, scores, points: ops.points_in_boxes_cpu(
        points[None, :, :3], boxes[None]
    ),
    'voxels': lambda boxes, flat, scores, points: ops.Voxelization(
        [0.5, 0.5, 2], [-2, -2, -2, 2, 2, 2], 5, 100
    )(points),
    'no points': lambda boxes, flat, scores, points: ops.Voxelization(
        [1, 1, 1], [0, 0, 0, 2, 2, 2], 5, 9
    )(points[:0]),
    'cells': lambda boxes, flat, scores, points: ops.Voxelization(
        [0.5, 0.5, 2], [-2, -2, -2, 2, 2, 2], -1
    )(points),
}


@pytest.mark.skipif(not COMPILED, reason='needs compiled mmcv; see docs/install.md')
@pytest.mark.parametrize('name', CALLS)
@pytest.mark.parametrize('seed', range(3))
def test_operators_agree_with_compiled_mmcv(name, seed, monkeypatch):
    expected = CALLS[name](*tensors(seed))
    for operator in mmcv_operators.__all__:
        monkeypatch.setattr(sys.modules['mmcv._ext'], operator, getattr(mmcv_operators, operator))
    torch.testing.assert_close(CALLS[name](*tensors(seed)), expected, atol=1e-4, rtol=0)


def test_mmcv_functions_give_hand_worked_results():
    boxes, flat, _, points = tensors(0)
    assert ops.box_iou_rotated(flat[:1], flat[:3]).tolist() == [[1, 1, 0]]
    assert ops.nms_rotated(flat[:3], torch.tensor([0.1, 0.3, 0.2]), 0.5)[1].tolist() == [1, 2]
    corners = torch.tensor([[0.0, 0, 2, 2], [1, 0, 3, 2], [2, 0, 4, 2]])
    assert ops.nms(corners, torch.tensor([0.9, 0.8, 0.7]), 0.3)[1].tolist() == [0, 2]
    assert ops.points_in_boxes_cpu(points[None, :2, :3], boxes[None, :1]).flatten().tolist() == [
        0,
        1,
    ]
    cloud = torch.tensor([[1.5, 0.5, 0.5], [0.5, 0.5, 0.5], [1.2, 0.1, 0.1], [9, 9, 9]])
    _, cells, counts = ops.Voxelization([1, 1, 1], [0, 0, 0, 2, 1, 1], 5, 9)(cloud)
    assert (cells.tolist(), counts.tolist()) == ([[0, 0, 1], [0, 0, 0]], [2, 1])


@pytest.mark.skipif(COMPILED, reason='compiled mmcv has these for GPUs only')
def test_operators_that_mmcv_has_for_gpus_only():
    from mmdet.models.losses.focal_loss import py_sigmoid_focal_loss

    boxes, _, _, _ = tensors(0)
    points = torch.tensor([[[0, 0, 0.5], [1, 0, 0.5], [5, 5, 5]]])
    first = torch.full((1, 3), -1, dtype=torch.int)
    mmcv_operators.points_in_boxes_part_forward(boxes[None, :3], points, first)
    assert first.tolist() == [[0, 2, -1]]
    assert ops.boxes_iou3d(boxes[:1], boxes[:3]).tolist() == [[1, 1, 0]]
    assert ops.nms3d(boxes[:3], torch.tensor([0.1, 0.3, 0.2]), 0.5).tolist() == [1, 2]

    logits, target = torch.randn(20, 3, requires_grad=True), torch.randint(4, (20,))
    ours = ops.sigmoid_focal_loss(logits, target, 2.0, 0.25, None, 'sum')
    stock = py_sigmoid_focal_loss(logits, torch.eye(4)[target, :3], reduction='sum')
    torch.testing.assert_close(ours, stock)
    torch.testing.assert_close(*(torch.autograd.grad(loss, logits) for loss in (ours, stock)))


@pytest.mark.skipif(COMPILED, reason='compiled mmcv has them all')
def test_a_missing_operator_is_named():
    with pytest.raises(DarkpedError, match='roi_align_forward'):
        ops.roi_align(torch.zeros(1, 1, 4, 4), torch.zeros(1, 5), 2)


def test_configs_inherit_from_packages(tmp_path):
    (tmp_path / 'ours.py').write_text("_base_ = 'darkped::subt/pointpillars_itsus.py'")
    (tmp_path / 'stock.py').write_text(
        "_base_ = 'mmdet3d::_base_/models/second_hv_secfpn_kitti.py'"
    )
    assert Config.fromfile(tmp_path / 'ours.py').model.type == 'PillarDetector'
    assert Config.fromfile(tmp_path / 'stock.py').model.type == 'VoxelNet'
