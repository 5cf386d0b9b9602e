import json
import re
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

from darkped_core.model_file import ModelFile
from subtda.adaptation import MAX_SCANS, choose_scans
from subtda.demo import run_demo
from subtda.detector import BUILTIN
from subtda.self_training.loop import SelfTrainingLoop
from tests.helpers import TINY_ADAPT, flags

TWO_ROUNDS = flags({**TINY_ADAPT, 'train_cfg.max_epochs': 2})


def assert_same_weights(a, b):
    torch.testing.assert_close(
        *(ModelFile.read(path).state_dict for path in (a, b)), atol=0, rtol=0
    )


def test_from_a_folder_of_scans_to_scored_detections(data, darkped, tmp_path):
    site, out = data / 'edgar', tmp_path / 'site'
    status, text, _ = darkped('adapt', site / 'points', '--out', out, *flags(TINY_ADAPT))
    assert status == 0 and re.search(r'moving sensor with 64 beams .* Height 0\.7\d m', text)
    assert Image.open(out / 'detections.png').width > 1000

    assert darkped('detect', out, site, '--split', 'val', '--out', tmp_path / 'found')[0] == 0
    assert len(list((tmp_path / 'found').iterdir())) == 7
    score = json.loads(darkped('score', site, tmp_path / 'found', '--split', 'val', '--json')[1])
    assert score['AP/3D@0.25'] > 60 and score['data'] == 'simulated'

    assert darkped('train', out / 'config.py', '--work-dir', tmp_path / 'again')[0] == 0
    assert_same_weights(out, tmp_path / 'again')
    status, _, error = darkped('adapt', site, '--out', out)
    assert status == 2 and 'earlier run' in error


def test_labels_are_never_read_and_an_interrupted_run_resumes(data, darkped, tmp_path, monkeypatch):
    assert darkped('adapt', data / 'edgar', '--out', tmp_path / 'whole', *TWO_ROUNDS)[0] == 0
    bare = shutil.copytree(
        data / 'edgar', tmp_path / 'bare', ignore=shutil.ignore_patterns('labels')
    )
    step = SelfTrainingLoop.step

    def die_in_the_second_round(loop, batch):
        if loop.epoch == 1:
            raise KeyboardInterrupt
        return step(loop, batch)

    with monkeypatch.context() as patch:
        patch.setattr(SelfTrainingLoop, 'step', die_in_the_second_round)
        assert darkped('adapt', bare, '--out', tmp_path / 'broken', *TWO_ROUNDS)[0] == 130
    assert darkped('adapt', bare, '--out', tmp_path / 'broken', '--resume')[0] == 0
    assert_same_weights(tmp_path / 'whole', tmp_path / 'broken')


def test_a_round_that_goes_wrong_is_undone(data, darkped, tmp_path):
    ruin = {
        'param_scheduler.eta_max': 3.0,
        'param_scheduler.pct_start': 0.6,
        'train_cfg.teacher': None,
        'train_dataloader.sampler.epoch_size': 12,
    }
    status, text, _ = darkped('adapt', data / 'edgar', '--out', tmp_path, *flags(TINY_ADAPT | ruin))
    assert status == 0 and 'Epoch 1 is undone' in text
    assert_same_weights(tmp_path, BUILTIN)


def test_a_single_scan_is_enough(data, darkped, tmp_path):
    scan = data / 'edgar' / 'points' / '000000.bin'
    status, text, _ = darkped(
        'adapt', scan, '--out', tmp_path, '--sensor-height', 0.8, *flags(TINY_ADAPT)
    )
    assert status == 0 and '1 of 1 scans' in text
    assert ModelFile.read(tmp_path).inference['leveller']['height'] == 0.8


@pytest.mark.parametrize('count', [1, 240, 241, 479, 480, 10_000])
def test_a_long_recording_is_sampled_from_end_to_end(count):
    chosen = choose_scans(count)
    assert len(set(chosen)) == min(count, MAX_SCANS)
    assert (chosen[0], chosen[-1]) == (0, count - 1) and (np.diff(chosen) > 0).all()


def test_detect_does_the_good_scans_and_lists_the_bad(data, darkped, tmp_path):
    scans, out = tmp_path / 'scans', tmp_path / 'out'
    scans.mkdir()
    shutil.copy(data / 'edgar' / 'points' / '000000.bin', scans / 'good.BIN')
    (scans / 'cut.bin').write_bytes((scans / 'good.BIN').read_bytes()[:-3])
    np.save(scans / 'nobody.npy', np.zeros((0, 3)))
    status, _, error = darkped('detect', 'builtin', scans, '--out', out)
    assert status == 2 and 'cut.bin' in error
    assert {path.name: bool(path.read_text()) for path in out.iterdir()} == {
        'good.txt': True,
        'nobody.txt': False,
    }


def test_detect_does_not_overwrite_labels(data, darkped, tmp_path):
    labels = shutil.copytree(data / 'edgar' / 'labels', tmp_path / 'labels')
    status, _, error = darkped('detect', 'builtin', data / 'edgar', '--out', labels)
    assert status == 2 and 'not detections' in error
    assert (labels / '000000.txt').read_text() == (
        data / 'edgar' / 'labels' / '000000.txt'
    ).read_text()


def test_the_demo_at_a_tiny_size(tmp_path):
    run_demo(tmp_path, scale=0.04)
    table = (tmp_path / 'results.md').read_text()
    assert 'simulated scans' in table and table.count('\n|') == 6
    assert Image.open(tmp_path / 'gallery.png').height > 500


@pytest.mark.slow
def test_the_demo_as_it_ships(darkped, tmp_path):
    status, text, _ = darkped('demo', 'lidar', '--out', tmp_path)
    rows = {
        line.split('|')[1].strip(): float(line.split('|')[4]) for line in text.splitlines()[-6:-2]
    }
    assert status == 0 and rows['darkped adapt'] > 80 and rows['PointPillars, source only'] > 20


def test_a_misspelt_option_is_one_message(data, darkped, tmp_path):
    status, _, error = darkped(
        'train', 'subt/builtin.py', '--work-dir', tmp_path, '--cfg-options', 'model.width=3'
    )
    assert status == 2 and "unexpected keyword argument 'width'" in error
