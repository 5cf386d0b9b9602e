import subprocess
import sys

import numpy as np
import pytest
import torch

from darkped_core.errors import DarkpedError
from darkped_core.model_file import ModelFile
from darkped_core.ops.boxes import iou_3d
from subtda import PedestrianDetector
from subtda.annotations import State
from subtda.detector import BUILTIN
from subtda.evaluation.ap import Comparison
from subtda.geometry import FLOOR_Z, PAPER_EXTENT, move_boxes, rotation
from subtda.io.labels import Labels
from subtda.io.scan_set import ScanSet
from subtda.models.batch import BatchLabels
from subtda.models.columns import describe_columns, half_turn
from subtda.models.votes import assign, count_votes, decode, encode
from subtda.simulation.bodies import make_person
from subtda.simulation.sensors import PATTERNS
from subtda.site.floor import Floor
from subtda.site.own_body import find_own_body
from subtda.transforms.rerender import render
from tests.helpers import person, random_boxes

RNG = np.random.default_rng


@pytest.fixture(scope='module')
def detect():
    return PedestrianDetector()


def field_with(spots, pose='walk'):
    floor, pattern, rng = Floor.flat(1.2), PATTERNS['os1_128'], RNG(0)
    rays = pattern.rays(rng)
    rays = rays[rays[:, 2] < -0.02]
    bodies = [make_person(rng, pose).moved(rotation(yaw=x), (x, y, -1.2)) for x, y in spots]
    points = render(floor.flatten(rays * (-1.2 / rays[:, 2:])), floor, bodies, pattern, 0.02, rng)
    return floor.unlevel(points), np.array([body.box for body in bodies])


def recall(found, truth):
    return (iou_3d(truth[:, None], found[None]).max(1, initial=0) > 0.25).mean()


def test_the_builtin_model_is_small():
    assert BUILTIN.stat().st_size <= 2_000_000


def test_people_are_found_all_round_out_to_35_m_in_the_frame_of_the_input(detect):
    points, truth = field_with([(2, 1), (-9, 3), (1, -20), (-24, -24)])
    turn = rotation(0.1, -0.25, 0.5)
    boxes, scores = detect(points @ turn.T)
    assert len(boxes) == 4 and recall(boxes, move_boxes(truth, turn)) == 1
    assert (np.diff(scores) <= 0).all()


def test_sizes_follow_the_pose(detect):
    lying, standing = (detect(field_with([(4, 1)], pose)[0]).boxes[0] for pose in ('lie', 'stand'))
    assert lying[5] < 0.7 and max(lying[3:5]) > 1.2
    assert standing[5] > 1.4 and max(standing[3:5]) < 0.9


def test_no_cap_drops_anyone_from_a_crowd(detect):
    turns = np.arange(150) * 2 * np.pi / 150
    points, truth = field_with(
        np.column_stack([np.cos(turns), np.sin(turns)]) * (18 + 2 * (np.arange(150) % 2))[:, None]
    )
    assert recall(detect(points).boxes, truth) > 0.9


@pytest.mark.parametrize(
    'points', [np.zeros((0, 3)), np.ones((1, 4)), np.full((50, 3), np.nan), np.zeros((8, 9, 3))]
)
def test_a_scan_with_nothing_in_it_has_no_boxes(points, detect):
    boxes, scores = detect(points)
    assert (boxes.shape, scores.shape) == ((0, 7), (0,))


def test_scans_that_are_not_metres_around_the_sensor_are_refused(detect):
    points, _ = field_with([(3, 0)])
    for wrong, cause in (
        (points * 1000, 'millimetres'),
        (points + 5e5, 'map coordinates'),
        (points.T, 'shape'),
    ):
        with pytest.raises(DarkpedError, match=cause):
            detect(wrong)


def test_a_scans_boxes_depend_on_neither_its_batch_nor_its_order(detect, fp32):
    a, b = (
        torch.from_numpy(Floor.flat(1.2).level(field_with([spot])[0])).to(detect.device)
        for spot in ((3, 0), (3.2, 0))
    )
    alone = detect.model.detect([a])[0]
    torch.testing.assert_close(
        detect.model.detect([b, a[:0], a.flip(0)])[2], alone, atol=1e-3, rtol=0
    )


def test_detecting_does_not_import_mmdet():
    program = 'import sys, subtda; subtda.PedestrianDetector()([[1, 1, 1]]); print(*sys.modules)'
    assert b'mmdet' not in subprocess.check_output([sys.executable, '-c', program]).split()


