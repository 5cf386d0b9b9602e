import numpy as np
import pytest

from darkped_core.errors import DarkpedError
from darkped_core.ops.boxes import iou_3d
from subtda.evaluation.ap import Comparison
from subtda.io.labels import Labels
from tests.helpers import person


def frame(truth, found, scores):
    return Labels.of_people(np.reshape(truth, (-1, 7))), Labels.of_people(
        np.reshape(found, (-1, 7)), np.array(scores, float)
    )


def ap(*frames, extent=None):
    return Comparison.of(frames, extent).average_precision()


def test_a_perfect_detector_scores_100_on_a_small_crowd():
    crowd = [person(5, 0.45 * k) for k in range(3)]
    assert set(ap(frame(crowd, crowd, [0.1, 0.9, 0.5])).values()) == {100}


def test_hit_miss_hit_of_four_people():
    # Precision is 1 up to recall 1/4, then 2/3 up to recall 1/2.
    truth = [person(2 * k, 0) for k in range(4)]
    result = ap(frame(truth, [truth[0], person(0, 9), truth[1]], [0.9, 0.8, 0.7]))
    assert result['3D@0.5'] == pytest.approx(100 * (10 + 10 * 2 / 3) / 40)


@pytest.mark.parametrize(
    ('found', 'expected'),
    [
        (person(0.3, 0), [0, 0, 100, 100, 100]),  # IoU 1/3
        (person(0.5, 0), [0, 0, 0, 0, 100]),
        (person(0.51, 0), [0, 0, 0, 0, 0]),
        (person(0, 0, z=0.3), [0, 100, 0, 100, 100]),
    ],
)
def test_each_criterion(found, expected):
    result = ap(frame([person(0, 0)], [found], [1]))
    assert result == dict(
        zip(['3D@0.5', 'BEV@0.5', '3D@0.25', 'BEV@0.25', 'centre@0.5m'], expected, strict=True)
    )


def test_duplicates_and_boxes_in_empty_scans_are_false():
    a, b = person(1, 0), person(5, 0)
    frames = frame([a, b], [a, a, b], [0.9, 0.8, 0.6]), frame([], [a], [0.7])
    assert ap(*frames)['3D@0.5'] == pytest.approx(100 * (1 + 2 / 4) / 2)
    found, false_alarms = Comparison.of(frames).at_threshold(0.7)
    assert (found.tolist(), false_alarms) == ([True, False], 1)


def test_the_order_of_equal_scores_does_not_matter():
    hit, miss = frame([person(1, 0)], [person(1, 0)], [0.5]), frame([], [person(1, 0)], [0.5])
    assert ap(hit, miss)['3D@0.5'] == ap(miss, hit)['3D@0.5'] == 50


def test_the_range_cuts_both_sides():
    both = frame([person(1, 0), person(-1, 0)], [person(1, 0), person(-5, 0)], [0.1, 0.9])
    assert ap(both, extent=(0, -9, 9, 9))['3D@0.5'] == 100
    with pytest.raises(DarkpedError, match='no pedestrian in range'):
        ap(both, extent=(20, 20, 30, 30))
    assert ap(frame([person(1, 0)], [], []))['3D@0.5'] == 0


@pytest.mark.parametrize(('count', 'expected'), [(10, 22.5), (41, 100)])
def test_kittis_sampling_needs_over_forty_people(count, expected):
    boxes, camera = (
        np.array([person(2 * k, 0) for k in range(count)]),
        np.tile([50.0, 0, 0], (count, 1)),
    )
    labels = Labels(boxes, np.full(count, 'pedestrian'), np.linspace(0.1, 0.9, count), camera)
    assert ap((labels, labels))['3D@0.5/easy'] == pytest.approx(expected)


@pytest.mark.parametrize('seed', range(5))
def test_ap_agrees_with_a_plain_version(seed):
    rng, frames, rows, people = np.random.default_rng(seed), [], [], 0
    for _ in range(8):
        truth, found = (
            np.reshape([person(*rng.uniform(0, 1.5, 2)) for _ in range(rng.integers(7))], (-1, 7))
            for _ in range(2)
        )
        scores, free = rng.random(len(found)), list(truth)
        frames.append(frame(truth, found, scores))
        people += len(truth)
        for k in np.argsort(-scores):
            overlaps = [iou_3d(found[k], box) for box in free]
            rows.append((scores[k], max(overlaps, default=0) > 0.25))
            if rows[-1][1]:
                free.pop(np.argmax(overlaps))
    hits = np.cumsum([hit for _, hit in sorted(rows, reverse=True)])
    precision = hits / np.arange(1, len(hits) + 1)
    expected = np.mean([precision[hits * 40 >= k * people].max(initial=0) for k in range(1, 41)])
    assert ap(*frames)['3D@0.25'] == pytest.approx(100 * expected)
