"""The defining steps of SN, ST3D, ST3D++ and ReDB, worked by hand."""

import math
import re

import numpy as np
import pytest
import torch
from mmengine.optim import OptimWrapper
from scipy.stats import gaussian_kde

from darkped_core.engine.hooks import StepSeedHook
from darkped_core.engine.schedule import AdamOneCycle
from darkped_core.model_file import read_tensors
from subtda.annotations import Annotations, State
from subtda.datasets.edgar import EdgarDataset
from subtda.models.batch import Candidates
from subtda.self_training.diagnostic import precision_and_recall
from subtda.self_training.memory_bank import MergingMemoryBank
from subtda.self_training.pool import ReliablePool, inverse_density
from subtda.transforms.instances import InjectInstances, Injection
from subtda.transforms.objects import CurriculumAugment, NormaliseSizes, ObjectJitter
from subtda.transforms.scene import read_scene, write_scene
from tests.helpers import EAGER, TINY, assert_same, last_stage, person, train, write_set


def scene(points, boxes, states=State.LABEL):
    return write_scene(
        {}, np.array(points, np.float32).reshape(-1, 3), Annotations.of(boxes, states=states)
    )


@pytest.fixture
def source(tmp_path):
    """One scan with a person of 1 × 0.5 × 2 m at (20, 0), and a wall."""
    points = [[20, 0, z / 10 - 1.6] for z in range(10)] + [[5, 0, -1], [30, 0, -1]]
    write_set(tmp_path / 'source', {'a': points}, {'a': '20 0 -0.73 1 0.5 2 0 Pedestrian'})
    return dict(data_root=str(tmp_path / 'source'), sensor_height=1.73)


def test_sn_adds_the_difference_of_the_means_and_stretches_the_points(source):
    box = [4, 0, 0.5, 2, 1, 1, math.pi / 2]  # its length lies along y
    results = NormaliseSizes(source, (2, 0.25, 3))(
        scene([[4.2, 0.5, 0.5], [4, 1.2, 0.5], [9, 9, 0]], [box])
    )
    points, labels = read_scene(results)
    np.testing.assert_allclose(labels.boxes, [[4, 0, 1, 3, 0.75, 2, math.pi / 2]], atol=1e-6)
    np.testing.assert_allclose(points, [[4.15, 0.75, 1], [9, 9, 0]], atol=1e-6)


def test_object_scaling_keeps_the_bottom_and_never_collides():
    boxes = [person(x, 0) for x in (2, 5, 5.62, 9)]
    results = scene([[2.1, 0, -0.73], [9.1, 0, -0.73]], boxes, [0, 0, 0, State.IGNORED])
    points, labels = read_scene(ObjectJitter((1.5, 1.5))(results))
    np.testing.assert_allclose(labels.boxes[0], [2, 0, -1.73 + 1.275, 0.9, 0.9, 2.55, 0], atol=1e-6)
    np.testing.assert_allclose(labels.boxes[1:], boxes[1:], atol=1e-6)
    np.testing.assert_allclose(points, [[2.15, 0, -0.23], [9.1, 0, -0.73]], atol=1e-6)


def test_a_turned_person_takes_their_points_along():
    points, labels = read_scene(
        ObjectJitter((1, 1), turn=1, turn_prob=1)(scene([[2.2, 0, -1]], [person(2, 0)]))
    )
    yaw = labels.boxes[0, 6]
    np.testing.assert_allclose(points, [[2 + 0.2 * np.cos(yaw), 0.2 * np.sin(yaw), -1]], atol=1e-6)
    assert yaw


def test_the_curriculum_widens_cumulatively():
    curriculum = CurriculumAugment()
    assert [curriculum.ranges(epoch)[0] for epoch in (4, 5, 10, 29)] == pytest.approx(
        [0.05, 0.055, 0.0605, 0.05 * 1.1**4]
    )


