import math

import numpy as np
import pytest
import torch
from shapely import Point, affinity, box

from darkped_core.ops.boxes import bev_intersection, bev_iou, iou_3d, points_in_boxes
from darkped_core.ops.nms import rotated_nms
from tests.helpers import random_boxes

UNIT = [0, 0, 0, 1, 1, 1, 0]


def polygon(b):
    upright = box(b[0] - b[3] / 2, b[1] - b[4] / 2, b[0] + b[3] / 2, b[1] + b[4] / 2)
    return affinity.rotate(upright, b[6], use_radians=True)


def shapely_iou(a, b):
    return polygon(a).intersection(polygon(b)).area / polygon(a).union(polygon(b)).area


@pytest.mark.parametrize(
    ('other', 'bev', 'volume'),
    [
        (UNIT, 1, 1),
        ([0, 0, 0, 1, 1, 1, math.pi / 2], 1, 1),
        ([1, 0, 0, 1, 1, 1, 0], 0, 0),  # touching along a side
        ([1, 1, 0, 1, 1, 1, math.pi], 0, 0),  # at a corner
        ([0, 0, 1, 1, 1, 1, 0], 1, 0),  # on top
        ([0.5, 0, 0.5, 1, 1, 1, 0], 1 / 3, 1 / 7),
        ([0, 0, 0, 1, 1, 1, math.pi / 4], 2**-0.5, 2**-0.5),  # an octagon
        ([0, 0, 0, 0.5, 0.5, 0.5, 1], 1 / 4, 1 / 8),
        ([0, 0, 0, 0, 0, 0, 0], 0, 0),
    ],
)
def test_iou_of_hand_worked_pairs(other, bev, volume, device):
    for convert in (np.array, lambda b: torch.tensor(b, dtype=torch.float32, device=device)):
        a, b = convert([list(map(float, UNIT))]), convert([list(map(float, other))])
        for first, second in ((a, b), (b, a)):
            assert bev_iou(first, second).item() == pytest.approx(bev, abs=1e-6)
            assert iou_3d(first, second).item() == pytest.approx(volume, abs=1e-6)


def test_iou_agrees_with_shapely(device):
    rng = np.random.default_rng(0)
    a, b = random_boxes(rng, 40, 1), random_boxes(rng, 40, 1)
    b[:20, 6] = a[:20, 6] + rng.integers(4, size=20) * np.pi / 2  # parallel sides
    expected = np.array([[shapely_iou(p, q) for q in b] for p in a])
    np.testing.assert_allclose(bev_iou(a[:, None], b[None]), expected, atol=2e-6)
    a, b = (torch.tensor(x, dtype=torch.float32, device=device) for x in (a, b))
    np.testing.assert_allclose(bev_iou(a[:, None], b[None]).cpu(), expected, atol=1e-5)


def test_identical_boxes_overlap_fully_and_distant_ones_not_at_all():
    boxes = torch.tensor(random_boxes(np.random.default_rng(1), 2000, 50), dtype=torch.float32)
    torch.testing.assert_close(iou_3d(boxes, boxes), torch.ones(2000), atol=1e-4, rtol=0)
    assert not bev_intersection(boxes, boxes + torch.tensor([3.0, 0, 0, 0, 0, 0, 1])).any()


def test_batches_and_empty_input():
    boxes = torch.rand(3, 5, 7)
    assert iou_3d(boxes[:, :, None], boxes[:, None]).shape == (3, 5, 5)
    assert iou_3d(boxes[:, :0, None], boxes[:, None]).shape == (3, 0, 5)
    assert points_in_boxes(torch.rand(3, 0, 3), boxes).shape == (3, 5, 0)
    assert rotated_nms(torch.zeros(0, 7), torch.zeros(0), 0.1).shape == (0,)


def test_points_in_boxes_agrees_with_shapely():
    rng = np.random.default_rng(2)
    boxes, points = random_boxes(rng, 10, 1), rng.uniform(-2, 2, (300, 3))
    expected = [
        [polygon(b).contains(Point(p[:2])) and abs(p[2] - b[2]) <= b[5] / 2 for p in points]
        for b in boxes
    ]
    assert points_in_boxes(points, boxes).tolist() == expected


@pytest.mark.parametrize('threshold', [0.0, 0.01, 0.3])
def test_nms_is_the_greedy_one_within_each_group(threshold, device):
    rng = np.random.default_rng(3)
    boxes, scores, groups = random_boxes(rng, 120, 3), rng.random(120), rng.integers(3, size=120)
    expected = []
    for i in np.argsort(-scores):
        rivals = [j for j in expected if groups[j] == groups[i]]
        if all(shapely_iou(boxes[i], boxes[j]) <= threshold for j in rivals):
            expected.append(i)
    boxes, scores, groups = (torch.tensor(x, device=device) for x in (boxes, scores, groups))
    assert rotated_nms(boxes, scores, threshold, groups).tolist() == expected


@pytest.mark.parametrize('threshold', [0.1, 0.5, 0.8])
def test_nms_misses_no_pair_of_needles_that_slide_along_each_other(threshold):
    # They are as far apart as any two boxes of that IoU can be.
    limit = 4 * (1 - threshold) / (1 + threshold)
    for shift, kept in ((0.99 * limit, [0]), (1.01 * limit, [0, 1])):
        needles = torch.tensor([[x, 0, 0, 4, 0.05, 1, 0] for x in (0, shift)])
        assert rotated_nms(needles, torch.tensor([0.9, 0.8]), threshold).tolist() == kept


def test_a_suppressed_box_suppresses_nothing():
    chain = torch.tensor([[0.6 * k, 0, 0, 1, 1, 1, 0] for k in range(9)])
    assert rotated_nms(chain, torch.linspace(1, 0.1, 9), 0.1).tolist() == [0, 2, 4, 6, 8]
