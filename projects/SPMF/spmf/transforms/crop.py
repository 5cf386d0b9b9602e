"""Training crops."""

from collections.abc import Sequence

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmengine.registry import TRANSFORMS
from numpy import ndarray

from darkped_core.engine.sampler import sample_rng

from ..window import Window
from .pack import Results, read_picture, write_picture


def cut(
    pixels: ndarray, boxes: ndarray, scale: ndarray, corner: ndarray, size: ndarray
) -> tuple[ndarray, ndarray]:
    """Rescale an image, and cut a window from it that is zero beyond the image.

    Args:
        boxes: ``(N, 4)``; they are returned in the window's pixels, unclipped.
        scale: Along x and y.
        corner: The window's top-left in the rescaled image.
        size: The window's width and height.
    """
    low, high, extent, shift = Window.of(pixels.shape[1::-1], scale, corner, size)
    # Averaging, as at test time; bilinear sampling would alias a large reduction.
    method = cv2.INTER_AREA if scale.max() < 1 else cv2.INTER_LINEAR
    part = cv2.resize(
        pixels[low[1] : high[1], low[0] : high[0]], tuple(extent), interpolation=method
    )
    x, y = shift
    window = np.zeros((size[1], size[0], 3), pixels.dtype)
    seen = part[max(-y, 0) : max(size[1] - y, 0), max(-x, 0) : max(size[0] - x, 0)]
    window[max(y, 0) :, max(x, 0) :][: seen.shape[0], : seen.shape[1]] = seen
    return window, ((boxes.reshape(-1, 2) - low) * extent / (high - low) + shift).reshape(-1, 4)


def sort_out(
    boxes: ndarray, ignored: ndarray, size: ndarray, min_side: float
) -> tuple[ndarray, ndarray]:
    """Clip boxes to a window, and demote those too small or too cut to be learnt.

    A demoted box leaves small ignore regions at its corners and centre. The rest of it stays
    background, so that a pair of legs is not taken for a person.
    """
    clipped = boxes.clip(0, np.tile(size, 2))
    sides, whole = clipped[:, 2:] - clipped[:, :2], boxes[:, 2:] - boxes[:, :2]
    seen = (sides > 0).all(1)
    weak = (sides.max(1) < min_side) | (sides.prod(1) <= whole.prod(1) / 2)
    demoted = seen & weak & ~ignored
    low, high = clipped[demoted, :2], clipped[demoted, 2:]
    spots, reach = np.vstack([low, high, (low + high) / 2]), np.tile(sides[demoted] / 8, (3, 1))
    kept = seen & ~demoted
    return (
        np.vstack([clipped[kept], np.hstack([spots - reach, spots + reach])]),
        np.append(ignored[kept], np.ones(len(spots), bool)),
    )


@TRANSFORMS.register_module()
class SaccadeCrop(BaseTransform):
    """CornerNet-Saccade's crop: bring one person to a size within a band, and cut around them.

    Half of the crops are centred on that person, and the rest hold them anywhere.

    Args:
        size: The crop's side, or its width and height, in pixels.
        bands: The person's longer side is uniform within one of these, chosen at random. With
            None, the magnification is uniform within ``scales`` instead.
        scales: The least and the most that an image is magnified.
        stretch: The most by which the aspect ratio is multiplied or divided.
        background: The share of crops that are cut anywhere in the image.
        min_side: A person whose longer side comes out shorter is not learnt.
    """

    def __init__(
        self,
        size: int | Sequence[int] = 255,
        bands: Sequence[Sequence[float]] | None = ((16, 32), (32, 96), (96, 255)),
        scales: Sequence[float] = (0.01, 16),
        stretch: float = 1.0,
        background: float = 0.0,
        min_side: float = 16,
        domain: str | None = None,
    ) -> None:
        self.size, self.bands, self.scales = np.broadcast_to(size, 2), bands, scales
        self.stretch, self.background, self.min_side = stretch, background, min_side

    def transform(self, results: Results) -> Results:
        pixels, boxes, ignored = read_picture(results)
        rng, image = sample_rng(), np.array(pixels.shape[1::-1])
        people = boxes[~ignored & (boxes[:, 2:] > boxes[:, :2]).all(1)]
        person = people[rng.integers(len(people))] if len(people) else None
        # Without people, the scale is that which suits a person a quarter of the image tall.
        side = image[1] / 4 if person is None else (person[2:] - person[:2]).max()
        band = (
            np.divide(self.bands[rng.integers(len(self.bands))], side)
            if self.bands
            else self.scales
        )
        zoom = np.clip(rng.uniform(*band), self.scales[0], self.scales[1])
        scale = zoom * np.array([self.stretch ** rng.uniform(-1, 1), 1])
        if person is None or rng.random() < self.background:
            corner = rng.random(2) * (image * scale - self.size)
        else:
            low, high = person.reshape(2, 2) * scale
            if rng.random() < 0.5:
                corner = (low + high - self.size) / 2 + rng.uniform(-1, 1, 2) * self.size / 17
            else:
                corner = low + rng.random(2) * (high - self.size - low)
        window, boxes = cut(pixels, boxes, scale, corner, self.size)
        return write_picture(results, window, *sort_out(boxes, ignored, self.size, self.min_side))


@TRANSFORMS.register_module()
class RandomPatch(BaseTransform):
    """RetinexNet's sample: a square patch, turned and mirrored at random, without boxes.

    Both halves of a pair are cut alike.
    """

    def __init__(self, size: int = 48) -> None:
        self.size = size

    def transform(self, results: Results) -> Results:
        rng = sample_rng()
        y, x = rng.integers(np.maximum(np.array(results['img'].shape[:2]) - self.size, 0) + 1)
        turns, step = rng.integers(4), rng.choice([1, -1])

        def patch(pixels: ndarray) -> ndarray:
            part = pixels[y : y + self.size, x : x + self.size]
            missing = [(0, self.size - side) for side in part.shape[:2]]
            return np.rot90(np.pad(part, [*missing, (0, 0)], 'edge'), turns)[::step].copy()

        if 'pair' in results:
            results['pair'] = tuple(map(patch, results['pair']))
        pixels = results['pair'][0] if 'pair' in results else patch(results['img'])
        return write_picture(results, pixels, np.zeros((0, 4)), np.zeros(0, bool))