def test_the_memory_keeps_the_better_box_and_votes_the_unmatched_out():
    bank = MergingMemoryBank()
    bank.update(
        [Annotations.of([person(x, 0) for x in (2, 5, 8)], [0.9, 0.3, 0.7], [0, State.IGNORED, 0])]
    )
    bank.update(
        [
            Annotations.of(
                [person(x, 0) for x in (2.1, 5.1, 11)], [0.3, 0.8, 0.6], [State.IGNORED, 0, 0]
            )
        ]
    )
    (labels,) = bank.labels
    assert labels.boxes[:, 0].tolist() == pytest.approx([2, 5.1, 8, 11]) and not labels.states.any()
    assert bank.misses[0].tolist() == [0, 0, 1, 0]

    copy = MergingMemoryBank()
    copy.load_state_dict(bank.state_dict())
    # The reference neither demotes nor deletes when a scan has no new box.
    copy.update([Annotations.of()])
    assert copy.labels[0].states.tolist() == [0, 0, State.IGNORED, 0]
    copy.update([Annotations.of()])
    assert copy.labels[0].boxes[:, 0].tolist() == pytest.approx([2, 5.1, 11])


def test_without_voting_a_box_stays_and_two_that_meet_in_one_become_one():
    bank = MergingMemoryBank(voting=False)
    bank.update([Annotations.of([person(2, 0), person(2.6, 0)], 0.5)])
    for _ in range(4):
        bank.update([Annotations.of()])
    assert bank.labels[0].states.tolist() == [0, 0]
    bank.update([Annotations.of([person(2.3, 0)], 0.9)])
    assert bank.labels[0].boxes[:, 0].tolist() == pytest.approx([2.3])


def test_each_method_is_the_designs_row():
    st3d, plus, redb = (last_stage(f'subt/second_{name}.py') for name in ('st3d', 'st3dpp', 'redb'))
    assert (
        'source' not in st3d.train_cfg
        and plus.train_cfg.per_domain_norm
        and plus.train_cfg.source.domain == 'source'
    )
    assert (st3d.model.iou_head.class_share, plus.model.iou_head.class_share) == (0, 0.5)
    assert (st3d.train_cfg.memory.voting, plus.train_cfg.memory.voting, redb.train_cfg.memory) == (
        True,
        False,
        None,
    )
    assert redb.train_cfg.max_epochs == 4 * redb.train_cfg.relabel_every == 120
    neither = last_stage('subt/second_neither.py')
    assert (
        neither.train_cfg.labeller.uncertain == 'keep'
        and neither.model.iou_head.loss_iou.alpha == 0
    )
    assert (
        last_stage('subt/second_delta50_small.py').train_dataloader.dataset.pipeline[0].min_points
        == 50
    )


def test_rare_counts_are_drawn_more_often():
    counts = np.array([3, 4, 4, 4, 5, 20])
    expected = 1 / gaussian_kde(counts)(counts)
    np.testing.assert_allclose(inverse_density(counts), expected / expected.sum())
    assert inverse_density(np.array([7, 7])).tolist() == [0.5, 0.5]


class SeesOnlyTheNearPerson:
    data_preprocessor = torch.zeros(0)

    def detect(self, clouds):
        self.shown = clouds[0].numpy()
        return [(torch.tensor([person(5, 0), person(8.4, 0)]), None)]

    def candidates(self, clouds, most):
        return Candidates(torch.tensor([person(5 + k / 10, 0) for k in range(6)]), None, None)


def test_only_labels_that_are_found_again_in_a_source_scan_enter_the_first_pool(source, tmp_path):
    target = EdgarDataset(
        str(
            write_set(
                tmp_path / 'target', {'a': [[5.1, 0, -1], [5.7, 0, -1], [8, 0, -1], [12, 0, -1]]}
            )
        ),
        labelled=False,
        sensor_height=1.73,
    )
    pool, model = (
        ReliablePool(dict(type='EdgarDataset', **source), diverse_share=1),
        SeesOnlyTheNearPerson(),
    )
    labels = [
        Annotations.of([person(5, 0), person(8, 0), person(12, 0)], 0.8, [0, 0, State.IGNORED])
    ]
    pool.refill(model, target, labels, 0, seed=0)
    # The labels' surroundings came along; the source lost its person, and the wall in the way.
    assert sorted(model.shown[:, 0]) == pytest.approx([5.1, 5.7, 8, 30])
    assert pool.overlapped_boxes(model, model.shown, labels[0]).tolist() == [4, 0, 0]
    drawn = pool.draw([0])
    assert (
        drawn.labels.boxes[:, 0].tolist() == [5]
        and drawn.from_source == 9
        and len(drawn.clouds[0]) == 1
    )

    pool.refill(model, target, labels, 1, seed=0)
    assert (len(pool.draw([0]).labels), pool.quota) == (2, 7)


