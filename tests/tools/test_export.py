import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

from darkped_core.model_file import ModelFile
from spmf import ImageDetector
from subtda import PedestrianDetector
from subtda.detector import BUILTIN
from subtda.geometry import rotation
from subtda.io.scan_set import ScanSet
from tests.helpers import build, image_sample, last_stage

pytestmark = pytest.mark.skipif(torch.__version__ < '2.6', reason='export needs torch 2.6')
PILLARS = Path(__file__).parents[1] / 'subtda' / 'format_1' / 'pillars.pth'
# Nothing of darkped or torch can be imported here.
RUN = """
import sys
sys.modules.update(dict.fromkeys(['torch', 'darkped_core', 'subtda', 'spmf']))
import numpy as np, onnxruntime
session = onnxruntime.InferenceSession('model.onnx')
results = (session.run(None, {session.get_inputs()[0].name: x}) for x in np.load('in.npz').values())
np.savez('out.npz', *(np.column_stack(result) for result in results))
"""


def assert_agrees(detector, inputs, folder, atol):
    np.savez(folder / 'in.npz', *inputs)
    result = subprocess.run([sys.executable, '-c', RUN], cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0 and 'onnxruntime:' not in result.stderr, result.stderr
    total = 0
    for given, exported in zip(inputs, np.load(folder / 'out.npz').values(), strict=True):
        expected = np.column_stack(detector(given))
        assert exported.shape == expected.shape and (np.diff(exported[:, -1]) <= 0).all()
        # Boxes with all but equal scores may have changed places.
        assert (abs(exported[:, None] - expected).max(2).min(1, initial=9) < atol).all()
        total += len(expected)
    assert total > 3


@pytest.fixture
def clouds(simulated):
    scans = ScanSet(simulated / 'edgar', 'val')
    first, second = (scans.points(name) for name in list(scans.files)[:2])
    tilted = (second[::2] @ rotation(0.1, -0.2).T).astype('f4')
    holed = np.vstack([np.zeros((5, 3), 'f4'), first, np.full((3, 3), np.nan, 'f4')])
    return [holed, tilted, first[:1], first[:0], holed[-3:], first + np.float32([0, 0, 9])]


def test_the_small_detector_with_its_levelling_and_the_robots_own_body(
    clouds, darkped, tmp_path, fp32
):
    model = ModelFile.read(BUILTIN)
    model.inference['own_body'] = list(range(40_000, 50_000))
    model.save(tmp_path / 'model.pth')
    assert darkped('export', tmp_path, '--out', tmp_path / 'model.onnx')[0] == 0
    assert_agrees(PedestrianDetector(tmp_path), clouds, tmp_path, 2e-3)


def test_pointpillars(clouds, darkped, tmp_path, fp32):
    threshold = float(PedestrianDetector(PILLARS, 0)(clouds[0]).scores[8:10].mean())
    assert (
        darkped('export', PILLARS, '--out', tmp_path / 'model.onnx', '--threshold', threshold)[0]
        == 0
    )
    assert_agrees(PedestrianDetector(PILLARS, threshold), clouds, tmp_path, 2e-3)


def test_the_night_model(images, darkped, tmp_path, fp32):
    torch.manual_seed(0)
    options = {
        'model.detector.backbone.depth': 18,
        'model.detector.bbox_head.in_channels': [128, 256, 512],
        'model.tallest': 100,
    }
    config = last_stage('spmf/spmf_night.py', **options).to_dict()['model']
    model = build(config)
    model.detector.bbox_head.output.weight.data[0] *= 8
    for module in model.modules():
        module.momentum = 1.0
    sum(model.loss(torch.rand(2, 3, 64, 64), [image_sample()] * 2).values())  # for its statistics
    ModelFile(config, {'score_thr': 0.05}, model.state_dict()).save(tmp_path / 'model.pth')
    assert (
        darkped('export', tmp_path, '--out', tmp_path / 'model.onnx', '--image-size', 320, 224)[0]
        == 0
    )
    pixels = cv2.imread(str(images / 'images' / 'val_00001.jpg'))
    assert_agrees(ImageDetector(tmp_path), [pixels, pixels // 8], tmp_path, 0.1)


def test_what_cannot_be_exported_is_one_message(camera_run, darkped, tmp_path):
    status, _, error = darkped('export', camera_run, '--out', tmp_path / 'model.onnx')
    assert status == 2 and 'corner detectors' in error and not list(tmp_path.iterdir())
