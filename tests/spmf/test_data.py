"""Images, label files and transforms."""

import json
import shutil

import cv2
import numpy as np
import pytest
from mmengine.dataset import Compose
from PIL import Image

from darkped_core.engine.sampler import Ticket
from darkped_core.errors import DarkpedError
from spmf.datasets import LowLightPairs, PedestrianImages
from spmf.io.images import read_image
from spmf.io.truth import ImageSet
from spmf.transforms.colour import Darken
from spmf.transforms.crop import RandomPatch, SaccadeCrop, sort_out
from spmf.transforms.night import NightDarken, to_linear, to_srgb
from spmf.transforms.pack import PackImage, read_picture, write_picture

RGB = np.random.default_rng(0).integers(256, size=(6, 10, 3), dtype=np.uint8)


def test_grey_rgba_palette_and_16_bit_images(tmp_path):
    Image.fromarray(RGB[..., 0]).save(tmp_path / 'grey.png')
    Image.fromarray(np.dstack([RGB, RGB[..., 0]])).save(tmp_path / 'rgba.PNG')
    Image.fromarray(RGB).quantize().save(tmp_path / 'palette.png')
    cv2.imwrite(str(tmp_path / 'deep.tif'), RGB[..., ::-1].astype(np.uint16))
    np.testing.assert_array_equal(read_image(tmp_path / 'grey.png'), RGB[..., [0, 0, 0]])
    np.testing.assert_array_equal(read_image(tmp_path / 'rgba.PNG'), RGB[..., ::-1])
    np.testing.assert_array_equal(read_image(tmp_path / 'palette.png'), RGB[..., ::-1])
    # All of these values lie below one step of 8 bits.
    np.testing.assert_allclose(read_image(tmp_path / 'deep.tif'), RGB[..., ::-1] / 257, rtol=1e-6)


@pytest.mark.parametrize('suffix', ['jpg', 'png'])
def test_an_image_is_turned_upright_by_its_exif_tag(suffix, tmp_path):
    pixels, exif = np.zeros((32, 64, 3), np.uint8), Image.Exif()
    pixels[:16, :16], exif[0x0112] = 255, 6
    Image.fromarray(pixels).save(tmp_path / f'a.{suffix}', exif=exif)
    np.testing.assert_allclose(read_image(tmp_path / f'a.{suffix}'), np.rot90(pixels, -1), atol=8)