def test_injection_pastes_pool_and_source_objects_where_they_are_free(source):
    pooled = Annotations.of([person(2.2, 0), person(6, 0)], 0.7)
    results = scene([[6, 0, -1]], [person(2, 0)])
    results['injection'] = Injection(
        pooled, [np.full((1, 3), 2, 'f4'), np.full((1, 3), 6, 'f4')], 1
    )
    points, labels = read_scene(InjectInstances(source)(results))
    assert labels.boxes[:, 0].tolist() == [2, 6, 20] and len(points) == 11


def test_each_round_restarts_the_schedule():
    optimiser = OptimWrapper(torch.optim.AdamW([torch.zeros(1, requires_grad=True)]))
    schedule, rates = AdamOneCycle(optimiser, cycles=3, eta_max=1, end=30, by_epoch=False), []
    for _ in range(30):
        rates.append(optimiser.get_lr()['lr'][0])
        optimiser.step()
        schedule.step()
    assert rates[:10] == rates[10:20] == rates[20:] and max(rates) == 1


@pytest.mark.parametrize('name', ['pointpillars_redb', 'second_st3dpp'])
def test_a_run_killed_within_a_round_resumes_to_the_same_weights(name, data, tmp_path, monkeypatch):
    options = {
        **TINY,
        **EAGER,
        'stages.self_train.train_cfg.max_epochs': 4,
        'stages.self_train.train_cfg.relabel_every': 2,
    }
    if 'redb' in name:
        options['stages.self_train.train_cfg.pool.examine_iou'] = 0
    else:
        options['model.iou_head.test_cfg.score_thr'] = 0
    config, seed = f'subt/{name}_small.py', StepSeedHook.before_train_iter
    unbroken = train(config, tmp_path / 'a', options)
    state = read_tensors(tmp_path / 'a' / 'self_train' / 'epoch_4.pth')['self_training']
    assert len(state.get('pool', state['memory_bank'])['boxes'])

    def die(hook, runner, **_):
        if (runner.cfg.stage, runner.iter) == ('self_train', 3):
            raise KeyboardInterrupt
        seed(hook, runner)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(StepSeedHook, 'before_train_iter', die)
        train(config, tmp_path / 'b', options)
    assert_same(train(config, tmp_path / 'b', options, resume=True), unbroken)


def test_precision_and_recall_pair_one_to_one():
    labels = [np.array([person(2, 0), person(2.1, 0), person(9, 0)]), np.zeros((0, 7))]
    truth = [np.array([person(2, 0)]), np.array([person(2, 0)])]
    assert precision_and_recall(labels, truth, 0.25) == pytest.approx((100 / 3, 50))


def test_the_diagnostic_logs_each_epoch_and_changes_no_weight(data, tmp_path):
    config, options = (
        'subt/pointpillars_itsus_small.py',
        {**TINY, **EAGER, 'train_cfg.max_epochs': 2},
    )
    watched = train(
        config, tmp_path / 'a', {**options, 'custom_hooks': [dict(type='PseudoLabelHook')]}
    )
    assert_same(watched, train(config, tmp_path / 'b', options))
    log = ''.join(path.read_text() for path in tmp_path.glob('a/self_train/*/*.log'))
    assert re.findall(r'Epoch (\d) pseudo labels: precision [\d.]+%, recall', log) == ['1', '2']
