"""The docs and the wheel, as a new user meets them."""

import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from benchmarks.bags import write_bag
from subtda.io.scan_set import ScanSet
from subtda.pictures import STATE_COLOURS
from tests.helpers import EAGER, TINY, TINY_ADAPT, flags, train

ROOT = Path(__file__).parents[2]


def blocks(language):
    return re.findall(
        rf'```{language}\n(.*?)```', (ROOT / 'docs' / 'walkthrough.md').read_text(), re.S
    )


@pytest.mark.skipif(torch.__version__ < '2.6', reason='export needs torch 2.6')
def test_from_a_bag_to_a_model_a_picture_and_an_onnx_file(
    simulated, darkped, tmp_path, monkeypatch
):
    scans = ScanSet(simulated / 'edgar', 'train')
    write_bag(tmp_path / 'recording.bag', {'/points': map(scans.points, scans.files)})
    monkeypatch.chdir(tmp_path)
    commands = [shlex.split(line, comments=True) for line in ''.join(blocks('sh')).splitlines()]
    commands = [words[1:] for words in commands if words[:1] == ['darkped']]
    assert {words[0] for words in commands} == {'check', 'adapt', 'view', 'detect', 'export'}
    for words in commands:
        if words[-1].endswith('.rrd') and not find_spec('rerun'):
            continue
        status, _, error = darkped(*words, *flags(TINY_ADAPT) * (words[0] == 'adapt'))
        assert status == 0, (words, error)
    assert Image.open('people.png').width > 1000 and Path('found/tracks.csv').stat().st_size > 200

    space = {'points': scans.points(next(iter(scans.files)))}
    exec(blocks('python')[0], space)
    assert space['boxes'].shape[1] == 7 and space['scores'].max() > 0.5
    compile(blocks('python')[1], 'node', 'exec')


def test_a_recording_for_rerun_has_every_scan(simulated, darkped, tmp_path):
    pytest.importorskip('rerun')
    assert (
        darkped(
            'view',
            simulated / 'edgar',
            '--split',
            'val',
            '--model',
            'builtin',
            '--out',
            tmp_path / 'a.rrd',
        )[0]
        == 0
    )
    listing = subprocess.check_output(
        [sys.executable, '-m', 'rerun', 'rrd', 'print', tmp_path / 'a.rrd'], text=True
    )
    rows = re.findall(r'with (\d+) rows .* - /(points|boxes|labels) ', listing)
    assert [
        sum(int(n) for n, path in rows if path == kind) for kind in ('points', 'boxes', 'labels')
    ] == [7] * 3


def test_an_epochs_pseudo_labels_and_transfers_can_be_seen(data, darkped, tmp_path):
    backends = dict(type='Visualizer', vis_backends=[dict(type='TensorboardVisBackend')])
    train(
        'subt/pointpillars_itsus_small.py',
        tmp_path,
        {**TINY, **EAGER, 'train_cfg.max_epochs': 2, 'visualizer': backends},
    )
    assert list(tmp_path.glob('self_train/*/sample_2.png'))
    names = [f'{k:06d}' for k in range(7)]
    assert (
        darkped('view', tmp_path, '--epoch', 2, '--scan', *names, '--out', tmp_path / 'a.png')[0]
        == 0
    )
    colours = {
        '#{:02x}{:02x}{:02x}'.format(*c)
        for c in np.unique(np.array(Image.open(tmp_path / 'a.png')).reshape(-1, 4), axis=0)
    }
    assert {STATE_COLOURS[0], STATE_COLOURS[1]} <= colours
    assert (
        'epochs 1 to 2, not of 3'
        in darkped('view', tmp_path, '--epoch', 3, '--out', tmp_path / 'a.png')[2]
    )


def test_the_wheel_has_every_module_and_config_and_works_away_from_the_checkout(tmp_path):
    ignored = shutil.ignore_patterns(
        '.*', 'data', 'work_dirs', 'classic', 'tests', '*.egg-info', '__pycache__', 'build'
    )
    source = shutil.copytree(ROOT, tmp_path / 'source', ignore=ignored)
    subprocess.run(
        [sys.executable, '-m', 'pip', 'wheel', '-q', '--no-deps', '-w', tmp_path, source],
        check=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob('*.whl'))) as wheel:
        wheel.extractall(tmp_path / 'site')
    folders = {
        'tools': 'darkped',
        'configs': 'darkped/configs',
        **{p.relative_to(source): p.name for p in source.glob('projects/*/*')},
    }
    for folder, package in folders.items():
        for file in [*(source / folder).rglob('*.py'), *(source / folder).rglob('*.pth')]:
            assert (tmp_path / 'site' / package / file.relative_to(source / folder)).is_file(), file

    (tmp_path / 'mine.py').write_text(
        "_base_ = 'darkped::spmf/spmf_night.py'\nmodel = dict(test_scale=2)\n"
    )
    code = 'from darkped_core.engine.config import *\n'
    code += "print(packaged_configs(), read_config('../mine.py').model.tallest)"
    out = subprocess.check_output([sys.executable, '-c', code], cwd=tmp_path / 'site', text=True)
    assert out.split() == [str(tmp_path / 'site' / 'darkped' / 'configs'), '320']
