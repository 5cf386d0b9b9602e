import json
import subprocess
import sys
import tarfile

import numpy as np
import pytest

from subtda.io.labels import write_labels
from subtda.io.scan_set import ScanSet
from tests.helpers import person, write_set


@pytest.fixture
def folders(tmp_path):
    root = write_set(tmp_path / 'set', dict.fromkeys('ab', np.ones((1, 3))), {})
    write_labels(root / 'labels' / 'a.txt', np.array([person(3, 0), person(-3, 0)]))
    write_labels(root / 'labels' / 'b.txt', np.array([person(3, 0)]))
    write_labels(tmp_path / 'found' / 'a.txt', np.array([person(3, 0)]), [0.9])
    (root / 'ImageSets').mkdir()
    (root / 'ImageSets' / 'val.txt').write_text('a\n')
    return root, tmp_path / 'found'


def test_kittis_twelve_figures(shared, darkped, tmp_path):
    with tarfile.open(shared / 'scoring' / 'kitti.tar.xz') as archive:
        archive.extractall(tmp_path, filter='data')
    result = json.loads(
        darkped('score', tmp_path / 'label_2', tmp_path / 'detections', '--json')[1]
    )
    expected = json.loads((shared / 'scoring' / 'kitti_expected.json').read_text())
    figures = {
        f'AP/{kind}@{iou}/{level}': ap
        for iou, kinds in expected.items()
        for kind, levels in kinds.items()
        for level, ap in levels.items()
    }
    assert len(figures) == 12 and result['rule'] == 'KITTI'
    assert {name: result[name] for name in figures} == pytest.approx(figures, abs=0.05)


def test_lidar_frame_detections_score_against_a_kitti_folder(shared, darkped, tmp_path):
    scans = ScanSet(shared / 'lidar' / 'kitti')
    for k, name in enumerate(scans.files):
        boxes = scans.labels(name).boxes[scans.labels(name).people]
        write_labels(tmp_path / 'found' / f'{name}.txt', boxes, np.full(len(boxes), 0.9 - 0.01 * k))
        kitti = (scans.label_folder / f'{name}.txt').read_text().splitlines()
        (tmp_path / f'{name}.txt').write_text(
            ''.join(f'{line} {0.9 - 0.01 * k}\n' for line in kitti)
        )
    ours, theirs = (
        json.loads(darkped('score', scans.root, found, '--json')[1])
        for found in (tmp_path / 'found', tmp_path)
    )
    assert ours['AP/3D@0.5/hard'] == theirs['AP/3D@0.5/hard'] > 30


def test_split_and_range(folders, darkped):
    for words, expected in (
        ([], '50.00'),
        (['--range', 'paper'], '100.00'),
        (['--range', '0,-1,9,1'], '100.00'),
        (['--range', -9, -9, 9, 9], '50.00'),
    ):
        status, out, _ = darkped('score', *folders, '--split', 'val', *words)
        assert status == 0 and out.count(f' {expected} |') == 5 and 'interpolated' in out


def test_a_scan_without_a_detection_file_is_an_error(folders, darkped):
    status, _, error = darkped('score', *folders)
    assert status == 2 and 'b.txt is missing' in error


def test_labels_given_as_detections_are_refused(folders, darkped):
    status, _, error = darkped('score', folders[0], folders[0] / 'labels')
    assert status == 2 and 'needs its score' in error


def test_scoring_does_not_import_torch(folders):
    program = 'import sys; from darkped.cli import main; main(sys.argv[1:]); print(*sys.modules)'
    out = subprocess.check_output(
        [sys.executable, '-c', program, 'score', *folders, '--split', 'val'], text=True
    )
    assert '50.00' in out and 'torch' not in out.split()
