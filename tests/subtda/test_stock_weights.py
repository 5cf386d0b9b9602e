"""Starting from a checkpoint that MMDetection3D wrote."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from subtda import PedestrianDetector
from subtda.io.points import read_points
from tests.helpers import TINY, flags

STOCK = {'pointpillars': 'pointpillars_hv_secfpn_kitti.py', 'second': 'second_hv_secfpn_kitti.py'}


@pytest.mark.slow
@pytest.mark.parametrize('detector', STOCK)
def test_its_pedestrians_are_the_same_here_and_it_self_trains(
    detector, shared, data, darkped, tmp_path, fp32
):
    if not (classic := os.environ.get('CLASSIC_PYTHON')):
        pytest.skip('set CLASSIC_PYTHON to the classic stack; see docs/install.md')
    points = read_points(shared / 'lidar' / 'timing_scan.bin', intensity=True)
    np.save(tmp_path / 'scan.npy', points)
    script = Path(__file__).with_name('classic_checkpoint.py')
    subprocess.run(
        [classic, script, STOCK[detector], tmp_path / 'scan.npy', tmp_path],
        check=True,
        stdout=subprocess.DEVNULL,
        env={**os.environ, 'OMP_NUM_THREADS': '1'},
    )

    options = {
        **TINY,
        'load_from': tmp_path / 'stock.pth',
        'train_dataloader.sampler.epoch_size': 1,
        'train_dataloader.batch_size': 1,
    }
    options |= {
        'test_dataloader.dataset.indices': 1,
        'stages.self_train.train_dataloader.dataset.indices': 1,
    }
    status, out, _ = darkped(
        'train', f'subt/{detector}_from_mmdet3d.py', '--work-dir', tmp_path / 'run', *flags(options)
    )
    assert status == 0 and '| self_train' in out

    boxes, scores = PedestrianDetector(tmp_path / 'run' / 'pretrain', 0, sensor_height=1.73)(points)
    stock = np.load(tmp_path / 'stock.npz')
    assert len(scores) > 10
    np.testing.assert_allclose(scores, stock['scores'], atol=1e-4)
    theirs = stock['boxes']
    theirs[:, 6] = np.angle(np.exp(1j * theirs[:, 6]))  # ours lie within ±π
    # Boxes with all but equal scores may have changed places.
    assert abs(boxes[:, None] - theirs).max(2).min(1).max() < 2e-3
