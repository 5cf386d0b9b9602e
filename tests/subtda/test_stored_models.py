"""Tiny models of each released format. Never regenerate them: they must open as they are."""

from pathlib import Path

import numpy as np
import pytest

from subtda import PedestrianDetector
from subtda.io.labels import read_labels

FOLDER = Path(__file__).with_name('format_1')


def scan():
    x, y = np.mgrid[-6:6:0.13, -6:6:0.13].reshape(2, -1)
    turn, z = np.mgrid[0:6:0.5, -0.96:0.8:0.07].reshape(2, -1)
    column = np.column_stack([3.03 + 0.2 * np.cos(turn), 1.01 + 0.25 * np.sin(turn), z])
    return np.concatenate([np.column_stack([x, y, 0 * x - 1]), column])


@pytest.mark.parametrize('name', ['voting', 'pillars', 'second'])
def test_a_stored_model_gives_its_stored_detections(name, fp32):
    expected = read_labels(FOLDER / f'{name}.txt', scored=True)
    boxes, scores = PedestrianDetector(FOLDER / f'{name}.pth', score_thr=0, device='cpu')(scan())
    np.testing.assert_allclose(boxes[:1], expected.boxes, atol=2e-3)
    np.testing.assert_allclose(scores[:1], expected.scores, atol=1e-3)
