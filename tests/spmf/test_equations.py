"""The paper's Equations 1 to 14, worked by hand."""

import math

import pytest
import torch
from torch import nn

from spmf.models.corner_targets import corner_cells, pull_and_push
from spmf.models.fusion import FeatureFusion
from spmf.models.heatmaps import focal_loss
from spmf.models.retinex import Parts, decomposition_losses, enhancement_losses, smoothness
from tests.helpers import build, image_sample, last_stage


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


def flat(value, channels=1, side=2):
    return torch.full((1, channels, side, side), float(value))


class TwoTasks(nn.Module):
    """Each task has two layers that pass their input on, tapped crosswise as in the paper."""

    def __init__(self, reading):
        super().__init__()
        self.a, self.b = (nn.ModuleList([nn.Identity(), nn.Identity()]) for _ in 'ab')
        sites = {
            f'F{k + 1}': dict(relighter=str(k), detector=str(1 - k), channels=[1, 1])
            for k in (0, 1)
        }
        self.fusion = FeatureFusion(sites, reading, momentum=0.1)
        self.fusion.attach(self.a, self.b)
        for site in self.fusion.sites.values():
            nn.init.ones_(site.weight)

    def forward(self, a1, a2, b1, b2):
        taps = self.a[0], self.a[1], self.b[1], self.b[0]
        return [tap(flat(x)).mean().item() for tap, x in zip(taps, (a1, a2, b1, b2), strict=True)]


def test_equations_1_to_3_and_9_to_13_from_the_previous_batch():
    tasks = TwoTasks('previous batch')
    assert tasks(1, 2, 3, -4) == [1, 2, 3, -4]  # 2
    tasks.fusion.advance()
    assert [site.fused.mean().item() for site in tasks.fusion.sites.values()] == [2, -1]  # 1, 9
    gated = [5 * sigmoid(2), 6 * sigmoid(-1), 7 * sigmoid(2), 8 * sigmoid(-1)]
    assert tasks(5, 6, 7, 8) == pytest.approx(gated)  # 3, and 10, 12, 11, 13
    tasks.fusion.advance()
    assert tasks.fusion.sites['F1'].fused.mean() == 6  # of the features before their gates
    assert not tasks.fusion.sites['F1'].fused.requires_grad

    first, second = (sigmoid(2) + sigmoid(6)) / 2, (sigmoid(-1) + sigmoid(7)) / 2
    assert tasks.eval()(1, 1, 1, 1) == pytest.approx([first, second, first, second])


def test_the_same_equations_from_a_first_pass():
    tasks = TwoTasks('second pass')
    for _ in range(2):
        with tasks.fusion.first_pass(tasks):
            assert not tasks.training
            assert tasks(1, 2, 3, -4) == [1, 2, 3, -4]
        gated = [sigmoid(2), 2 * sigmoid(-1), 3 * sigmoid(2), -4 * sigmoid(-1)]
        assert tasks.training and tasks(1, 2, 3, -4) == pytest.approx(gated)


def test_equation_4():
    dark = Parts(flat(0.1, 3), flat(0.5, 3), flat(0.4))
    bright = Parts(flat(0.8, 3), flat(0.7, 3), flat(1.0))
    losses = {name: loss.item() for name, loss in decomposition_losses(dark, bright).items()}
    crossed = abs(0.7 * 0.4 - 0.1) + abs(0.5 * 1.0 - 0.8)
    expected = {'loss_reconstruction': 0.1 + 0.1 + 0.001 * crossed, 'loss_reflectance': 0.01 * 0.2}
    assert losses == pytest.approx({**expected, 'loss_smoothness': 0})


def test_illumination_may_change_where_reflectance_does():
    ramp = torch.arange(4.0).expand(1, 1, 4, 4)
    assert smoothness(0.2 * ramp, flat(0.5, 3, 4)).item() == pytest.approx(0.2)
    assert smoothness(0.2 * ramp.mT, 0.1 * ramp.mT.expand(1, 3, 4, 4)).item() == pytest.approx(
        0.2 / math.e
    )
    losses = enhancement_losses(flat(0.5, 3, 4), 0.2 * ramp, flat(0.3, 3, 4))
    assert [loss.item() for loss in losses.values()] == pytest.approx([0.15, 3 * 0.2])


def test_equation_5():
    p, y = torch.tensor([0.8, 0.6, 0.3, 0.1]), torch.tensor([1, 1, 0.5, 0])
    positives = 0.2**2 * math.log(0.8) + 0.4**2 * math.log(0.6)
    others = 0.5**4 * 0.3**2 * math.log(0.7) + 0.1**2 * math.log(0.9)
    assert focal_loss(p.logit(), y).item() == pytest.approx(-(positives + others) / 2)
    assert focal_loss(p.logit(), y, torch.zeros(4)).item() == pytest.approx(-positives / 2)


def test_equation_6():
    cells, offsets = corner_cells(torch.tensor([[5.0, 10, 23, 36]]), (16, 16))
    assert cells[:, 0].tolist() == [[1, 2], [5, 9]]
    assert offsets[:, 0].tolist() == [[0.25, 0.5], [0.75, 0]]


def test_equations_7_and_8():
    # Means of 0.1, 0.5 and 3 in one image, and a lone person in another.
    first, second = torch.tensor([0.0, 0.5, 2, 0.2]), torch.tensor([0.2, 0.5, 4, 0.4])
    pull, push = pull_and_push(first, second, torch.tensor([0, 0, 0, 1]))
    assert pull.item() == pytest.approx((0.02 + 0 + 2) / 3 + 0.02)
    assert push.item() == pytest.approx(2 * (1 - 0.4) / (3 * 2))


def test_equation_14(fp32):
    paper = last_stage('spmf/spmf.py').model
    assert paper.detector.bbox_head.loss_weights == dict(pull=0.1, push=0.1, offset=1)
    config = last_stage('spmf/spmf_small.py').model
    sample = image_sample([[4, 4, 20, 50], [30, 8, 50, 60]])
    sample.bright = torch.randint(255, (3, 64, 64))
    losses = []
    for weights, zeta in (
        (dict(pull=1, push=1, offset=1), 1),
        (paper.detector.bbox_head.loss_weights, paper.relighting_weight),
    ):
        torch.manual_seed(0)
        config.detector.bbox_head.loss_weights, config.relighting_weight = weights, zeta
        model = build(config)
        losses.append(model.loss(torch.rand(1, 3, 64, 64), [sample]))
    term = {name.removeprefix('loss_'): loss.item() for name, loss in losses[0].items()}
    detection = (
        term.pop('heatmap') + 0.1 * term.pop('pull') + 0.1 * term.pop('push') + term.pop('offset')
    )
    expected = detection + term.pop('attention') + 0.05 * sum(term.values())
    assert len(term) == 5 and model.parse_losses(losses[1])[0].item() == pytest.approx(expected)
