"""Tiny models of each released format. Never regenerate them: they must open as they are."""

from pathlib import Path

import numpy as np
import pytest

from spmf import ImageDetector

FOLDER = Path(__file__).with_name('format_1')


def image():
    y, x, channel = np.mgrid[:96, :128, :3]
    return (40 + 39 * np.sin(x * x / 400 + channel) * np.cos(y * x / 900 + y / 7)).astype(np.uint8)


@pytest.mark.parametrize('name', ['spmf', 'night'])
def test_a_stored_model_gives_its_stored_detections(name, fp32):
    boxes, scores = ImageDetector(FOLDER / f'{name}.pth', score_thr=0, device='cpu')(image())
    expected = np.loadtxt(FOLDER / f'{name}.txt')
    np.testing.assert_allclose(boxes[0], expected[:4], atol=0.05)
    np.testing.assert_allclose(scores[0], expected[4], atol=1e-3)
