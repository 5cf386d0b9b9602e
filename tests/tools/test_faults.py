"""Damaged files, limits, a full disk, and data with nothing in it."""

import json
import resource
import signal
import struct
import subprocess
import sys
import zlib

import laspy
import numpy as np
import pytest
import torch
from plyfile import PlyData, PlyElement
from pypcd4 import Encoding, PointCloud

from benchmarks.bags import write_bag
from darkped_core.errors import DarkpedError
from darkped_core.model_file import ModelFile
from spmf.detector import ALLOWED_TYPES
from spmf.io.results import read_results
from spmf.io.truth import ImageSet
from subtda import PedestrianDetector
from subtda.detector import BUILTIN
from subtda.io.labels import read_labels
from subtda.io.points import read_points
from subtda.io.recording import open_recording
from subtda.io.scan_set import ScanSet, read_split
from tests.helpers import TINY, TINY_SPMF, flags, train, write_set

POINTS = np.random.default_rng(0).uniform(-9, 9, (40, 4)).astype('f4')
COCO = {
    'images': [{'id': 1, 'file_name': 'a.png', 'width': 9, 'height': 9}],
    'annotations': [
        {'image_id': 1, 'category_id': 1, 'bbox': [1, 2, 3, 4], 'iscrowd': 0, 'vis_ratio': 1}
    ],
    'categories': [{'id': 1, 'name': 'person'}],
}
RESULTS = [{'image_id': 1, 'category_id': 1, 'bbox': [1, 2, 3, 4], 'score': 0.5}]


def write_scan(path):
    if path.suffix == '.pcd':
        PointCloud.from_xyzi_points(POINTS).save(path, Encoding(path.stem))
    elif path.suffix == '.ply':
        records = POINTS.view([(name, 'f4') for name in 'xyzi'])[:, 0]
        PlyData([PlyElement.describe(records, 'vertex')], text=path.stem == 'ascii').write(path)
    elif path.suffix == '.las':
        cloud = laspy.create()
        cloud.xyz = POINTS[:, :3]
        cloud.write(path)
    else:
        {'.npy': np.save, '.csv': np.savetxt, '.bin': lambda p, x: x.tofile(p)}[path.suffix](
            path, POINTS
        )
    return path


def damaged(content, seed):
    """Yield the bytes cut short, with bytes changed, and with a piece repeated or missing."""
    rng = np.random.default_rng(seed)
    for _ in range(40):
        at, data = int(rng.integers(min(len(content), 300))), bytearray(content)
        for place in rng.integers(min(len(content), 300), size=3):
            data[place] = rng.choice([*b' \n,-.09e"[]', rng.integers(256)])
        yield from (
            content[: rng.integers(len(content))],
            bytes(data),
            content[:at] + content[max(at + rng.integers(-9, 9), 0) :],
        )


def survives(read, path, contents):
    """Return what is read of each; anything but a ``DarkpedError`` that names the file fails."""
    results = []
    for content in contents:
        path.write_bytes(content)
        try:
            results.append(read(path))
        except DarkpedError as error:
            assert path.name in str(error)
    return results


