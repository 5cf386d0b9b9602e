"""The schedule and the configs, at a tiny size."""

import json
import shutil
import subprocess
import sys
from multiprocessing import active_children

import numpy as np
import pytest
import torch
from mmengine.dataset import pseudo_collate
from mmengine.registry import DATASETS

from darkped_core.compat.config_paths import packaged_configs
from darkped_core.engine.config import read_config, unfold
from darkped_core.engine.grid import Run
from darkped_core.engine.hooks import StepSeedHook
from darkped_core.errors import DarkpedError
from darkped_core.model_file import ModelFile, nested_dicts
from spmf import ImageDetector
from spmf.io.images import read_image, write_image
from tests.helpers import TINY, TINY_SPMF, assert_same, build, last_stage, train

CONFIGS = sorted(
    path.name for path in packaged_configs().glob('spmf/*.py') if path.stem != 'builtin'
)
SCENES = {
    'domains.train.ann_file': 'data/people/train.json',
    'domains.test.ann_file': 'data/people/val.json',
}


@pytest.fixture(scope='module')
def store(tmp_path_factory):
    return tmp_path_factory.mktemp('stages')


@pytest.mark.parametrize('name', [name for name in CONFIGS if 'small' in name])
def test_every_small_config_runs_its_whole_schedule(name, images, store):
    config = read_config(f'spmf/{name}')
    for part in nested_dicts(config.model):
        part.pop('init_cfg', None)  # nothing is downloaded
    options = {
        **TINY,
        'train_dataloader.sampler.epoch_size': 2,
        'test_dataloader.dataset.indices': 1,
    }
    if 'saccade' in name or (name.startswith('spmf_') and 'night' not in name):
        options['model.detector.test_cfg.max_crops'] = 1
    run = Run.of(name, config, 0, options, {'test': {}})
    run.finish(store)
    assert {'PSNR', 'MR/0.5/Reasonable'} & run.metrics['test'].keys()
    assert ImageDetector(run.weights).relight(images / 'images' / 'val_00001.jpg').shape == (
        224,
        320,
        3,
    )


def take_a_step(stage, count=2):
    model, dataset = build(stage.model), DATASETS.build(stage.train_dataloader.dataset)
    optimiser = torch.optim.Adam(weight for weight in model.parameters() if weight.requires_grad)
    batch = pseudo_collate([dataset[0] for _ in range(count)])
    loss = model.parse_losses(model(**model.data_preprocessor(batch, True), mode='loss'))[0]
    loss.backward()
    # DDP fails on a weight that gets no gradient.
    assert loss.isfinite() and all(
        w.grad is not None for w in model.parameters() if w.requires_grad
    )
    return model, optimiser


@pytest.mark.parametrize('name', [name for name in CONFIGS if 'small' not in name])
def test_every_full_size_config_takes_a_step(name, images):
    options = (
        {}
        if name == 'retinexnet.py'
        else {**SCENES, 'domains.crop.size': 128 if 'cornernet.' in name else 64}
    )
    if 'cascade' in name:  # its detector is that of the config without the suffix
        options['model.detector'] = None
        stage = unfold(read_config(f'spmf/{name}'), options)['enhance']
    else:
        stage = last_stage(f'spmf/{name}', **options)
    take_a_step(stage)


@pytest.mark.slow
@pytest.mark.parametrize(
    'name', ['spmf', 'spmf_lite', 'spmf_hourglass54', 'spmf_no_fusion', 'spmf_second_pass']
)
def test_paper_size_models_train_and_predict_on_a_real_frame_within_12_gb(name, shared):
    import resource

    folder = shared / 'scoring' / 'citypersons'
    options = {'domains.train': dict(ann_file=str(folder / 'anno_val.mat'), indices=1)}
    # Untrained attention points nowhere, so a full batch of close looks is forced.
    options['model.detector.test_cfg'] = dict(attention_thr=0, max_crops=8)
    model, optimiser = take_a_step(last_stage(f'spmf/{name}.py', **options))
    optimiser.step()
    frame = read_image(next(folder.glob('leftImg8bit/*/*/*.png')))
    boxes, scores = model.eval().detect(torch.from_numpy(frame).permute(2, 0, 1) / 255)
    assert boxes.shape == (len(scores), 4) and boxes.isfinite().all()
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < 12e6


def test_the_paper_config_has_the_papers_numbers():
    stages = unfold(read_config('spmf/spmf.py'))
    joint = stages['joint']
    assert list(stages) == ['decompose', 'enhance', 'detect', 'joint']
    assert (joint.train_cfg.max_epochs, joint.train_dataloader.batch_size) == (100, 8)
    assert joint.optim_wrapper.optimizer.type == 'Adam'
    for loader in (joint.train_dataloader, joint.test_dataloader):
        assert loader.dataset.pipeline[-2].factor == 0.8


