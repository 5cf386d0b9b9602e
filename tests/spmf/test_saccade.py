"""The search, with a stand-in network that knows the answers."""

import numpy as np
import pytest
import torch

from darkped_core.ops.nms import merge_votes
from darkped_core.ops.soft_nms import soft_nms
from spmf.evaluation.matching import overlaps
from spmf.io.truth import sized
from spmf.models.corner_head import Glance
from spmf.models.corner_pairs import Corners, Pairing
from spmf.models.saccade import Saccades, View
from tests.helpers import last_stage

REFERENCE = dict(overview_sides=(255, 192), corners=12, max_crops=30)


def ruler(width, height):
    """Return an image whose pixels say where they are, so that a view tells what it shows."""
    y, x = torch.meshgrid(torch.arange(height) + 0.5, torch.arange(width) + 0.5, indexing='ij')
    return torch.stack([x, y, torch.ones_like(x)])


class StandIn:
    """Sees whoever is 16 to 255 px tall in a view, as a trained network would.

    Below ``sharp`` pixels it gives attention but no corners.
    """

    def __init__(self, people, sharp=16):
        self.people, self.sharp, self.crops = torch.tensor(people, dtype=torch.float32), sharp, 0

    def __call__(self, views, most, attend):
        self.crops += len(views) * (not attend)
        return [self.glance(view, most, attend) for view in views]

    def glance(self, view, most, attend):
        rows, columns = (view[2].amax(axis).gt(0.99).nonzero()[2:-2, 0] for axis in (1, 0))
        first, last = (torch.stack([columns[k], rows[k]]) for k in (0, -1))
        start, end = view[:2, first[1], first[0]], view[:2, last[1], last[0]]
        boxes = (
            (self.people.view(-1, 2) - start) * (last - first) / (end - start) + first + 0.5
        ).view(-1, 4)
        size, height = torch.tensor([view.shape[2], view.shape[1]]), boxes[:, 3] - boxes[:, 1]
        clipped = boxes.clamp(min=0).minimum(size.repeat(2))
        visible = (clipped[:, 2:] - clipped[:, :2]).prod(1) > (boxes[:, 2:] - boxes[:, :2]).prod(
            1
        ) / 2
        seen = visible & (height >= 16) & (height <= 255)
        who = (seen & (height >= self.sharp)).nonzero()[:most, 0]
        corners = [
            Corners(clipped[who, k : k + 2], torch.full((len(who),), 0.9), who.float())
            for k in (0, 2)
        ]
        maps = [torch.zeros(-(-view.shape[1] // s), -(-view.shape[2] // s)) for s in (4, 8, 16)]
        for box, tall in zip(clipped[seen], height[seen], strict=True):
            level = int(tall > 32) + int(tall > 96)
            x, y = ((box[:2] + box[2:]) / 2 / (4 << level)).long()
            maps[level][y, x] = 0.9
        return Glance(tuple(corners), maps if attend else [])


def search(people, size=(2048, 1024), sharp=16, **settings):
    """Return the share of the people who are found, and how many confident boxes are nobody."""
    boxes, scores = Saccades(**settings)(StandIn(people, sharp), ruler(*size))
    iou = overlaps(sized(boxes[scores > 0.5].numpy()), sized(np.array(people, float)))[0]
    return (iou.max(0, initial=0) > 0.8).mean(), (iou.max(1) < 0.8).sum()


CROWD = [[x, y, x + 20, y + 50] for y in (0, 400, 460, 700, 974) for x in range(0, 2029, 26)]


@pytest.mark.parametrize('config', ['spmf', 'spmf_lite', 'cornernet_saccade'])
def test_the_default_finds_50_px_people_in_a_crowded_frame(config):
    settings = last_stage(f'spmf/{config}.py').model.detector.get('test_cfg', {})
    assert search(CROWD, **settings) == (1, 0)


def test_the_reference_settings_cannot():
    assert search(CROWD, **REFERENCE)[0] == 0


def test_close_looks_alone_find_a_whole_row():
    assert search(CROWD, sharp=40) == (1, 0)
    assert search(CROWD, sharp=40, mode='whole')[0] == 0


@pytest.mark.parametrize('mode', ['saccade', 'whole'])
def test_people_of_all_sizes_are_found_once_in_an_image_of_several_views(mode):
    people = [
        [10, 10, 50, 110],
        [2950, 300, 3150, 800],
        [4100, 0, 4600, 1200],
        [5960, 1100, 6000, 1200],
    ]
    assert search(people, (6000, 1200), mode=mode) == (1, 0)


def test_an_empty_street_costs_no_close_look():
    network = StandIn(np.zeros((0, 4)))
    assert not len(Saccades()(network, ruler(640, 480))[0]) and not network.crops


@pytest.mark.parametrize('seed', range(5))
def test_a_views_points_map_back_to_the_image(seed):
    rng = np.random.default_rng(seed)
    view = View(rng.uniform(0.3, 2), *rng.integers(-20, 20, 2).tolist(), 64, 64)
    pixels, factor, shift = view.pixels(ruler(400, 300))
    torch.testing.assert_close(
        pixels[:2, 40, 30], torch.tensor([30.5, 40.5]) * factor + shift, atol=0.1, rtol=0
    )


def test_corners_pair_by_embedding_and_geometry():
    def corners(points, embeddings):
        return Corners(
            torch.tensor(points).float(), torch.ones(len(points)), torch.tensor(embeddings)
        )

    first = corners([[0, 0], [30, 0], [90, 90]], [0.0, 0.25, 0.0])
    second = corners([[50, 60], [20, 60], [70, 60]], [0.2, 0.05, 2.0])
    assert sorted(Pairing()(first, second)[0].tolist()) == [[0, 0, 20, 60], [30, 0, 50, 60]]
    assert len(Pairing(exclusive=False)(first, second)[0]) == 3


@pytest.mark.parametrize('seed', range(5))
def test_soft_nms_is_the_textbook_loop(seed):
    rng = np.random.default_rng(seed)
    boxes, scores = rng.uniform([0, 0, 10, 10], [80, 80, 40, 40], (60, 4)), rng.random(60)
    iou, left, expected = overlaps(boxes, boxes)[0], scores.copy(), []
    while left.max() >= 0.05:
        best = left.argmax()
        expected.append((best, left[best]))
        left *= np.exp(-(iou[best] ** 2) / 0.7)
        left[best] = 0
    boxes[:, 2:] += boxes[:, :2]
    kept, final = soft_nms(torch.from_numpy(boxes), torch.from_numpy(scores), 0.7, 0.05)
    np.testing.assert_allclose(np.column_stack([kept, final]), expected)


def test_what_one_view_alone_saw_loses_rank():
    boxes = torch.tensor([[0.0, 0, 10, 30], [1, 0, 11, 30], [1, 0, 11, 31], [50, 0, 60, 30]])
    merged, scores = merge_votes(boxes, torch.tensor([0.6, 0.4, 0.1, 0.8]), 0.5, votes=2)
    torch.testing.assert_close(merged, torch.tensor([[50, 0, 60, 30], [0.4, 0, 10.4, 30]]))
    torch.testing.assert_close(scores, torch.tensor([0.4, 0.5]))


def test_a_crowd_that_fills_the_cap_on_corners_is_warned_of():
    with pytest.warns(UserWarning, match='people may be dropped'):
        search(CROWD, mode='whole', corners=12)