@pytest.mark.filterwarnings('ignore')
@pytest.mark.parametrize(
    'name',
    [
        'a.bin',
        'a.npy',
        'a.csv',
        'a.las',
        'ascii.ply',
        'binary.ply',
        'ascii.pcd',
        'binary.pcd',
        'binary_compressed.pcd',
    ],
)
def test_fuzzed_scans_give_finite_points_or_a_message(name, tmp_path):
    content = write_scan(tmp_path / name).read_bytes()
    assert len(read_points(tmp_path / name)) == 40
    for points in survives(read_points, tmp_path / name, damaged(content, 0)):
        assert points.shape[1] == 3 and np.isfinite(points).all()
    if name != 'a.csv':  # a table does not say how long it is
        assert not survives(read_points, tmp_path / name, [content[: len(content) // 2 + 1]])


def test_fuzzed_labels_and_splits(tmp_path):
    labels = b'x,y,z,dx,dy,dz,yaw,class,score\n1,2,3,1,1,2,0,Person,0.5\n4,5,6,1,1,1,0,Car,0.2\n'
    for read in survives(
        lambda path: read_labels(path, True), tmp_path / 'a.txt', damaged(labels, 0)
    ):
        assert np.isfinite(read.boxes).all() and len(read.boxes) == len(read.scores)
    known = dict.fromkeys(['000001', '000002'])
    for names in survives(
        lambda path: read_split(path, known, tmp_path),
        tmp_path / 'b.txt',
        damaged(b'000001\n000002\n', 0),
    ):
        assert names and set(names) <= known.keys()


def with_each_value_wrong(content):
    wrong = [None, 'a', -1, 1e400, [], {}, [[1]], True]
    keys = (
        content
        if isinstance(content, dict)
        else range(len(content) if isinstance(content, list) else 0)
    )
    yield from wrong
    for key in keys:
        for value in with_each_value_wrong(content[key]):
            changed = content.copy()
            changed[key] = value
            yield changed


def test_fuzzed_coco_files_score_or_give_a_message(darkped, tmp_path):
    truth, found = tmp_path / 'truth.json', tmp_path / 'found.json'
    for path, content in ((found, RESULTS), (truth, COCO)):
        truth.write_text(json.dumps(COCO))
        found.write_text(json.dumps(RESULTS))
        texts = [json.dumps(wrong).encode() for wrong in with_each_value_wrong(content)]
        for text in [*texts, *damaged(json.dumps(content).encode(), 0)]:
            path.write_bytes(text)
            status, _, error = darkped('score', truth, found)
            assert status == 0 or '.json' in error
    truth.write_text(json.dumps(COCO))
    assert read_results(found, ImageSet(truth))[0].scores.tolist() == [0.5]


@pytest.mark.parametrize('name', ['a.bag', 'a'])
def test_a_bag_that_is_cut_short_is_named(name, tmp_path):
    path = write_bag(tmp_path / name, {'/points': [POINTS[:, :3]] * 200})
    file = path if path.is_file() else next(path.glob('*.db3'))
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(DarkpedError, match='cannot be read as a bag'):
        [read() for _, read in open_recording(path).entries()]


def test_headers_that_claim_billions_are_refused_under_a_2_gb_cap(tmp_path):
    for name in ('ascii.pcd', 'binary.pcd', 'ascii.ply', 'binary.ply'):
        path = write_scan(tmp_path / name)
        path.write_bytes(path.read_bytes().replace(b' 40\n', b' 4000000000\n'))
    las = bytearray(write_scan(tmp_path / 'a.las').read_bytes())
    las[107:111] = struct.pack('<I', 4_000_000_000)
    (tmp_path / 'a.las').write_bytes(las)
    with (tmp_path / 'b.bin').open('wb') as file:
        file.truncate(1 << 36)
    np.lib.format.open_memmap(tmp_path / 'c.npy', 'w+', 'f4', (30_000_000, 3))
    header = b'IHDR' + struct.pack('>IIBBBBB', 12_000, 12_000, 8, 2, 0, 0, 0)
    png = (
        b'\x89PNG\r\n\x1a\n\0\0\0\r'
        + header
        + struct.pack('>I', zlib.crc32(header))
        + b'\0\0\0\0IDAT'
    )
    (tmp_path / 'd.png').write_bytes(png)
    for path in tmp_path.iterdir():
        result = subprocess.run(
            [sys.executable, '-m', 'darkped', 'check', path],
            capture_output=True,
            text=True,
            env={'OMP_NUM_THREADS': '1'},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30)),
        )
        assert result.returncode == 2 and 'the limit is' in result.stdout, (path, result.stderr)


def test_a_full_disk_leaves_the_earlier_checkpoint_and_no_part_of_another(
    data, darkped, tmp_path, monkeypatch
):
    from darkped_core.engine.hooks import StepSeedHook

    words = (
        'train',
        'subt/pointpillars_source_small.py',
        '--work-dir',
        tmp_path,
        *flags({**TINY, 'train_cfg.max_epochs': 2}),
    )
    limits, handler = (
        resource.getrlimit(resource.RLIMIT_FSIZE),
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN),
    )

    def fill_up(hook, runner):
        if runner.epoch:
            resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, limits[1]))

    try:
        with monkeypatch.context() as patch:
            patch.setattr(StepSeedHook, 'before_train_epoch', fill_up)
            assert darkped(*words)[0] == 2
        with pytest.raises(OSError):
            ModelFile.read(BUILTIN).save(tmp_path / 'copy.pth')
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert [path.name for path in tmp_path.rglob('*.pth')] == ['epoch_1.pth']
    assert darkped(*words, '--resume')[0] == 0


