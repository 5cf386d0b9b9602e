"""The paper's Equations 1 to 4 and section 3.2, worked by hand."""

import math

import numpy as np
import pytest
import torch
from mmengine.registry import MODELS, init_default_scope

from darkped_core.errors import DarkpedError
from subtda.annotations import Annotations, State
from subtda.datasets.instance_bank import InstanceBank
from subtda.models.batch import BatchLabels
from subtda.models.losses import confidence_weights
from subtda.self_training.labeller import ThresholdLabeller
from subtda.transforms.instances import InstanceTransferTransform, transfer_instances
from subtda.transforms.scene import read_scene, write_scene
from tests.helpers import person, write_set

LABEL, TRANSFERRED, UNCERTAIN, IGNORED = State


def scored(*scores):
    return Annotations.of([person(k, 0) for k in range(len(scores))], scores)


@pytest.mark.parametrize(
    ('fate', 'state'), [('replace', UNCERTAIN), ('keep', LABEL), ('ignore', IGNORED)]
)
def test_equation_1_includes_each_threshold(fate, state):
    (labels,) = ThresholdLabeller(0.4, 0.2, fate).label(
        [scored(0.9, 0.4, 0.3999, 0.2, 0.1999)], None
    )
    assert labels.boxes[:, 0].tolist() == [0, 1, 2, 3]
    assert labels.states.tolist() == [LABEL, LABEL, state, state]


def test_a_budget_raises_the_thresholds_only_when_it_is_exceeded():
    labeller = ThresholdLabeller(0.4, 0.2, budget=(1, 0.5))
    first, second = labeller.label([scored(0.9, 0.8, 0.5), scored(0.7, 0.3)], None)
    assert (first.states.tolist(), second.states.tolist()) == ([LABEL, LABEL], [UNCERTAIN])
    first, second = labeller.label([scored(0.9, 0.1), scored(0.3)], None)
    assert (first.states.tolist(), second.states.tolist()) == ([LABEL], [UNCERTAIN])


def test_a_box_that_is_always_at_one_spot_is_dropped():
    found = [Annotations.of([person(3, 0.001 * k), person(k, 5)], [0.9, 0.5]) for k in range(20)]
    labels = ThresholdLabeller(fixture_share=0.5).label([*found, Annotations.of()], None)
    assert [boxes.scores.tolist() for boxes in labels] == [[0.5]] * 20 + [[]]
    assert len(ThresholdLabeller(fixture_share=0.5).label([Annotations.of()], None)[0]) == 0


def test_equation_2_wants_more_points_than_delta():
    bank = InstanceBank(np.zeros((3, 7)), [np.zeros((count, 3)) for count in (99, 100, 101)])
    assert list(map(len, bank.with_more_than(100).points)) == [101]


def test_transfer_aligns_bottom_centres_and_clears_residual_points():
    labels = Annotations.of(
        [[9, 9, 0, 1, 1, 2, 0], [5, 1, -1, 2, 0.4, 1, 0]], [0.8, 0.3], [LABEL, UNCERTAIN]
    )
    points = np.float32(
        [
            [9, 9, 0],  # in the kept box
            [5.9, 1, -1],  # in the uncertain box only
            [5, 1.45, 0.2],  # in the transferred box only: a residual point
            [5.45, 1, 0.2],  # would be in the transferred box, if that were turned like the old
            [0, 0, 0],
        ]
    )
    instance = np.float32([[20, -4, -0.75, 1, 0.5, 2, math.pi / 2]])  # it stands at z = -1.75
    points, labels = transfer_instances(points, labels, instance, [np.float32([[20.1, -4.3, 0]])])

    np.testing.assert_allclose(labels.boxes[1], [5, 1, -0.5, 1, 0.5, 2, math.pi / 2], atol=1e-6)
    np.testing.assert_allclose(labels.scores, [0.8, 0.3])
    assert labels.states.tolist() == [LABEL, TRANSFERRED]
    np.testing.assert_allclose(
        points, [[5.1, 0.7, 0.25], [9, 9, 0], [5.45, 1, 0.2], [0, 0, 0]], atol=1e-5
    )


def test_one_transferred_instance_does_not_erase_another():
    labels = Annotations.of([person(0, 0), person(0.1, 0)], 0.3, UNCERTAIN)
    points, _ = transfer_instances(
        np.zeros((0, 3), 'f4'),
        labels,
        np.float32([person(9, 9)] * 2),
        [np.float32([[9, 9, -1]])] * 2,
    )
    assert len(points) == 2


def test_the_transform_takes_its_instances_from_the_source(tmp_path):
    cloud = [[4, 0, 0.1 * k - 0.5] for k in range(5)] + [[8, 0, 0]] * 2
    text = '4 0 0 1 1 2 0 Pedestrian\n8 0 0 1 1 1 0 Pedestrian\n'
    source = dict(data_root=str(write_set(tmp_path, {'a': cloud}, {'a': text})), sensor_height=1)
    sample = write_scene({}, np.ones((1, 4), 'f4'), Annotations.of([person(7, 7)], 0.3, UNCERTAIN))
    points, labels = read_scene(InstanceTransferTransform(source, min_points=4)(sample))
    assert points.shape == (6, 4)
    np.testing.assert_allclose(labels.boxes, [[7, 7, -0.73, 1, 1, 2, 0]], atol=1e-6)
    with pytest.raises(DarkpedError, match='the most is 5'):
        InstanceTransferTransform(source, min_points=5)


def test_equation_3_averages_over_transferred_labels_too():
    # With α = 1/2 the powers are 0.9, 0.7 and 0.5, and their mean is 0.7.
    scores, states = (
        torch.tensor([0.81, 0.49, 0.25, 0.01]),
        torch.tensor([LABEL, LABEL, TRANSFERRED, IGNORED]),
    )
    assert confidence_weights(scores, states, 0.5)[:3].tolist() == pytest.approx([9 / 7, 1, 1])
    assert confidence_weights(scores[:2], states[:2], 0.1).tolist() == pytest.approx(
        [1.025126, 0.974874], abs=1e-5
    )
    assert confidence_weights(scores[:0], states[:0], 0.1).shape == (0,)


def test_equation_4_weighs_each_prediction_by_its_label_and_background_by_1():
    init_default_scope('mmdet3d')
    loss = MODELS.build(
        dict(type='ConfidenceWeightedLoss', alpha=1, loss=dict(type='mmdet.L1Loss'))
    )
    labels = BatchLabels(
        None, None, torch.tensor([0.9, 0.3]), torch.tensor([LABEL, LABEL])
    )  # 1.5, 0.5
    errors, matched = (
        torch.tensor([[1.0, 1], [10, 10], [100, 100], [3, 3]]),
        torch.tensor([0, 1, -1, 0]),
    )
    total = loss(errors, 0 * errors, labels=labels, matched=matched, reduction_override='sum')
    assert total == 2 * (1.5 + 5 + 100 + 4.5)
    assert loss(errors, 0 * errors, reduction_override='sum') == 2 * 114
