"""Algorithm 1 and the stage runner, at a tiny size."""

import json
import re
import shutil
from pathlib import Path

import pytest
import torch
from mmengine import Config
from mmengine.runner import Runner

from darkped_core.compat.config_paths import packaged_configs
from darkped_core.engine.config import read_config, unfold
from darkped_core.engine.grid import Run
from darkped_core.engine.stages import run_stages
from darkped_core.errors import DarkpedError
from darkped_core.model_file import ModelFile, read_tensors
from subtda.self_training.loop import SelfTrainingLoop
from subtda.self_training.normalisation import SourceStatistics, refresh_statistics
from tests import helpers
from tests.helpers import EAGER, TINY, TINY_ADAPT, assert_same

CONFIGS = sorted(path.name for path in packaged_configs().glob('subt/*.py'))
OPTIONS = {**TINY, **EAGER, 'train_cfg.max_epochs': 2}


def train(folder, options=OPTIONS, resume=False, config='pointpillars_itsus_small.py'):
    return helpers.train(f'subt/{config}', folder, options, resume)


@pytest.fixture(scope='module')
def store(tmp_path_factory):
    return tmp_path_factory.mktemp('stages')


@pytest.fixture(scope='module')
def unbroken(simulated, tmp_path_factory):
    folder = tmp_path_factory.mktemp('unbroken')
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv('DARKPED_DATA', str(simulated))
        return folder, train(folder)


@pytest.mark.parametrize('config', CONFIGS)
def test_every_config_trains_and_evaluates(config, data, store):
    options = {**TINY, **EAGER, 'domains.sensor.library_size': 30, 'model.test_cfg.nms_pre': 30}
    if config in ('adapt.py', 'builtin.py'):
        options = (
            {**TINY_ADAPT} if config == 'adapt.py' else {**TINY, 'domains.sensor.library_size': 30}
        )
    elif 'small' not in config:  # a few scans are enough of so large a network
        options |= {'stages.self_train.train_dataloader.dataset.indices': 2}
        options |= {'test_dataloader.dataset.indices': 2, 'train_dataloader.sampler.epoch_size': 2}
    if 'mmdet3d' in config:
        options |= {'train_dataloader.batch_size': 1, 'train_dataloader.sampler.epoch_size': 1}
    run = Run.of(config, read_config(f'subt/{config}'), 0, options, {'test': {}})
    run.finish(store)
    assert all(value.isfinite().all() for value in ModelFile.read(run.weights).state_dict.values())
    assert read_tensors(Path(run.weights).with_name('epoch_1.pth'))['meta']['iter'] >= 1
    assert config == 'adapt.py' or 'AP/3D@0.5' in run.metrics['test']


def test_the_paper_config_has_the_papers_numbers():
    pretrain, adapt = unfold(read_config('subt/pointpillars_itsus.py')).values()
    assert (pretrain.train_cfg.max_epochs, adapt.train_cfg.max_epochs) == (80, 30)
    assert pretrain.train_dataloader.batch_size == adapt.train_dataloader.batch_size == 4
    assert adapt.model.point_cloud_range == [0, -20, -3, 35.2, 20, 1]
    assert adapt.train_cfg.labeller == dict(
        type='ThresholdLabeller', positive=0.4, negative=0.2, uncertain='replace'
    )
    assert adapt.train_dataloader.dataset.pipeline[0].min_points == 100
    assert {
        adapt.model.bbox_head[loss].alpha for loss in ('loss_cls', 'loss_bbox', 'loss_dir')
    } == {0.1}


def test_each_epoch_relabels_and_logs_the_counts(unbroken):
    folder, _ = unbroken
    log = ''.join(path.read_text() for path in folder.glob('self_train/*/*.log'))
    assert re.findall(
        r'Epoch (\d) pseudo labels of 7 scans: 7 kept, 7 replaced, 0 ignored, \d+ dropped', log
    ) == ['1', '2']
    assert 'simulated scans' in log
    first, second = (read_tensors(folder / 'self_train' / f'epoch_{k}.pth') for k in (1, 2))
    assert not torch.equal(*(c['self_training']['memory_bank']['boxes'] for c in (first, second)))
    for name, source in second['self_training']['source_statistics'].items():
        assert not torch.equal(source, second['state_dict'][name])


