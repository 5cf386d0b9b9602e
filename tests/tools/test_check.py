import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from tests.helpers import TINY, flags


@pytest.fixture
def road(simulated, tmp_path, monkeypatch):
    monkeypatch.setenv('DARKPED_DATA', str(shutil.copytree(simulated, tmp_path / 'data')))
    return tmp_path / 'data' / 'kitti'


def rewrite(folder, change):
    for path in (folder / 'labels').iterdir():
        rows = [line.split() for line in path.read_text().splitlines()]
        changed = (change(np.array(row[:7], float)) for row in rows)
        path.write_text(
            ''.join(
                f'{" ".join(map(str, box))} {row[7]}\n'
                for box, row in zip(changed, rows, strict=True)
            )
        )


def test_sound_data_passes(road, darkped):
    status, out, _ = darkped('check', road)
    assert status == 0 and 'Simulated scans' in out and out.endswith('Nothing is wrong.\n')


@pytest.mark.parametrize(
    ('change', 'words', 'stops'),
    [
        (lambda b: b + [0, 0, 9, 0, 0, 0, 0], 'hold no point', True),
        (lambda b: b - [0, 0, b[5] / 2, 0, 0, 0, 0], 'add half of the height', False),
        (lambda b: b[[0, 1, 2, 5, 4, 3, 6]], 'seem swapped', False),
        (lambda b: b * [1, 1, 1, 1, 1, 1, 180 / np.pi], 'degrees', False),
        (lambda b: b * [*[1000] * 6, 1], 'millimetres', True),
        (lambda b: b - [99, 0, 0, 0, 0, 0, 0], 'outside the range', True),
    ],
)
def test_each_cause_of_no_ap_is_named_and_training_stops_only_for_the_worst(
    change, words, stops, road, darkped, tmp_path
):
    rewrite(road, change)
    status, out, _ = darkped('check', road)
    assert words in out and status == 2 * stops and 'Nothing is wrong' not in out
    status, out, error = darkped(
        'train',
        'subt/pointpillars_source_small.py',
        '--work-dir',
        tmp_path / 'run',
        *flags({**TINY, 'train_dataloader.dataset.pipeline.0.min_points': 0}),
    )
    assert status == 2 * stops and words in (error if stops else out)


def test_stray_and_missing_labels_and_leaks_between_splits(road, darkped):
    first, last = (road / 'ImageSets' / f'{split}.txt' for split in ('train', 'val'))
    train, val = first.read_text().split(), last.read_text().split()
    (road / 'labels' / train[1]).with_suffix('.txt').rename(road / 'labels' / 'stray.txt')
    (scan,) = road.glob(f'points/{train[0]}.*')
    shutil.copy(scan, scan.with_stem(val[0]))
    status, out, _ = darkped('check', road)
    assert status == 2 and 'label files have no scan: stray' in out
    assert (
        f'labels that cannot be read: {train[1]}' in out
        and f'in both train and val: {val[0]}' in out
    )


@pytest.mark.parametrize(
    ('change', 'words'),
    [
        (lambda x, y, w, h: [x / 320, y / 224, w / 320, h / 224], 'shares of the image'),
        (lambda x, y, w, h: [x, y, x + w, y + h], 'two corners'),
        (lambda x, y, w, h: [x + 320, y, w, h], 'outside their images'),
        (lambda x, y, w, h: [x, y, w, h], 'Nothing is wrong'),
    ],
)
def test_image_labels_in_another_convention(change, words, images, darkped, tmp_path):
    path = shutil.copytree(images, tmp_path / 'people') / 'train.json'
    content = json.loads(path.read_text())
    for annotation in content['annotations']:
        annotation['bbox'] = change(*annotation['bbox'])
    path.write_text(json.dumps(content))
    assert words in darkped('check', path)[1]


def test_check_score_and_help_do_not_import_the_training_stack(simulated, images, tmp_path):
    (tmp_path / 'none.json').write_text('[]')
    runs = [
        ['check', simulated / 'edgar'],
        ['check', images / 'val.json'],
        ['score', images / 'val.json', tmp_path / 'none.json'],
    ]
    code = f"""
import sys
from darkped.cli import build_parser, main
build_parser()
assert 'numpy' not in sys.modules
assert not any(map(main, {[list(map(str, run)) for run in runs]}))
assert not {{'torch', 'mmengine'}} & set(sys.modules)
"""
    subprocess.run([sys.executable, '-c', code], check=True)
