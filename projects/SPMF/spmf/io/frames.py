"""Images in order, from whatever the user points at: a file, a folder, labels or a video."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from numpy import ndarray

from darkped_core.errors import DarkpedError

from .images import IMAGE_SUFFIXES, check_size, images_in, read_image
from .truth import TRUTH_SUFFIXES, ImageSet, ImageTruth

VIDEO_SUFFIXES = ('.mp4', '.avi', '.mov', '.mkv', '.webm', '.m4v', '.mpg', '.mpeg', '.wmv')


class Frame(NamedTuple):
    """An image's id, its name, and the function that reads it or raises ``DarkpedError``."""

    id: int | str
    name: str
    read: Callable[[], ndarray]


@dataclass(frozen=True)
class Frames:
    """Images that are read one at a time, and only when asked for.

    Attributes:
        count: How many there are; a video's own figure may be a little off.
        entries: Yields them in order.
        category: The id to give to people.
    """

    count: int
    entries: Callable[[], Iterator[Frame]]
    category: int | str = 1


def read_labelled(labels: ImageSet, image: ImageTruth) -> ndarray:
    """Read an image, unless it is not the size that its boxes were drawn on."""
    pixels = read_image(labels.file(image))
    if image.size and image.size != pixels.shape[1::-1]:
        raise DarkpedError(
            f'{labels.file(image)} is {pixels.shape[1]} × {pixels.shape[0]} when upright, but '
            f'{labels.path} says {image.size[0]} × {image.size[1]}, so its boxes would not fit. '
            'Was it resized, or labelled without its EXIF rotation?'
        )
    return pixels


def open_frames(path: Path) -> Frames:
    """Open a source of images. Ids are a label file's own; otherwise they count from 1."""
    if not path.exists():
        raise DarkpedError(f'{path} does not exist. Give an image, a folder, labels or a video.')
    if path.suffix.lower() in VIDEO_SUFFIXES:
        return _open_video(path)
    if path.suffix.lower() in TRUTH_SUFFIXES:
        labels = ImageSet(path)
        labels.image_folder  # noqa: B018  (one message if it is missing, and not one an image)
        frames = [Frame(i.id, i.name, partial(read_labelled, labels, i)) for i in labels.images]
        return Frames(len(frames), partial(iter, frames), labels.category)
    files, root = (images_in(path), path) if path.is_dir() else ([path], path.parent)
    if not files:
        raise DarkpedError(f'{path} holds no images: {", ".join(IMAGE_SUFFIXES)}.')
    frames = [
        Frame(number, file.relative_to(root).as_posix(), partial(read_image, file))
        for number, file in enumerate(files, 1)
    ]
    return Frames(len(frames), partial(iter, frames))


def _open_video(path: Path) -> Frames:
    import cv2

    source = str(path.resolve())  # a path, whatever FFmpeg would make of a colon in the name
    video = cv2.VideoCapture(source)
    properties = cv2.CAP_PROP_FRAME_COUNT, cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT
    count, width, height = (int(video.get(name)) for name in properties)
    try:
        check_size(width, height)
        if not video.grab():
            raise ValueError('it is damaged, or its codec is unknown')
    except ValueError as error:
        raise DarkpedError(f'{path} cannot be read as a video: {error}.') from error

    def entries() -> Iterator[Frame]:
        video, number = cv2.VideoCapture(source), 0
        while (pixels := video.read()[1]) is not None:
            number += 1
            yield Frame(number, f'{path.stem}_{number:06d}', pixels.view)
        # Some containers only estimate their count, from the duration.
        if number < 0.98 * count - 2:
            raise DarkpedError(f'{path} is damaged: it ends after {number} of its {count} frames.')

    return Frames(max(count, 0), entries)