def test_deleting_the_targets_training_labels_changes_nothing(
    unbroken, simulated, tmp_path, monkeypatch
):
    copy = shutil.copytree(simulated, tmp_path / 'data')
    for name in (copy / 'edgar' / 'ImageSets' / 'train.txt').read_text().split():
        (copy / 'edgar' / 'labels' / f'{name}.txt').unlink()
    monkeypatch.setenv('DARKPED_DATA', str(copy))
    assert_same(train(tmp_path / 'run'), unbroken[1])


def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(
    unbroken, data, tmp_path, monkeypatch
):
    relabel = SelfTrainingLoop.relabel

    def die_in_the_second_epoch(loop):
        if loop.epoch == 1:
            raise KeyboardInterrupt
        relabel(loop)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(SelfTrainingLoop, 'relabel', die_in_the_second_epoch)
        train(tmp_path)
    with pytest.raises(DarkpedError, match='--resume'):
        train(tmp_path)
    assert_same(train(tmp_path, resume=True), unbroken[1])


def test_a_source_checkpoint_replaces_pretraining(unbroken, data, tmp_path):
    folder, weights = unbroken
    assert_same(
        train(tmp_path, {**OPTIONS, 'load_from': str(folder / 'pretrain' / 'epoch_2.pth')}), weights
    )
    assert not list(tmp_path.glob('pretrain/epoch_*.pth'))


def test_the_stock_runner_runs_the_config_that_a_stage_leaves(unbroken, data, tmp_path):
    (saved,) = unbroken[0].glob('self_train/*.py')
    config = Config.fromfile(saved)
    config.work_dir = str(tmp_path)
    assert_same(dict(Runner.from_cfg(config).train().cpu().state_dict()), unbroken[1])


def test_detect_and_score_give_the_figures_of_test(data, darkped, tmp_path):
    options = {**TINY, 'train_dataloader.sampler.epoch_size': 300, 'test_dataloader.batch_size': 1}
    options |= {'domains.target': dict(data_root='data/kitti', split='train', sensor_height=1.8)}
    stages = unfold(read_config('subt/pointpillars_source_small.py'), options)
    metrics = run_stages(stages, tmp_path)['train']
    found = tmp_path / 'found'
    darkped(
        'detect', tmp_path, data / 'kitti', '--out', found, '--threshold', 0, '--sensor-height', 1.8
    )
    out = darkped('score', data / 'kitti', found, '--split', 'train', '--range', 'paper', '--json')[
        1
    ]
    assert metrics['AP/BEV@0.25'] > 20
    assert json.loads(out) == pytest.approx(metrics, abs=0.01)


def test_a_loss_that_is_not_finite_stops_the_run_and_names_the_batch(data, tmp_path):
    with pytest.raises(
        DarkpedError, match=r'not finite at step 1, on the batch of 0000\d\d, 0000\d\d'
    ):
        train(tmp_path, {**TINY, 'model.bbox_head.loss_cls.loss_weight': 1e300})
    assert not list(tmp_path.glob('**/*.pth'))


class Normed(torch.nn.BatchNorm1d):
    def extract_feat(self, inputs):
        return self(inputs['points'])


def test_each_domain_keeps_its_own_statistics():
    norm = Normed(1, momentum=0.5)
    norm.running_mean.fill_(2)
    source = SourceStatistics(norm)
    with source.in_use():
        norm(torch.tensor([[9.0], [11]]))
    assert (norm.running_mean.item(), source.values['.running_mean'].item()) == (2, 6)
    norm(torch.tensor([[-1.0], [1]]))
    assert (norm.running_mean.item(), source.values['.running_mean'].item()) == (1, 6)


def test_refreshing_forgets_the_old_statistics():
    norm = Normed(1, momentum=0.01).eval()
    norm.running_mean.fill_(99)
    refresh_statistics(norm, [torch.tensor([[0.0], [2]]), torch.tensor([[4.0], [6]])])
    assert (norm.running_mean.item(), norm.momentum, norm.training) == (3, 0.01, False)