def test_each_stage_trains_its_own_part_and_the_joint_one_starts_from_them(camera_run):
    decompose, enhance, detect, joint = (
        ModelFile.read(camera_run / stage).state_dict
        for stage in ('decompose', 'enhance', 'detect', 'joint')
    )
    decom, light = 'relighter.decom.0.weight', 'relighter.enhance.first.weight'
    assert decompose[decom].equal(enhance[decom]) and not decompose[light].equal(enhance[light])
    assert joint['detector.backbone.stem.0.bn.num_batches_tracked'] == 2 + 4
    assert 0 < (joint[decom] - enhance[decom]).abs().max() < 0.01
    assert joint['fusion.sites.F1.updates'] == 4 and decom not in detect
    assert list(camera_run.glob('joint/evaluation/*/miss_rate.png'))


@pytest.mark.parametrize(('stage', 'step'), [('enhance', 0), ('joint', 0), ('joint', 3)])
def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(
    stage, step, camera_run, images, tmp_path, monkeypatch
):
    seed = StepSeedHook.before_train_iter

    def die(hook, runner, **options):
        if (runner.cfg.stage, runner.iter) == (stage, step):
            raise KeyboardInterrupt
        seed(hook, runner)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(StepSeedHook, 'before_train_iter', die)
        train('spmf/spmf_small.py', tmp_path, TINY_SPMF)
    assert_same(
        train('spmf/spmf_small.py', tmp_path, TINY_SPMF, resume=True),
        ModelFile.read(camera_run).state_dict,
    )


def test_loader_workers_change_nothing_and_end_with_their_stage(camera_run, images, tmp_path):
    options, before = {**TINY_SPMF, 'train_dataloader.num_workers': 2}, set(active_children())
    assert_same(
        train('spmf/spmf_small.py', tmp_path, options), ModelFile.read(camera_run).state_dict
    )
    assert set(active_children()) <= before


@pytest.mark.parametrize('reading', ['previous batch', 'second pass'])
def test_detections_depend_on_neither_batch_nor_history_nor_saving(
    reading, camera_run, images, tmp_path
):
    file = ModelFile.read(camera_run)
    file.model['fusion']['reading'] = reading
    model = build(file.model)
    model.load_state_dict(file.state_dict)
    dataset = DATASETS.build(last_stage('spmf/spmf_small.py').test_dataloader.dataset)
    small = dataset[2]
    small['inputs'] = small['inputs'][:, :100, :150]

    def predict(model, *others):
        found = model.eval().test_step(pseudo_collate([*others, dataset[0]]))[-1].pred_instances
        return found.bboxes, found.scores

    alone = predict(model)
    assert len(alone[0])
    assert_same(predict(model, dataset[1], small), alone)
    ModelFile(file.model, {}, model.state_dict()).save(tmp_path / 'model.pth')
    from spmf.detector import ALLOWED_TYPES

    assert_same(predict(ModelFile.read(tmp_path).build(ALLOWED_TYPES)), alone)


def test_detect_and_score_give_the_figures_of_test(images, darkped, tmp_path):
    options = {'domains.test_light.prob': 0, 'domains.crop.size': 96, 'train_cfg.max_epochs': 1}
    options |= {'train_dataloader.batch_size': 8, 'train_dataloader.sampler.epoch_size': 1200}
    options |= {'domains.train.ann_file': 'data/people/val.json', 'domains.colour.shuffle': 0}
    train('spmf/cornernet_saccade_small.py', tmp_path, options)
    metrics = json.loads((tmp_path / 'detect' / 'metrics.json').read_text())
    assert metrics['COCO AP/0.5'] > 20
    for source in (images / 'val.json', images / 'images'):
        assert (
            darkped('detect', tmp_path, source, '--out', tmp_path / 'found', '--threshold', 0)[0]
            == 0
        )
        scored = json.loads(darkped('score', images / 'val.json', tmp_path / 'found', '--json')[1])
        assert {
            key: scored[key] for key in metrics if 'AP' in key or key[:2] == 'MR'
        } == pytest.approx(
            {key: metrics[key] for key in metrics if 'AP' in key or key[:2] == 'MR'}, abs=5
        )


def test_own_data_takes_one_option(images, darkped, tmp_path, monkeypatch):
    from tests.helpers import flags

    monkeypatch.setenv('DARKPED_DATA', str(tmp_path / 'nothing'))
    status, _, error = darkped('train', 'spmf/spmf_small.py', '--work-dir', tmp_path / 'a')
    assert status == 2 and 'people/train.json' in error and 'darkped demo camera' in error
    own = shutil.copytree(images, tmp_path / 'own') / 'train.json'
    words = '--data', own, '--work-dir', tmp_path / 'b', '--tensorboard', *flags(TINY)
    assert darkped('train', 'spmf/spmf_small.py', *words)[0] == 0

    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    tags = EventAccumulator(str(next(tmp_path.glob('b/joint/*/vis_data')))).Reload().Tags()
    assert 'loss' in tags['scalars'] and tags['images'] == ['sample']