@pytest.mark.parametrize('config', ['pointpillars_itsus', 'second_redb'])
def test_self_training_on_scans_with_nothing_in_them_and_no_pseudo_label(config, data, tmp_path):
    clouds = {
        'none': np.zeros((0, 3)),
        'one': [[5, 0, -1]],
        'nan': np.full((9, 3), np.nan),
        'far': [[-20, 0, 0]] * 9,
    }
    target = dict(data_root=str(write_set(tmp_path / 'target', clouds)), sensor_height=1.0)
    options = {
        **TINY,
        'domains.target': target,
        **dict.fromkeys(['test_dataloader', 'test_cfg', 'test_evaluator']),
    }
    options |= {
        f'stages.self_train.train_cfg.labeller.{name}': 1.0 for name in ('positive', 'negative')
    }
    weights = train(f'subt/{config}_small.py', tmp_path / 'run', options)
    assert all(value.isfinite().all() for value in weights.values())
    assert ' 0 kept, 0 replaced' in next(tmp_path.glob('run/self_train/*/*.log')).read_text()


def test_no_source_instance_over_delta_is_told_before_pretraining(data, darkped, tmp_path):
    options = flags({**TINY, 'domains.itsus.min_points': 10**6})
    status, _, error = darkped(
        'train', 'subt/pointpillars_itsus_small.py', '--work-dir', tmp_path, *options
    )
    assert status == 2 and 'Lower min_points (δ)' in error and not list(tmp_path.rglob('*.pth'))


def test_a_camera_loss_that_is_not_finite_names_its_images(images, tmp_path):
    with pytest.raises(DarkpedError, match=r'not finite at step 1, on the batch of train_\d+.jpg'):
        train(
            'spmf/cornernet_small.py',
            tmp_path,
            {**TINY, 'model.detector.bbox_head.loss_weights.heatmap': 1e300},
        )


def test_weights_that_are_not_finite_are_never_saved(data, tmp_path):
    options = {
        **TINY,
        'train_dataloader.sampler.epoch_size': 2,
        'optim_wrapper.optimizer.weight_decay': float('inf'),
    }
    with pytest.raises(DarkpedError, match='weights are not finite after epoch 1'):
        train('subt/pointpillars_source_small.py', tmp_path, options)
    assert not list(tmp_path.rglob('*.pth'))


def test_a_checkpoint_of_another_config_is_an_error(camera_run, images, darkped, tmp_path):
    for config in ('spmf_hourglass54_small', 'spmf_no_fusion_small'):
        status, _, error = darkped('test', f'spmf/{config}.py', camera_run, '--work-dir', tmp_path)
        assert status == 2 and 'does not fit this model' in error
    options = {**TINY_SPMF, 'stages.joint.load_parts.relighter': camera_run / 'detect'}
    status, _, error = darkped(
        'train', 'spmf/spmf_small.py', '--work-dir', tmp_path, *flags(options)
    )
    assert status == 2 and 'does not fit this model' in error


@pytest.mark.parametrize(
    ('change', 'cause'),
    [
        (dict(type='torch.hub.load', repo_or_dir='nowhere'), 'may not build'),
        (dict(channels=5000), 'far larger than its weights'),
        (dict(depth=10**9), 'far larger than its weights'),
        (dict(custom_imports=dict(imports=['this'])), 'no valid model'),
    ],
)
def test_a_model_file_builds_nothing_else_and_nothing_larger(change, cause, camera_run):
    file = ModelFile.read(camera_run)
    file.model['relighter'].update(change)
    with pytest.raises(DarkpedError, match=cause):
        file.build(ALLOWED_TYPES)
    assert 'this' not in sys.modules


def test_the_names_in_a_stock_checkpoints_history_are_never_called(tmp_path):
    from darkped_core.model_file import read_tensors

    class Asks:
        def __reduce__(self):
            return getattr, ('text', 'upper')

    torch.save({'state_dict': {}, 'message_hub': [Asks(), np.arange(3)]}, tmp_path / 'a.pth')
    if torch.__version__ < '2.6':
        pytest.skip('this torch refuses such a file altogether')
    assert {type(part).__name__ for part in read_tensors(tmp_path / 'a.pth')['message_hub']} == {
        '_Inert'
    }


def test_a_dense_scan_keeps_the_people_who_were_scanned_last(simulated):
    scans = ScanSet(simulated / 'edgar', 'val')
    points, detector = scans.points(next(iter(scans.files))), PedestrianDetector(score_thr=0.5)
    roof = np.random.default_rng(0).uniform([-30, -30, 6], [30, 30, 9], (1_000_000, 3)).astype('f4')
    assert len(detector(np.vstack([roof, points])).boxes) >= len(detector(points).boxes) > 0
