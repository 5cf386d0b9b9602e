import json
import shutil

import cv2
import numpy as np
import pytest

from darkped_core.errors import DarkpedError
from spmf import ImageDetector


def results(folder):
    return json.loads((folder / 'detections.json').read_text())


def test_an_image_a_folder_and_a_coco_file_agree_and_its_ids_are_kept(
    camera_run, images, darkped, tmp_path
):
    folder = shutil.copytree(images, tmp_path / 'people')
    content = {
        'images': [{'id': 41, 'file_name': 'val_00002.jpg'}],
        'categories': [{'id': 0, 'name': 'person'}],
    }
    (folder / 'own.json').write_text(json.dumps(content))
    sources = {'a': folder / 'images' / 'val_00002.jpg', 'b': folder, 'c': folder / 'own.json'}
    for name, source in sources.items():
        assert darkped('detect', camera_run, source, '--out', tmp_path / name, '--pictures')[0] == 0
    a, b, c = (
        [row['bbox'] for row in results(tmp_path / k) if 'val_00002' in row['file_name']]
        for k in 'abc'
    )
    assert a == b == c != []
    assert {(row['image_id'], row['category_id']) for row in results(tmp_path / 'c')} == {(41, 0)}
    assert cv2.imread(str(tmp_path / 'a' / 'pictures' / 'val_00002.jpg.jpg')).shape == (224, 320, 3)
    boxes, _ = ImageDetector(camera_run)(cv2.imread(str(sources['a']))[..., ::-1])
    np.testing.assert_allclose(boxes[:, :2], np.array(a)[:, :2], atol=0.01)


def write_video(path, images, count):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*'MJPG'), 10, (320, 224))
    for image in sorted((images / 'images').iterdir())[:count]:
        writer.write(cv2.imread(str(image)))
    writer.release()
    return path


def test_a_video_and_one_that_breaks_off(camera_run, images, darkped, tmp_path):
    video = write_video(tmp_path / 'walk.AVI', images, 12)
    assert 'in 12 images' in darkped('detect', camera_run, video, '--out', tmp_path / 'a')[1]
    assert results(tmp_path / 'a')[-1]['file_name'] == 'walk_000012'
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    status, _, error = darkped('detect', camera_run, video, '--out', tmp_path / 'b')
    assert status == 2 and 'of its 12 frames' in error and results(tmp_path / 'b')


def test_a_damaged_image_is_listed_and_never_scored_as_empty(camera_run, images, darkped, tmp_path):
    folder = shutil.copytree(images, tmp_path / 'people')
    (folder / 'images' / 'val_00002.jpg').write_text('not an image')
    status, out, error = darkped('detect', camera_run, folder / 'val.json', '--out', tmp_path / 'a')
    assert status == 2 and 'in 2 images' in out and 'val_00002.jpg' in error
    status, _, error = darkped('score', folder / 'val.json', tmp_path / 'a')
    assert status == 2 and 'not searched, such as val_00002.jpg' in error


@pytest.mark.parametrize('shape', [(1, 1, 3), (1, 700), (70, 3, 4), (64, 64, 3)])
def test_tiny_and_black_images(shape, camera_run):
    detector = ImageDetector(camera_run, 0.5)
    assert detector(np.zeros(shape, np.uint8)).boxes.shape == (0, 4)
    assert detector.relight(np.zeros(shape, np.uint16)).shape == (*shape[:2], 3)


@pytest.mark.parametrize(
    'pixels',
    [np.zeros((3, 9, 9)), np.full((9, 9, 3), 200.0), np.zeros((0, 9, 3)), np.full((9, 9), np.nan)],
)
def test_an_array_that_is_no_image_is_refused(pixels, camera_run):
    with pytest.raises(DarkpedError, match='not an image'):
        ImageDetector(camera_run)(pixels)


def test_a_model_of_the_other_half_is_one_message(camera_run, images, simulated, darkped, tmp_path):
    from subtda.detector import BUILTIN

    assert (
        'cannot take scans'
        in darkped('detect', camera_run, simulated / 'edgar', '--out', tmp_path)[2]
    )
    assert 'cannot take images' in darkped('detect', BUILTIN, images, '--out', tmp_path)[2]
    assert (
        'only relights' in darkped('detect', camera_run / 'enhance', images, '--out', tmp_path)[2]
    )


def test_view_draws_labels_and_detections(camera_run, images, darkped, tmp_path):
    darkped('detect', camera_run, images / 'val.json', '--out', tmp_path)
    for name, boxes in (
        ('a', ['--detections', tmp_path]),
        ('b', ['--model', camera_run]),
        ('c', []),
    ):
        assert (
            darkped('view', images / 'val.json', *boxes, '--out', tmp_path / f'{name}.png')[0] == 0
        )
    a, b, c = (cv2.imread(str(tmp_path / f'{name}.png')).astype(int) for name in 'abc')
    assert abs(a - b).mean() < 0.2 * abs(a - c).mean()


def test_the_demo_at_a_tiny_size(tmp_path):
    from spmf.demo import run_demo

    run_demo(tmp_path, scale=0.01)
    assert (
        '4 simulated images' in (tmp_path / 'camera.md').read_text()
        and (tmp_path / 'scenes.png').exists()
    )


@pytest.mark.slow
def test_the_demo_as_it_ships(darkped, tmp_path):
    assert darkped('demo', 'camera', '--out', tmp_path)[0] == 0
    alone, joint = (
        json.loads((tmp_path / 'spmf' / stage / 'metrics.json').read_text())
        for stage in ('detect', 'joint')
    )
    assert joint['COCO AP/0.5'] > max(80, alone['COCO AP/0.5'])