@pytest.mark.parametrize('site', ['indoor', 'yard'])
def test_builtin_finds_real_people(site, detect, shared):
    scans = ScanSet(shared / 'lidar' / site, 'train')
    frames = [
        (scans.labels(name), Labels.of_people(*detect(scans.points(name)))) for name in scans.files
    ]
    assert Comparison.of(frames, PAPER_EXTENT).average_precision()['3D@0.25'] > 85


def test_votes_decode_to_their_boxes_up_to_a_half_turn():
    boxes, positions = torch.tensor(random_boxes(RNG(0), 50)), torch.randn(50, 2).double()
    torch.testing.assert_close(
        iou_3d(decode(encode(boxes, positions), positions), boxes), torch.ones(50).double()
    )


def test_votes_merge_by_person_and_by_scan():
    boxes, positions = (
        torch.tensor([person(5, 0), person(5.1, 0), person(5, 0.6), person(5, 0)]),
        torch.randn(4, 2),
    )
    found, scores, points, scan = count_votes(
        encode(boxes, positions),
        torch.tensor([0.8, 0.4, 0.7, 0.3]),
        positions,
        torch.ones(4),
        torch.tensor([0, 0, 0, 1]),
    )
    assert points.tolist() == [2, 1, 1]
    # The first two weigh 0.64 and 0.16.
    torch.testing.assert_close(found[:, :2], torch.tensor([[5.02, 0], [5, 0.6], [5, 0]]))
    assert (scores.tolist(), scan.tolist()) == (pytest.approx([0.72, 0.7, 0.3]), [0, 0, 1])


def test_columns_are_assigned_to_the_label_that_they_stand_in():
    xs = [
        5.1,
        5.5,
        6.1,
        8.1,
        11.1,
    ]  # in a label, beside it, clear, in an ignored box, in a faint one
    cloud = [[x, 0.1, FLOOR_Z + 0.3 * k] for x in xs for k in range(3 if x > 11 else 7)] + [
        [20, 0, FLOOR_Z + 2.3]
    ]
    columns = describe_columns([torch.tensor(cloud)], 36, 3)
    boxes = torch.tensor([person(5, 0), person(8, 0), person(11, 0)])
    labels = BatchLabels(
        boxes,
        torch.zeros(3).long(),
        torch.ones(3),
        torch.tensor([State.LABEL, State.IGNORED, State.LABEL]),
    )
    matched, positive, cared = assign(columns, labels, min_points=5)
    assert positive.tolist() == [True, False, False, False, False]
    assert columns.positions[:, 0].tolist() == pytest.approx(xs)
    assert (matched.tolist(), cared.tolist()) == (
        [0, 0, -1, -1, -1],
        [True, False, True, False, False],
    )


def test_a_half_turn_of_the_columns_is_that_of_the_points():
    clouds = [
        torch.tensor(RNG(k).uniform((-3, -3, -1.7), (3, 3, 0.8), (500, 3)), dtype=torch.float32)
        for k in (1, 2)
    ]
    grid, features, rows = half_turn(columns := describe_columns(clouds, 36, 3))
    turned = describe_columns([cloud * torch.tensor([-1, -1, 1]) for cloud in clouds], 36, 3)
    assert torch.equal(grid.neighbours, turned.grid.neighbours)
    torch.testing.assert_close(features, turned.features)
    torch.testing.assert_close(turned.positions[rows], -columns.positions)


def test_a_stray_vote_between_two_people_does_not_swallow_them():
    boxes = torch.tensor([person(5, y) for y in (0, 0, 0.5, 0.5, 0.25)])
    positions, scores = torch.zeros(5, 2), torch.tensor([0.8, 0.8, 0.7, 0.7, 0.9])
    found, *_ = count_votes(
        encode(boxes, positions), scores, positions, torch.ones(5), torch.zeros(5).long()
    )
    assert found[:, 1].tolist() == pytest.approx([0.1, 0.5], abs=0.01)


def test_what_rides_with_the_sensor_is_not_reported(detect, tmp_path):
    points, _ = field_with([(-1.1, 0), (6, 0)], 'stand')
    file = ModelFile.read(BUILTIN)
    file.inference['own_body'] = find_own_body([points] * 10, [Floor.flat(1.2)] * 10, moving=True)
    file.save(tmp_path / 'model.pth')
    assert len(detect(points).boxes) == 2
    assert PedestrianDetector(tmp_path)(points).boxes[:, 0] == pytest.approx([6], abs=0.2)
