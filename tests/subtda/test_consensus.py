"""Pseudo labels from a stand-in detector, on recordings whose truth is known."""

import numpy as np
import pytest

from subtda.annotations import Annotations, State
from subtda.datasets.edgar import EdgarDataset
from subtda.self_training.consensus import ConsensusLabeller, agree
from subtda.simulation.bodies import make_person
from subtda.simulation.objects import make_object
from subtda.simulation.raycast import cast_things
from subtda.simulation.sensors import PATTERNS
from subtda.simulation.solids import Builder, Shape
from tests.helpers import person, write_set


def test_a_box_scores_its_mean_over_the_views():
    first = Annotations.of([person(1, 0), person(5, 0)], [0.9, 0.9])
    merged = agree(
        [
            first,
            Annotations.of([person(1.1, 0)], 0.6),
            Annotations.of([person(1, 0.1), person(9, 0)], 0.3),
        ]
    )
    assert merged.scores.tolist() == pytest.approx([0.6, 0.3])


def hall(root, speed, order=range(14)):
    """Record a walker, someone who stands still and a drum; return the set and their boxes."""
    rng, walls, scans, boxes = np.random.default_rng(0), Builder(), {}, []
    for centre, half in [
        ((0, 0, -1.5), (25, 25, 0.5)),
        *(
            ((x, y, 0), (0.2 if x else 12, 0.2 if y else 12, 5))
            for x, y in ((9, 0), (-7, 0), (0, 6), (0, -8))
        ),
    ]:
        walls.add(Shape.BOX, centre, half)
    things = [make_person(rng, 'walk'), make_person(rng, 'stand'), make_object(rng, 'drum')]
    for number, step in enumerate(order):
        sensor = np.array([speed * step, 0, 0])
        spots = [(5, -3 + 0.4 * step, -1), (-2, 3, -1), (0, -4, -1)]
        placed = [
            thing.moved(np.eye(3), spot - sensor) for thing, spot in zip(things, spots, strict=True)
        ]
        rays = PATTERNS['xt32'].rays(rng)
        depth, _ = cast_things(
            rays,
            np.full(len(rays), np.inf),
            [*placed, walls.build('hall').moved(np.eye(3), -sensor)],
            rng,
        )
        scans[str(number)] = rays * (depth + rng.normal(0, 0.01, len(rays)))[:, None]
        boxes.append(np.array([thing.box for thing in placed]))
    dataset = EdgarDataset(str(write_set(root, scans)), labelled=False, leveller={})
    return dataset, [dataset.levelled(k)[1].level_boxes(rows) for k, rows in enumerate(boxes)]


def states(labeller, dataset, boxes, scores):
    """Return each thing's state in each scan, with -1 for background."""
    scores = np.broadcast_to(scores, (len(boxes), 3))
    labels = labeller.label(
        [Annotations.of(*pair) for pair in zip(boxes, scores, strict=True)], dataset
    )
    table = np.full((len(boxes), 3), -1)
    for row, own, found in zip(table, boxes, labels, strict=True):
        row[np.linalg.norm(found.boxes[:, None, :2] - own[:, :2], axis=2).argmin(1)] = found.states
    return table


@pytest.mark.parametrize('speed', [0, 0.2])
def test_only_what_moves_becomes_a_label(speed, tmp_path):
    recording, labeller = hall(tmp_path, speed), ConsensusLabeller()
    assert (states(labeller, *recording, [0.6, 0.8, 0.3]) == [State.LABEL, State.IGNORED, -1]).all()
    # Furniture is no label at any score, and what moves is never background.
    assert (states(labeller, *recording, [0.05, 0.8, 0.99]) == State.IGNORED).all()
    assert (
        states(ConsensusLabeller(over_time=False), *recording, [0.6, 0.8, 0.99])[:, 2]
        == State.LABEL
    ).all()


def test_one_scans_score_is_checked_against_the_others(tmp_path):
    scores = np.tile([0.8, 0.8, 0.2], (14, 1))
    scores[6] = 0.42, 0.1, 0.9
    assert (
        states(ConsensusLabeller(), *hall(tmp_path, 0), scores) == [State.LABEL, State.IGNORED, -1]
    ).all()


def test_a_shuffled_recording_is_not_smoothed_over_time(tmp_path):
    recording = hall(tmp_path, 0, order=np.arange(14) * 5 % 14)
    assert (
        states(ConsensusLabeller(), *recording, [0.55, 0.8, 0.3])
        == [State.LABEL, State.IGNORED, -1]
    ).all()


def test_what_was_background_at_first_stays_so_unless_it_moves(tmp_path):
    dataset, boxes = hall(tmp_path, 0)
    labeller = ConsensusLabeller()
    first = labeller.label([Annotations.of(rows[1:], [0.8, 0.2]) for rows in boxes], dataset)
    later = labeller.label([Annotations.of(rows, 0.9) for rows in boxes], dataset, first)
    assert all(labels.states.tolist() == [State.LABEL, State.IGNORED] for labels in later)


def test_a_weak_box_on_a_persons_side_is_no_second_person(tmp_path):
    dataset, boxes = hall(tmp_path, 0)
    found = [
        Annotations.of([rows[0], rows[0] + (0, 0.3, 0, 0, 0, 0, 0)], [0.9, 0.6]) for rows in boxes
    ]
    assert [len(labels) for labels in ConsensusLabeller().label(found, dataset)] == [1] * 14
