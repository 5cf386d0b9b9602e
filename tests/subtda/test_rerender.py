import numpy as np
import pytest
from scipy.spatial.distance import pdist

from darkped_core.engine.sampler import SeededSampler
from darkped_core.ops.boxes import bev_iou
from subtda.annotations import State
from subtda.datasets.edgar import EdgarDataset
from subtda.geometry import FLOOR_Z, bottom_centres, points_of, rotation
from subtda.simulation.bodies import make_person
from subtda.simulation.raycast import cast_things
from subtda.simulation.sensors import PATTERNS, angles
from subtda.site.floor import Floor
from subtda.transforms.rerender import render
from subtda.transforms.scene import read_scene

RNG = np.random.default_rng


def open_field(floor, pattern):
    """Return the rays in the upright frame, and the levelled scan of a bare floor."""
    rays = floor.upright(pattern.rays(RNG(0)))
    down = rays[rays[:, 2] < -0.01]
    return rays, floor.flatten(down * (-floor.height / down[:, 2:]))


@pytest.mark.parametrize('pitch', [0, 0.1])
def test_a_body_is_seen_as_the_sensor_would_see_it(pitch):
    floor, pattern = Floor(rotation(pitch=pitch), 0.8), PATTERNS['vlp16']
    rays, field = open_field(floor, pattern)
    body = make_person(RNG(1), 'stand').moved(np.eye(3), (6, 0, -0.8))
    expected = (cast_things(rays, np.full(len(rays), np.inf), [body], RNG(0))[1] == 0).sum()

    points = render(field, floor, [body], pattern, 0.01, RNG(3))
    on_body = points[
        (np.hypot(points[:, 0] - 6, points[:, 1]) < 0.8) & (points[:, 2] > FLOOR_Z + 0.02)
    ]
    assert len(on_body) == pytest.approx(expected, rel=0.15)
    assert on_body[:, 2].max() > FLOOR_Z + 1.3  # against the sky, where no ray had a return
    elevation = angles(floor.to_sensor(floor.unlevel(on_body)))[1]
    assert abs(elevation[:, None] - pattern.elevations).min(1).max() < 0.01

    def behind(cloud):
        return ((cloud[:, 0] > 7) & (abs(cloud[:, 1] / cloud[:, 0]) < 0.03)).sum()

    assert behind(points) < 0.6 * behind(field)
    assert render(field, floor, [body], None, 0.01, RNG(3))[:, 2].max() < FLOOR_Z + 0.8


def rerendered(**options):
    step = dict(type='RerenderTransform', library_size=60, max_points=10**6, **options)
    dataset = EdgarDataset('data/edgar', 'train', labelled=False, leveller={}, pipeline=[step])
    return [
        (dataset.levelled(t)[0], *read_scene(dataset[t])) for t in SeededSampler(dataset, seed=0)
    ]


def test_people_stand_on_free_floor_and_mostly_in_view(data):
    blocked, seen = [], []
    for before, after, labels in rerendered(companions=0):
        assert (labels.states == State.TRANSFERRED).all()
        assert (bev_iou(labels.boxes[:, None], labels.boxes[None]) > 0.15).sum() == len(labels)
        assert abs(bottom_centres(labels.boxes)[:, 2] - FLOOR_Z).max() < 0.35
        blocked += map(
            len,
            points_of(
                before[before[:, 2] > FLOOR_Z + 0.25], labels.boxes * (1, 1, 1, 0.7, 0.7, 1, 1)
            ),
        )
        seen += map(len, points_of(after, labels.boxes))
    assert len(seen) > 35
    assert np.mean(np.array(blocked) <= 3) > 0.9 and np.mean(np.array(seen) >= 5) > 0.6


def test_look_alikes_change_the_scan_and_get_no_label(data):
    for before, after, labels in rerendered(people=0):
        assert len(labels) == 0
        assert not np.array_equal(before[:100], after[:100])


def test_companions_stand_within_touching_distance(data):
    def close(companions):
        boxes = [labels.boxes[:, :2] for *_, labels in rerendered(companions=companions)]
        gaps = np.concatenate([pdist(centres) for centres in boxes])
        assert gaps.min() > 0.3
        return (gaps < 0.6).sum()

    assert close(1) >= close(0) + 5
