"""Colour jitter, and the paper's darkening."""

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmengine.registry import TRANSFORMS
from numpy import ndarray

from darkped_core.engine.sampler import sample_rng

from .pack import Results

_GREY = np.array([0.114, 0.587, 0.299])
# ImageNet's principal colour directions in BGR, times their spreads (Krizhevsky et al., 2012).
_LIGHTING = np.array(
    [[-0.5836, -0.6948, 0.4203], [-0.5808, -0.0045, -0.8140], [-0.5675, 0.7192, 0.4009]]
) * [0.2175, 0.0188, 0.0045]


def recoloured(pixels: ndarray, matrix: ndarray) -> ndarray:
    """Apply an affine map ``(3, 4)`` to every pixel, keeping the type and the range."""
    result = cv2.transform(np.ascontiguousarray(pixels), matrix)
    return result if result.dtype == np.uint8 else result.clip(0, 255)


@TRANSFORMS.register_module()
class ColourJitter(BaseTransform):
    """CornerNet's jitter of brightness, contrast, saturation and lighting, in one pass.

    Args:
        spread: Each of the first three is multiplied by 1 ± this.
        lighting: The standard deviation along each principal colour direction.
        shuffle: The share of images whose channels change places, so that no colour means "person".
    """

    def __init__(
        self,
        spread: float = 0.4,
        lighting: float = 0.1,
        shuffle: float = 0.0,
        domain: str | None = None,
    ) -> None:
        self.spread, self.lighting, self.shuffle = spread, lighting, shuffle

    def transform(self, results: Results) -> Results:
        rng, pixels = sample_rng(), results['img']
        brightness, contrast, saturation = 1 + rng.uniform(-self.spread, self.spread, 3)
        mixing = saturation * np.eye(3) + (1 - saturation) * _GREY
        if rng.random() < self.shuffle:
            mixing = rng.permutation(mixing)
        grey = _GREY @ pixels[::4, ::4].mean((0, 1))
        shift = brightness * (1 - contrast) * grey + 255 * _LIGHTING @ rng.normal(
            0, self.lighting, 3
        )
        results['img'] = recoloured(
            pixels, np.column_stack([brightness * contrast * mixing, shift])
        )
        return results


@TRANSFORMS.register_module()
class Darken(BaseTransform):
    """The paper's darkness: every pixel times a factor. The original stays as its bright twin.

    It comes after all changes of geometry, so that the two agree.

    Args:
        factor: The paper's is 0.8.
        prob: The share of images that are darkened; the others are their own twins.
    """

    def __init__(self, factor: float = 0.8, prob: float = 1.0, domain: str | None = None) -> None:
        self.factor, self.prob = factor, prob

    def darkened(self, pixels: ndarray, rng: np.random.Generator) -> ndarray:
        """Return the dark image."""
        return recoloured(pixels, self.factor * np.eye(3, 4))

    def transform(self, results: Results) -> Results:
        rng, bright = sample_rng(), results['img']
        results['img'] = self.darkened(bright, rng) if rng.random() < self.prob else bright
        results['pair'] = results['img'], bright
        return results
