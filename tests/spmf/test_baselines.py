"""The baselines' targets and decoding, by hand and against MMDetection's."""

import math

import pytest
import torch

from spmf.models.alfnet import BACKGROUND, SKIPPED, assign
from spmf.models.centre_head import closeness
from spmf.models.csp import centre_targets
from spmf.models.heatmaps import BatchBoxes
from tests.helpers import build, image_sample


def boxes_of(*rows):
    return BatchBoxes(
        torch.tensor(rows, dtype=torch.float32).reshape(-1, 4), torch.zeros(len(rows)).long()
    )


def test_csps_gaussian_fills_the_box_and_people_count_within_ignore_regions():
    heatmap, weight, cells = centre_targets(
        boxes_of([8, 4, 28, 48]), boxes_of([0, 0, 39, 63]), (1, 16, 16)
    )
    assert cells.tolist() == [[4, 6]] and heatmap[0, 6, 4] == 1
    assert heatmap[0, 6, 5].item() == pytest.approx(math.exp(-1 / (2 * (0.15 * 4 + 0.5) ** 2)))
    assert heatmap[0, 8, 4].item() == pytest.approx(math.exp(-4 / (2 * (0.15 * 10 + 0.5) ** 2)))
    assert (heatmap > 0).sum() == 5 * 11
    assert weight[0, 6].tolist() == [0] * 2 + [1] * 5 + [0] * 3 + [1] * 6


def test_csp_learns_and_decodes_a_log_height_with_a_fixed_aspect():
    head, outputs = (
        build(dict(type='CSPHead', in_channels=8, channels=8)),
        torch.zeros(1, 32, 32, 4),
    )
    outputs[..., 0], outputs[..., 3] = -30, math.log(100 / 4)
    outputs[0, 15, 10, :3] = torch.tensor([30, 0.25, -0.5])
    boxes, scores = head.decode(outputs)
    person = [43 - 20.5, 10, 43 + 20.5, 110]
    assert boxes[0, scores[0].argmax()].tolist() == pytest.approx(person)
    assert sum(head.losses(outputs, boxes_of(person), boxes_of()).values()) < 1e-9
    outputs[..., 3] *= 1.2
    assert head.losses(outputs, boxes_of(person), boxes_of())['loss_size'].item() == pytest.approx(
        0.2**2 / 2, rel=1e-4
    )
    head.min_height = 101
    assert head.losses(outputs, boxes_of(person), boxes_of())['loss_size'] == 0


def test_alfnets_second_step_is_stricter():
    # IoUs with the person: 1, 0.9, 0.8, 0.6, 0.4, 0.2; then one in an ignore region, and one apart.
    anchors = torch.tensor(
        [[0, 0, 10, h] for h in (100, 90, 80, 60, 40, 20)] + [[50, 0, 60, 10], [90, 0, 99, 9]]
    ).float()
    person, region = anchors[:1], torch.tensor([[45.0, 0, 56, 10]])
    assert assign(anchors, person, region, (0.3, 0.5)).tolist() == [
        0,
        0,
        0,
        0,
        SKIPPED,
        BACKGROUND,
        SKIPPED,
        BACKGROUND,
    ]
    assert assign(anchors, person, region, (0.5, 0.7)).tolist()[:6] == [
        0,
        0,
        0,
        SKIPPED,
        BACKGROUND,
        BACKGROUND,
    ]
    assert assign(anchors[3:], person, region[:0], (0.9, 0.9)).tolist() == [
        0,
        0,
        0,
        BACKGROUND,
        BACKGROUND,
    ]


def test_alfnets_steps_move_the_box_in_turn_and_multiply_their_scores():
    head = build(dict(type='ALFHead', in_channels=[4], widths=[[41]], channels=4))
    for step, logit in zip(head.heads, (0.0, math.log(3)), strict=True):
        step[0][1].weight.data.zero_()
        step[0][1].bias.data = torch.tensor([logit, 1, 0, 0, math.log(2) / 0.2])
    boxes, scores = head.decode(head([torch.zeros(1, 4, 1, 1)]))
    assert boxes[0, 0].tolist() == pytest.approx(
        [4 + 8.2 - 20.5, 4 - 200, 4 + 8.2 + 20.5, 4 + 200], abs=1e-3
    )
    assert scores.item() == pytest.approx(0.5 * 0.75)


def test_centernet_has_mmdetections_losses_and_boxes():
    torch.manual_seed(0)
    head, x = (
        build(dict(type='PedestrianCenterNetHead', in_channels=8, feat_channels=8)),
        [torch.randn(1, 8, 32, 32)],
    )
    head.layers.wh_head[2].bias.data += 5
    sample = image_sample(
        [[3, 5, 50, 120], [70, 9, 101, 77]], batch_input_shape=(128, 128), border=[0] * 4
    )
    ours, stock = head.loss(x, [sample]), head.layers.loss(x, [sample])
    torch.testing.assert_close(ours, stock, rtol=1e-3, atol=0)
    head.layers.test_cfg = type('Settings', (), dict(topk=5, local_maximum_kernel=3))
    boxes, scores = head.decode(head(x))
    expected = head.layers.predict(x, [sample])[0]
    torch.testing.assert_close(
        boxes[0, scores[0].topk(5).indices], expected.bboxes, atol=1e-3, rtol=0
    )


def test_each_cell_belongs_to_the_nearest_person():
    near, owner = closeness(boxes_of([0, 0, 40, 104], [16, 0, 56, 104]), (1, 16, 16), 8, 0.2)
    assert near[0, 6, [2, 4]].tolist() == [1, 1] and owner[0, 6, [1, 2, 4, 5]].tolist() == [
        0,
        0,
        1,
        1,
    ]
    assert near[0, 6, 1].item() == pytest.approx(math.exp(-1 / 2)) and near[0, 6, 7] == 0


HEADS = [
    dict(type='CSPHead', in_channels=8, channels=8),
    dict(type='PedestrianCenterNetHead', in_channels=8, feat_channels=8),
    dict(type='ALFHead', in_channels=[8], widths=[[8]], channels=8),
    dict(type='CentreHead', in_channels=[8], channels=8),
]


@pytest.mark.parametrize('config', HEADS, ids=lambda config: config['type'])
def test_ignore_regions_get_no_loss_and_background_does(config):
    head, x = build(config), [torch.randn(2, 8, 8, 8)]
    assert sum(head.loss(x, [image_sample([], [[-50, -50, 200, 200]])] * 2).values()) == 0
    assert sum(head.loss(x, [image_sample()] * 2).values()) > 0
