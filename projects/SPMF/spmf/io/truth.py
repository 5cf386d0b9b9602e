"""Labelled images: COCO JSON, and CityPersons as ``.mat`` or JSON."""

import json
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy import ndarray

from darkped_core.errors import DarkpedError
from darkped_core.files import read_text

TRUTH_SUFFIXES = ('.json', '.mat')
MAX_BOXES = 10_000
_PEOPLE = {'person', 'persons', 'pedestrian', 'pedestrians', 'human', 'worker', 'miner'}
# Neither to be found nor to be held against a detector.
_NEUTRAL = {'rider', 'cyclist', 'people', 'crowd', 'group', 'ignore', 'dontcare', 'person?'}
_NEUTRAL |= {'sitting person', 'person (other)', 'other person', 'person group', 'ignore region'}


@dataclass(frozen=True)
class ImageTruth:
    """One image's labels.

    Attributes:
        id: As its file gives it.
        name: The image's file name.
        boxes: ``(N, 4)`` x, y, width, height in pixels; float64, so that limits compare exactly.
        ignored: ``(N,)`` true for an ignore region.
        visibility: ``(N,)`` the visible share of each box; NaN where none is given.
        size: Width and height, if the file gives them.
    """

    id: int | str
    name: str
    boxes: ndarray
    ignored: ndarray
    visibility: ndarray
    size: tuple[int, int] | None = None


def corners(boxes: ndarray) -> ndarray:
    """Turn x, y, width, height ``(N, 4)`` into x0, y0, x1, y1."""
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


def sized(boxes: ndarray) -> ndarray:
    """Turn x0, y0, x1, y1 ``(N, 4)`` into x, y, width, height."""
    return np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])


def read_json(path: Path) -> Any:
    """Read a JSON file, naming the place of any mistake in it."""
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise DarkpedError(f'{path} is not valid JSON, or is cut short: {error}.') from error


def checked_boxes(rows: Any) -> ndarray:
    """Return one image's boxes as ``(N, 4)`` x, y, width, height, or raise ``ValueError``."""
    if len(rows) > MAX_BOXES:
        raise ValueError(f'an image has {len(rows):,} boxes, and the limit is {MAX_BOXES:,}')
    if any(len(row) != 4 for row in rows):
        raise ValueError('a bbox is not [x, y, width, height]')
    boxes = np.array(rows, float).reshape(-1, 4)
    if not (abs(boxes) < 1e9).all() or (boxes[:, 2:] < 0).any():
        raise ValueError('a bbox has a negative size, or a value that is not a finite number')
    return boxes


