import contextlib
import io
import json
import subprocess
import sys

import numpy as np
import pytest

from spmf.evaluation.matching import ABSORBED, FALSE, TRUE, match
from spmf.evaluation.miss_rate import Comparison, log_average
from spmf.io.results import Found
from spmf.io.truth import ImageTruth


def truth(boxes, ignored=None, visibility=np.nan, number=1):
    boxes = np.array(boxes, float).reshape(-1, 4)
    ignored = np.zeros(len(boxes), bool) if ignored is None else np.array(ignored, bool)
    return ImageTruth(number, f'{number}.jpg', boxes, ignored, np.full(len(boxes), visibility))


def found(*boxes):
    return Found(np.array(boxes, float).reshape(-1, 4), 1 - np.arange(len(boxes)) / 1e4)


def at(x, height=100):
    return [x, 0, 40, height]


@pytest.mark.parametrize('labels', ['anno_val.mat', 'val_gt.json'])
def test_score_gives_the_official_evaluators_figures(labels, shared, darkped, tmp_path):
    folder, plot = shared / 'scoring' / 'citypersons', tmp_path / 'curve.png'
    status, out, _ = darkped(
        'score', folder / labels, folder / 'detections.json', '--plot', plot, '--json'
    )
    expected = json.loads((folder / 'expected.json').read_text())
    figures = {
        f'MR/{iou}/{name}': value for iou, row in expected.items() for name, value in row.items()
    }
    assert status == 0 and len(figures) == 14 and plot.stat().st_size
    assert {key: json.loads(out)[key] for key in figures} == figures
    assert json.loads(out)['people/Reasonable'] == 1579


def test_a_curve_that_starts_past_a_rate_has_found_nobody_there():
    # The official script gives 54 for this.
    assert (
        Comparison([(truth([at(0), at(100)]), found(at(300), at(400), at(0)))]).miss_rate() == 100
    )


def test_the_log_average_is_the_geometric_mean_at_nine_rates():
    rates, misses = np.array([0, 0.05, 0.1, 2]), np.array([0.8, 0.5, 0.2, 0.01])
    assert log_average(rates, misses) == pytest.approx(100 * (0.8**3 * 0.5 * 0.2**5) ** (1 / 9))


def test_duplicates_are_false_and_an_ignore_region_absorbs_any_number():
    boxes = np.array([at(0), [200, 0, 500, 500]], float)
    detections = found(at(0), at(2), at(300), at(400), at(170))
    outcome = match(
        detections.boxes, boxes, np.array([[True, False]]), np.ones((1, 5), bool), np.array([0.5])
    )
    assert outcome[0, 0].tolist() == [TRUE, FALSE, ABSORBED, ABSORBED, FALSE]


def test_subsets_include_both_limits_and_drop_short_detections():
    people = truth([at(0, 50), at(100, 75), at(200, 49)], visibility=0.65)
    comparison = Comparison([(people, found(at(500, 39), at(0, 50)))])
    assert comparison.people == {
        'Reasonable': 2,
        'Reasonable_small': 2,
        'Heavy_0.2-0.65': 2,
        'All': 3,
        'Bare': 0,
        'Partial': 2,
        'Heavy_0-0.65': 2,
    }
    assert comparison.miss_rate() == pytest.approx(50)
    assert comparison.miss_rate('All') == pytest.approx(100 * (2 / 3) ** (1 / 9))


def test_no_cap_drops_anyone_from_a_crowd():
    crowd = [at(50 * k) for k in range(1200)]
    assert Comparison([(truth(crowd), found(*crowd))]).miss_rate() == 0


@pytest.mark.parametrize('seed', range(3))
def test_ap_is_pycocotools(seed):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    rng, pairs, annotations, results = np.random.default_rng(seed), [], [], []
    for number in range(1, 21):
        boxes = rng.uniform([0, 0, 20, 40], [200, 100, 60, 120], (rng.integers(6), 4))
        crowd = rng.random(len(boxes)) < 0.2
        guesses = np.repeat(boxes, 2, 0) + rng.normal(0, 4, (2 * len(boxes), 4))
        scores = rng.random(len(guesses))
        pairs.append((truth(boxes, crowd, number=number), Found(guesses, scores)))
        shared = {'image_id': number, 'category_id': 1}
        annotations += [
            {**shared, 'bbox': list(b), 'area': 1, 'iscrowd': int(c)}
            for b, c in zip(boxes, crowd, strict=True)
        ]
        results += [
            {**shared, 'bbox': list(b), 'score': s} for b, s in zip(guesses, scores, strict=True)
        ]
    with contextlib.redirect_stdout(io.StringIO()):
        coco = COCO()
        coco.dataset = {
            'info': {},
            'images': [{'id': k} for k in range(1, 21)],
            'categories': [{'id': 1}],
            'annotations': [{'id': k, **a} for k, a in enumerate(annotations, 1)],
        }
        coco.createIndex()
        oracle = COCOeval(coco, coco.loadRes(results), 'bbox')
        oracle.evaluate()
        oracle.accumulate()
    expected = 100 * oracle.eval['precision'][:, :, 0, 0, -1].mean(1)
    np.testing.assert_allclose(Comparison(pairs).average_precision(), expected, atol=1e-6)


def test_the_interval_holds_the_figure_and_narrows_with_more_images():
    def comparison(count):
        return Comparison(
            [(truth([at(0)], number=k), found(*[at(0)] * (k % 2))) for k in range(count)]
        )

    (low, high), (lower, higher) = comparison(400).interval(), comparison(20).interval()
    assert lower < low < 50 < high < higher


def test_quoted_ids_and_an_ascii_console(tmp_path):
    box = {'image_id': 3, 'category_id': 1, 'bbox': at(0)}
    (tmp_path / 'a.json').write_text(
        json.dumps({'images': [{'id': 3, 'file_name': 'a'}], 'annotations': [box]})
    )
    (tmp_path / 'b.json').write_text(
        json.dumps([{**box, 'image_id': '3', 'category_id': '1', 'score': 1}])
    )
    command = [sys.executable, '-m', 'darkped', 'score', 'a.json', 'b.json']
    out = subprocess.check_output(
        command, cwd=tmp_path, env={'PYTHONIOENCODING': 'ascii'}, text=True
    )
    assert 'IoU 0.5: 0.0 to 0.0' in out