@pytest.mark.parametrize('suffix', ['jpg', 'png', 'bmp', 'tif', 'webp'])
def test_an_image_that_is_cut_short_is_named(suffix, tmp_path):
    whole = cv2.imencode(f'.{suffix}', cv2.resize(RGB, (300, 200)))[1].tobytes()
    (tmp_path / f'cut.{suffix}').write_bytes(whole[: len(whole) * 2 // 3])
    with pytest.raises(DarkpedError, match=f'cut.{suffix} cannot be read'):
        read_image(tmp_path / f'cut.{suffix}')


def coco(tmp_path, categories, annotations):
    content = {
        'images': [{'id': 7, 'file_name': 'a.png'}],
        'categories': [{'id': k, 'name': name} for k, name in enumerate(categories)],
        'annotations': [{'image_id': 7, 'bbox': [1, 2, 3, 4], **own} for own in annotations],
    }
    (tmp_path / 'a.json').write_text(json.dumps(content), encoding='utf-8-sig')
    return ImageSet(tmp_path / 'a.json')


def test_other_classes_are_background_and_riders_and_crowds_are_ignored(tmp_path):
    annotations = [{'category_id': k} for k in range(3)] + [{'category_id': 1, 'iscrowd': 1}]
    labels = coco(tmp_path, ['car', ' Person', 'rider'], annotations)
    assert labels.category == 1 and labels.images[0].ignored.tolist() == [False, True, True]


@pytest.mark.parametrize(
    ('categories', 'annotations', 'cause'),
    [
        (
            ['car', 'bus'],
            [{'category_id': 0}, {'category_id': 1}],
            'no class of people, only: car, bus',
        ),
        (['person'], [{'category_id': 0, 'bbox': [1, 2, 3]}], r'not \[x, y, width, height\]'),
        (['person'], [{'category_id': 0, 'bbox': [1, 2, -3, 4]}], 'negative size'),
        (['person'], [{'category_id': 0, 'image_id': 8}], 'image 8, which it does not list'),
    ],
)
def test_bad_labels_are_named(categories, annotations, cause, tmp_path):
    with pytest.raises(DarkpedError, match=cause):
        coco(tmp_path, categories, annotations)


def test_citypersons_reads_as_it_is_downloaded(shared, tmp_path):
    source = shared / 'scoring' / 'citypersons'
    (tmp_path / 'annotations').mkdir()
    shutil.copy(source / 'anno_val.mat', tmp_path / 'annotations')
    (tmp_path / 'leftImg8bit').symlink_to(source / 'leftImg8bit')
    pixels, boxes, ignored = read_picture(
        PedestrianImages(str(tmp_path / 'annotations' / 'anno_val.mat'), indices=1).load(0)
    )
    assert (
        pixels.shape == (1024, 2048, 3)
        and boxes[0].tolist() == [947, 406, 964, 446]
        and not ignored[0]
    )
    with pytest.raises(DarkpedError, match=r'499 images of .* are missing'):
        PedestrianImages(str(tmp_path / 'annotations' / 'anno_val.mat'))
    train = ImageSet(source / 'anno_train.mat').images
    assert (
        sum((~i.ignored & (i.boxes[:, 3] >= 50) & (i.visibility >= 0.65)).sum() for i in train)
        == 8505
    )


def test_an_image_of_another_size_than_its_labels_is_refused(images, tmp_path):
    folder = shutil.copytree(images, tmp_path / 'people')
    cv2.imwrite(str(folder / 'images' / 'val_00001.jpg'), RGB)
    with pytest.raises(DarkpedError, match='10 × 6 when upright'):
        PedestrianImages(str(folder / 'val.json'))[0]


def white_person():
    pixels = np.zeros((300, 500, 3), np.uint8)
    pixels[100:260, 200:264] = 255
    return write_picture({}, pixels, np.array([[200, 100, 264, 260]]), np.zeros(1, bool))


@pytest.mark.parametrize('seed', range(20))
def test_a_crop_holds_its_person_at_a_size_within_a_band_and_the_box_fits(seed):
    np.random.seed(seed)  # noqa: NPY002
    pixels, (box,), ignored = read_picture(
        SaccadeCrop(bands=[(20, 32), (96, 200)], stretch=1.3)(white_person())
    )
    x, y, width, height = cv2.boundingRect((pixels[..., 0] > 127).astype(np.uint8))
    np.testing.assert_allclose(box, [x, y, x + width, y + height], atol=0.7)
    assert pixels.shape == (255, 255, 3) and not ignored.any()
    assert 19 <= height <= 33 or 95 <= height <= 201


def test_a_person_who_is_too_small_or_too_cut_is_masked_only_at_the_corners_and_centre():
    boxes = np.array([[10.0, 10, 30, 90], [50, -100, 90, 80], [5, 5, 9, 15], [200, 0, 220, 50]])
    boxes, ignored = sort_out(boxes, np.zeros(4, bool), np.array([100, 100]), 16)
    assert boxes[~ignored].tolist() == [[10, 10, 30, 90]] and ignored.sum() == 6
    assert [45, -10, 55, 10] in boxes.tolist() and [65, 30, 75, 50] in boxes.tolist()


def test_darkening_is_the_papers_example_and_keeps_the_bright_twin():
    results = write_picture(
        {}, np.array([[[50, 100, 200]]], np.uint8), np.zeros((0, 4)), np.zeros(0, bool)
    )
    packed = Compose([Darken(1.1), PackImage()])(results)
    assert packed['inputs'].flatten().tolist() == [55, 110, 220]
    assert packed['data_samples'].bright.flatten().tolist() == [50, 100, 200]


def test_moving_one_half_of_a_pair_is_refused():
    with pytest.raises(DarkpedError, match='darkening last'):
        Compose([Darken(), SaccadeCrop(), PackImage()])(white_person())


def test_a_patch_is_the_same_in_both_halves_and_for_the_same_ticket(scenes):
    pairs, ticket = (
        LowLightPairs(
            str(scenes / 'lol' / 'train'), pipeline=[RandomPatch(), PackImage()], cache_mb=1
        ),
        Ticket(1),
    )
    ticket.seed = (0, 0, 0, 1)
    first, second = pairs[ticket], pairs[ticket]
    assert first['inputs'].equal(second['inputs']) and first['inputs'].shape == (3, 48, 48)
    assert (first['inputs'] - 0.2 * first['data_samples'].bright).abs().mean() < 1


def test_night_is_a_share_of_linear_light_with_shot_noise():
    levels = np.linspace(0, 1, 50).reshape(5, 10)
    np.testing.assert_allclose(to_srgb(to_linear(levels)), levels, atol=1e-6)
    even = NightDarken(
        (0.25, 0.25),
        unevenness=0,
        lamps=0,
        cast=0,
        full_well=(1000, 1000),
        read_noise=(0, 0),
        blur=0,
    )
    light = to_linear(
        even.darkened(np.full((200, 200, 3), 255, np.uint8), np.random.default_rng(0)) / 255
    )
    assert light.mean() == pytest.approx(0.25, rel=0.01)
    assert light.var() == pytest.approx(0.25 / 1000, rel=0.2)