class ImageSet:
    """The images that a label file lists.

    Args:
        path: A COCO ``.json``, or CityPersons' ``anno_train.mat``, ``anno_val.mat`` or
            ``val_gt.json``.
        image_folder: By default, it is looked for beside the file.

    Attributes:
        images: In the file's order.
        category: The id that the file gives to people.
        simulated: Whether darkped generated the images.
    """

    def __init__(self, path: Path, image_folder: Path | None = None) -> None:
        self.path, self._given_folder = path, image_folder
        self.category: int | str = 1
        self.simulated = False
        if not path.is_file():
            raise DarkpedError(f'{path} does not exist.')
        try:
            self.images = self._read_mat() if path.suffix.lower() == '.mat' else self._read_coco()
        except DarkpedError:
            raise
        except Exception as error:  # any part of the file may be of the wrong kind
            cause = f'it lacks the entry {error}' if isinstance(error, KeyError) else error
            raise DarkpedError(
                f"{path} cannot be read as labels: {cause}. Give COCO JSON or CityPersons' .mat."
            ) from error

    def _read_mat(self) -> list[ImageTruth]:
        from scipy.io import loadmat

        (cells,) = (value for key, value in loadmat(self.path).items() if key.startswith('anno'))
        images = []
        for number, cell in enumerate(cells.ravel(), 1):
            # The file's own types are as small as uint8, in which an area overflows.
            rows = cell['bbs'][0, 0].astype(float).reshape(-1, 10)
            visibility = rows[:, 8] * rows[:, 9] / np.maximum(rows[:, 3] * rows[:, 4], 1)
            name, boxes = str(cell['im_name'][0, 0][0]), checked_boxes(rows[:, 1:5])
            images.append(ImageTruth(number, name, boxes, rows[:, 0] != 1, visibility))
        return images

    def _read_coco(self) -> list[ImageTruth]:
        content = read_json(self.path)
        if not isinstance(content, dict):
            raise ValueError('it is a list, as detections are, with no "images"')
        info = content.get('info')
        self.simulated = isinstance(info, dict) and info.get('simulated') is True
        annotations = content.get('annotations', [])
        people, neutral = self._categories(content.get('categories', []), annotations)
        by_image = defaultdict(list)
        for annotation in annotations:
            if annotation.get('category_id', 1) in people | neutral:
                by_image[annotation['image_id']].append(annotation)
        ids = {image['id'] for image in content['images']}
        if not ids or len(ids) < len(content['images']):
            raise ValueError('two images have the same id' if ids else 'it lists no images')
        if strays := by_image.keys() - ids:
            raise ValueError(f'it has boxes of image {strays.pop()!r}, which it does not list')
        return [_coco_image(image, by_image[image['id']], neutral) for image in content['images']]

    def _categories(self, listed: list[Any], annotations: list[Any]) -> tuple[set[Any], set[Any]]:
        """Return the ids of people, and of the classes that count as ignore regions."""
        names = {entry['id']: str(entry['name']).strip().lower() for entry in listed}
        used = {annotation.get('category_id', 1) for annotation in annotations}
        people = {key for key, name in names.items() if name in _PEOPLE}
        if not people and len(used) > 1:
            raise DarkpedError(
                f'{self.path} has no class of people, only: {", ".join(names.values()) or used}. '
                "Name that class 'person'."
            )
        people = people or used or {1}
        self.category = min(people & used or people)
        return people, {key for key, name in names.items() if name in _NEUTRAL} - people

    @cached_property
    def image_folder(self) -> Path:
        """The folder that holds the images; raises ``DarkpedError`` if there is none."""
        here, split = self.path.parent, 'train' if 'train' in self.path.name else 'val'
        places = [here / 'images', here, here / self.path.stem, here.parent / 'images']
        places += [here.parent / self.path.stem.partition('_')[2]]  # COCO: instances_val2017
        places += [root / 'leftImg8bit' / split for root in (here, here.parent)]
        places = [self._given_folder] if self._given_folder else list(dict.fromkeys(places))
        for place in places:
            if any(_image_file(place, image.name).is_file() for image in self.images[:100]):
                return place
        raise DarkpedError(
            f'The images of {self.path}, such as {self.images[0].name}, are not in '
            f'{", ".join(map(str, places))}. Put them in {places[0]}.'
        )

    def file(self, image: ImageTruth) -> Path:
        """Return where an image's pixels are."""
        return _image_file(self.image_folder, image.name)


def _image_file(folder: Path, name: str) -> Path:
    # Cityscapes has a folder for each city, which its labels leave out.
    in_city = folder.parent.name == 'leftImg8bit' and '/' not in name
    return folder / name.partition('_')[0] / name if in_city else folder / name


def _coco_image(image: dict[str, Any], annotations: list[Any], neutral: set[Any]) -> ImageTruth:
    ignored = [
        any(int(a.get(flag) or 0) for flag in ('iscrowd', 'ignore'))
        or a.get('category_id') in neutral
        for a in annotations
    ]
    size = image.get('width'), image.get('height')
    return ImageTruth(
        image['id'],
        str(image['im_name'] if 'im_name' in image else image['file_name']).replace('\\', '/'),
        checked_boxes([a['bbox'] for a in annotations]),
        np.array(ignored, bool),
        np.array([a.get('vis_ratio') for a in annotations], float).reshape(len(annotations)),
        (int(size[0]), int(size[1])) if size[0] and size[1] else None,
    )
