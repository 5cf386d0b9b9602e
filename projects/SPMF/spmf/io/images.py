"""One image from one file."""

from pathlib import Path

import numpy as np
from numpy import ndarray

from darkped_core.errors import DarkpedError
from darkped_core.files import atomic

IMAGE_SUFFIXES = ('.jpg', '.jpeg', '.png', '.bmp', '.tif', '.tiff', '.webp', '.pgm', '.ppm')
MAX_PIXELS = 80_000_000


def check_size(width: int, height: int) -> None:
    """Refuse an image past the limit, before it is decoded."""
    if width * height > MAX_PIXELS:
        raise ValueError(f'it has {width:,} × {height:,} pixels, and the limit is {MAX_PIXELS:,}')


def read_image(path: Path) -> ndarray:
    """Return ``(H, W, 3)`` BGR, upright by its EXIF tag and without alpha.

    It is uint8, or float32 from 0 to 255 for a 16-bit file, whose shadows 8 bits would lose.
    """
    import cv2
    from PIL import Image

    try:
        # Pillow reads the header alone; OpenCV keeps 16 bits of colour, and is faster.
        with Image.open(path) as header:
            check_size(*header.size)
        pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
        if pixels is None:
            raise ValueError('it is cut short or damaged')
        return eight_bit_scale(pixels)
    except Exception as error:  # each library has its own kinds
        raise DarkpedError(f'{path} cannot be read as an image: {error}.') from error


def eight_bit_scale(pixels: ndarray) -> ndarray:
    """Put uint8, uint16, or floats from 0 to 1, on the scale from 0 to 255."""
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype == np.uint16:
        return pixels / np.float32(257)
    if pixels.dtype.kind != 'f' or not (pixels.min() >= 0 and pixels.max() <= 1):
        raise ValueError('pixels must be uint8, uint16, or floats from 0 to 1')
    return pixels.astype(np.float32) * 255


def write_image(path: Path, pixels: ndarray) -> None:
    """Write uint8 BGR in the format of the suffix, whole or not at all."""
    import cv2

    with atomic(path) as partial:
        partial.write_bytes(cv2.imencode(path.suffix, pixels)[1].tobytes())


def images_in(folder: Path) -> list[Path]:
    """Return the images in a folder and below it, by name, without hidden ones."""
    return sorted(
        path
        for path in folder.rglob('*')
        if path.suffix.lower() in IMAGE_SUFFIXES
        and not any(part.startswith('.') for part in path.relative_to(folder).parts)
    )
