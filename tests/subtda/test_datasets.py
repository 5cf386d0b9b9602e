import shutil

import numpy as np
import pytest
import torch
from mmengine.registry import init_default_scope
from torch.utils.data import DataLoader

from darkped_core.engine.sampler import SeededSampler
from darkped_core.errors import DarkpedError
from darkped_core.ops.boxes import bev_iou
from subtda.annotations import Annotations
from subtda.datasets.edgar import EdgarDataset
from subtda.datasets.instance_bank import InstanceBank
from subtda.geometry import FLOOR_Z, bottom_centres, points_of
from subtda.io.scan_set import ScanSet
from subtda.transforms.scene import read_scene
from tests.helpers import person, write_set

FLIP_AND_TURN = [
    dict(type='RandomFlip3D', sync_2d=False, flip_ratio_bev_horizontal=0.5),
    dict(type='GlobalRotScaleTrans'),
]


@pytest.fixture(autouse=True)
def scope():
    init_default_scope('mmdet3d')


def test_mixed_sets_share_one_floor(data):
    dataset = EdgarDataset(['data/kitti', 'data/edgar'], 'train')
    assert [s.sensor_height for s in dataset.sets] == pytest.approx([1.73, 0.75], abs=0.06)
    assert len(dataset) == 9 + 7
    for index in (0, 9):
        points, labels = read_scene(dataset[index])
        near = labels.boxes[np.hypot(*labels.boxes[:, :2].T).argmin()]
        assert bottom_centres(near[None])[0, 2] == pytest.approx(FLOOR_Z, abs=0.3)
        assert len(points_of(points, near[None])[0]) >= 10


def test_gt_sampling_adds_people_with_their_points_and_without_collisions(data):
    source = dict(data_root='data/kitti', split='train')
    plain = EdgarDataset(**source)
    sampled = EdgarDataset(
        **source, pipeline=[dict(type='InstanceSample', source=source), *FLIP_AND_TURN]
    )
    for ticket in SeededSampler(sampled, seed=0):
        points, labels = read_scene(sampled[ticket])
        own = len(read_scene(plain[ticket])[1])
        assert own < len(labels) <= 15
        assert (bev_iou(labels.boxes[own:, None], labels.boxes[None]) > 1e-3).sum() == len(
            labels
        ) - own
        assert min(map(len, points_of(points, labels.boxes[own:]))) >= 4


def test_the_bank_is_cached_outside_the_data_and_rebuilt_when_that_changes(tmp_path, monkeypatch):
    root = write_set(
        tmp_path / 'set', {'a': [[4, 0, 0], [8, 0, 0], [8, 0, 0.1]]}, {'a': '4 0 0 1 1 1 0 Person'}
    )
    source, files = dict(data_root=str(root), sensor_height=1), sorted(root.rglob('*'))
    assert len(InstanceBank.of(source).points[0]) == 1
    with monkeypatch.context() as patch:
        patch.delattr(ScanSet, 'points')
        assert len(InstanceBank.of(source).points[0]) == 1
    (root / 'labels' / 'a.txt').write_text('8 0 0 1 1 1 0 Person')
    assert len(InstanceBank.of(source).points[0]) == 2
    assert sorted(root.rglob('*')) == files


def test_persistent_workers_see_new_labels_and_change_no_sample(data):
    dataset = EdgarDataset(
        'data/edgar', 'train', labelled=False, pipeline=[*FLIP_AND_TURN, dict(type='PackScan')]
    )
    sampler = SeededSampler(dataset, seed=0)
    loaders = [
        DataLoader(
            dataset, None, sampler=sampler, num_workers=n, persistent_workers=n > 0, collate_fn=dict
        )
        for n in (0, 2)
    ]
    for epoch in (1, 2):
        sampler.set_epoch(epoch)
        sampler.labels = [Annotations.of([person(5, 0)] * epoch)] * len(dataset)
        for alone, in_worker in zip(*loaders, strict=True):
            assert len(in_worker['data_samples'].gt_instances_3d) == epoch
            assert torch.equal(alone['inputs']['points'], in_worker['inputs']['points'])


def test_labels_without_a_pedestrian_are_refused(tmp_path):
    root = write_set(tmp_path, {'a': np.ones((1, 3))}, {'a': '1 1 1 1 1 1 0 Miner'})
    with pytest.raises(DarkpedError, match='its classes: miner'):
        EdgarDataset(str(root), sensor_height=1)
    shutil.rmtree(root / 'labels')
    with pytest.raises(DarkpedError, match='darkped adapt'):
        EdgarDataset(str(root), sensor_height=1)