@pytest.mark.slow
@pytest.mark.parametrize('name', ['csp', 'alfnet', 'centernet', 'cornernet', 'cornernet_saccade'])
def test_a_baseline_overfits_a_few_real_images(name, shared, public_weights, tmp_path):
    public_weights('timm/resnet18.a1_in1k')
    labels = dict(ann_file=str(shared / 'images' / 'people' / 'train.json'), indices=[0, 1, 3, 4])
    options = {
        'domains.train': labels,
        'domains.test': labels,
        'domains.colour': dict(spread=0.2, shuffle=0, lighting=0),
    }
    options |= {
        'train_cfg.max_epochs': 1,
        'train_dataloader.sampler.epoch_size': 2400,
        'train_dataloader.batch_size': 8,
    }
    train(f'spmf/{name}_small.py', tmp_path, options)
    assert json.loads((tmp_path / 'detect' / 'metrics.json').read_text())['MR/0.5/Reasonable'] < 5


def test_builtin_finds_real_people_in_the_dark(shared, public_weights, tmp_path):
    public_weights('facebook/detr-resnet-50')
    pixels = read_image(shared / 'images' / 'people' / 'images' / 'FudanPed00001.jpg')
    write_image(tmp_path / 'dark.png', pixels // 6)
    # A process of its own, in which nothing has been registered yet.
    words = '-m', 'darkped', 'detect', 'builtin', tmp_path / 'dark.png', '--out', tmp_path
    subprocess.run([sys.executable, *words], check=True)
    boxes = [row['bbox'] for row in json.loads((tmp_path / 'detections.json').read_text())]
    np.testing.assert_allclose(
        sorted(boxes[:2]), [[159, 181, 143, 250], [419, 170, 116, 316]], atol=16
    )


def test_fusion_without_its_hook_is_refused(images, tmp_path):
    with pytest.raises(DarkpedError, match='FeatureFusionHook'):
        train('spmf/spmf_small.py', tmp_path, {**TINY_SPMF, 'custom_hooks': []})


def test_a_cascade_around_a_stock_detector_and_its_own_checkpoint(
    camera_run, images, darkped, tmp_path
):
    resnet = dict(type='ResNet', depth=18, stem_channels=8, base_channels=8, out_indices=(1,))
    resnet.update(num_stages=2, strides=(1, 2), dilations=(1, 1))
    head = dict(
        type='FCOSHead',
        num_classes=1,
        in_channels=16,
        feat_channels=32,
        strides=[8],
        regress_ranges=[(-1, 999)],
    )
    fcos = dict(
        type='SingleStageDetector',
        backbone=resnet,
        bbox_head=head,
        test_cfg=dict(
            nms_pre=9, score_thr=0, max_per_img=9, nms=dict(type='nms', iou_threshold=0.5)
        ),
    )
    torch.save({'state_dict': (weights := build(fcos).state_dict())}, tmp_path / 'fcos.pth')
    relighter = ModelFile.read(camera_run).model['relighter']
    model = dict(type='RelitDetector', relighter=relighter, detector=fcos)
    parts = dict(relighter=str(camera_run / 'enhance'), detector=str(tmp_path / 'fcos.pth'))
    lines = [
        "_base_ = 'darkped::_base_/citypersons.py'",
        f'model = {model}',
        f'load_parts = {parts}',
        'train_cfg = None',
    ]
    (tmp_path / 'cascade.py').write_text('\n'.join(lines))
    status, out, _ = darkped(
        'train',
        tmp_path / 'cascade.py',
        '--val',
        images / 'val.json',
        '--work-dir',
        tmp_path / 'run',
    )
    assert status == 0 and 'MR⁻² Reasonable' in out
    assert (
        ModelFile.read(tmp_path / 'run')
        .state_dict['detector.backbone.conv1.weight']
        .equal(weights['backbone.conv1.weight'])
    )

    stage = last_stage(tmp_path / 'cascade.py', **SCENES, **{'domains.crop.size': 64})
    stock_pack = dict(type='PackDetInputs', meta_keys=['img_shape'])
    stage.train_dataloader.dataset.pipeline[-1], stage.model.relighter = (
        stock_pack,
        dict(type='ClassicRetinex'),
    )
    take_a_step(stage)


def test_the_builtin_config_builds_more_than_once():
    with torch.device('meta'):
        first, second = (build(read_config('spmf/builtin.py').model) for _ in range(2))
    assert first.state_dict().keys() == second.state_dict().keys()
