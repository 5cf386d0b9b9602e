"""The shell scripts, as a user runs them."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from darkped_core.model_file import read_tensors
from tests.helpers import EAGER, TINY, flags

ROOT = Path(__file__).parents[2]
PAPER, SMALL = (
    ROOT / 'configs' / 'subt' / f'pointpillars_itsus{size}.py' for size in ('', '_small')
)


def run(script, *words, cwd):
    with socket.socket() as probe:
        probe.bind(('127.0.0.1', 0))
        port = str(probe.getsockname()[1])
    # One thread a process, so that one rank and two do the same arithmetic.
    environment = {
        **os.environ,
        'PYTHON': sys.executable,
        'PORT': port,
        'OMP_NUM_THREADS': '1',
        'CUDA_VISIBLE_DEVICES': '',
    }
    command = [str(word) for word in (ROOT / 'tools' / script, *words)]
    return subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=600
    )


def test_the_paper_command_names_the_missing_data_and_runs_after_simulate(
    darkped, tmp_path, monkeypatch
):
    result = run('dist_train.sh', PAPER, 1, cwd=tmp_path)
    assert result.returncode == 2 and 'Traceback' not in result.stderr
    for word in (
        'data/kitti',
        'data/edgar',
        'DARKPED_DATA',
        'darkped simulate',
        'darkped demo lidar',
    ):
        assert word in result.stderr

    monkeypatch.chdir(tmp_path)
    assert darkped('simulate', '--scale', 0.03)[0] == 0
    result = run(
        'dist_train.sh',
        PAPER,
        1,
        *flags({'train_cfg.max_epochs': 1, 'train_dataloader.sampler.epoch_size': 4}),
        cwd=tmp_path,
    )
    assert result.returncode == 0, result.stderr
    assert '| self_train' in result.stdout and '4 simulated scans' in result.stdout
    assert (tmp_path / 'work_dirs' / 'pointpillars_itsus' / 'model.pth').exists()


def test_two_processes_label_and_score_as_one_does(data, tmp_path):
    options = {**TINY, **EAGER, 'stages.pretrain.train_dataloader.sampler.epoch_size': 160}
    result = run('dist_train.sh', SMALL, 2, '--work-dir', 'two', *flags(options), cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    result = run(
        'dist_train.sh',
        SMALL,
        1,
        '--work-dir',
        'one',
        *flags({**options, 'load_from': 'two/pretrain/model.pth'}),
        cwd=tmp_path,
    )
    assert result.returncode == 0, result.stderr
    result = run(
        'dist_test.sh',
        SMALL,
        'two/pretrain',
        2,
        '--work-dir',
        'again',
        *flags(options),
        cwd=tmp_path,
    )
    assert result.returncode == 0, result.stderr

    banks = (
        read_tensors(tmp_path / name / 'self_train' / 'epoch_1.pth')['self_training']['memory_bank']
        for name in ('one', 'two')
    )
    torch.testing.assert_close(*banks)
    one, *others = (
        json.loads((tmp_path / name / 'metrics.json').read_text())
        for name in ('one/pretrain', 'two/pretrain', 'again/test')
    )
    assert one['scans'] == 7
    assert others == [pytest.approx(one, abs=0.5)] * 2
