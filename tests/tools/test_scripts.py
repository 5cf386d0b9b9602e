"""The shell scripts, as a user runs them."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import torch

from darkped_core.model_file import ModelFile, read_tensors
from tests.helpers import EAGER, TINY, TINY_SPMF, assert_same, flags, train

ROOT = Path(__file__).parents[2]
PAPER, SMALL = (
    ROOT / 'configs' / 'subt' / f'pointpillars_itsus{size}.py' for size in ('', '_small')
)


def free_port():
    with socket.socket() as probe:
        probe.bind(('127.0.0.1', 0))
        return str(probe.getsockname()[1])


def start(script, *words, cwd, **variables):
    # One thread a process, so that one rank and two do the same arithmetic.
    own = {
        'PYTHON': sys.executable,
        'PORT': free_port(),
        'OMP_NUM_THREADS': '1',
        'CUDA_VISIBLE_DEVICES': '',
        'GLOO_SOCKET_IFNAME': 'lo',
    }
    command = [str(word) for word in (ROOT / 'tools' / script, *words)]
    pipes = dict(stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    return subprocess.Popen(command, cwd=cwd, env={**os.environ, **own, **variables}, **pipes)


def finish(process):
    out, error = process.communicate(timeout=600)
    return subprocess.CompletedProcess(process.args, process.returncode, out, error)


def run(*words, cwd):
    return finish(start(*words, cwd=cwd))


def two_nodes(script, *words, cwd):
    port = free_port()
    return [start(script, *words, cwd=cwd, NNODES='2', NODE_RANK=str(k), PORT=port) for k in (0, 1)]


def wait_for(pattern, folder, process):
    while not list(folder.glob(pattern)):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)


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


def test_two_nodes_label_and_score_as_one_process_when_a_rank_has_no_boxes(data, tmp_path):
    # Three scans are one batch to label, which leaves the second rank none.
    options = {**TINY, **EAGER, 'stages.self_train.train_dataloader.dataset.indices': 3}
    options['stages.self_train.train_cfg.labeller.budget'] = (0.34, 0)
    for node in map(
        finish,
        two_nodes('dist_train.sh', SMALL, 1, '--work-dir', 'two', *flags(options), cwd=tmp_path),
    ):
        assert node.returncode == 0, node.stderr
    train(SMALL, tmp_path / 'one', {**options, 'load_from': str(tmp_path / 'two' / 'pretrain')})
    one, two = (
        read_tensors(tmp_path / k / 'self_train' / 'pseudo_labels' / 'epoch_1.pt')
        for k in ('one', 'two')
    )
    torch.testing.assert_close(one, two, atol=1e-3, rtol=0)
    assert sorted(one['counts'].tolist()) == [0, 0, 1]
    assert_same(
        *(
            json.loads((tmp_path / k / 'pretrain' / 'metrics.json').read_text())['scans']
            for k in ('one', 'two')
        )
    )


def test_spmf_on_two_ranks_resumes_with_each_ranks_fusion_and_scores_as_one(
    images, darkped, tmp_path
):
    words = 'dist_train.sh', 'spmf/spmf_small.py', 2, '--work-dir', 'run', *flags(TINY_SPMF)
    assert (result := run(*words, cwd=tmp_path)).returncode == 0, result.stderr
    unbroken, joint = ModelFile.read(tmp_path / 'run').state_dict, tmp_path / 'run' / 'joint'
    first, second = read_tensors(joint / 'epoch_1.pth')['fused_features']
    assert not first['F1'].equal(second['F1'])

    for name in ('epoch_2.pth', 'model.pth', 'metrics.json'):
        (joint / name).unlink()
    assert (result := run(*words, '--resume', cwd=tmp_path)).returncode == 0, result.stderr
    assert_same(ModelFile.read(joint).state_dict, unbroken)

    darkped('test', 'spmf/spmf_small.py', joint, '--work-dir', tmp_path / 'one', *flags(TINY_SPMF))
    one, two = (
        json.loads((folder / 'metrics.json').read_text())
        for folder in (tmp_path / 'one' / 'test', joint)
    )
    assert one == two and one['images'] == 3


def test_a_dead_rank_ends_the_job(data, tmp_path):
    options = flags({**TINY, 'train_cfg.max_epochs': 10_000})
    nodes = two_nodes('dist_train.sh', SMALL, 1, '--work-dir', 'run', *options, cwd=tmp_path)
    try:
        wait_for('run/pretrain/epoch_*.pth', tmp_path, nodes[0])
        psutil.Process(nodes[1].pid).children()[0].kill()
        assert all(finish(node).returncode for node in nodes)
    finally:
        for node in nodes:
            node.terminate()


def test_a_run_killed_again_and_again_ends_with_the_weights_of_an_unbroken_one(data, tmp_path):
    options = flags({**TINY, **EAGER, 'train_cfg.max_epochs': 2})
    words = 'dist_train.sh', SMALL, 1, *options, '--resume', '--work-dir'
    assert run(*words, 'whole', cwd=tmp_path).returncode == 0
    # After a stage's last checkpoint, between the stages, and after a relabelling
    for moment in (
        'pretrain/epoch_2.pth',
        'pretrain/metrics.json',
        'self_train/pseudo_labels/epoch_2.pt',
    ):
        process = start(*words, 'broken', cwd=tmp_path)
        wait_for(moment, tmp_path / 'broken', process)
        process.kill()
        finish(process)
    # And as a kill while saving leaves it
    (tmp_path / 'broken' / 'self_train' / '.0123.pth').write_bytes(b'PK')
    (tmp_path / 'broken' / 'self_train' / 'last_checkpoint').write_text('')
    assert (result := run(*words, 'broken', cwd=tmp_path)).returncode == 0, result.stderr
    assert_same(*(ModelFile.read(tmp_path / name).state_dict for name in ('whole', 'broken')))
