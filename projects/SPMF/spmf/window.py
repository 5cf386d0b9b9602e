"""Where a window on a rescaled image lies. Training crops and test views are cut alike by it."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike


class Window(NamedTuple):
    """Whole pixels, each as x and y.

    Attributes:
        low: The part of the image that is needed starts here ...
        high: ... and ends here.
        extent: Its size once rescaled.
        shift: Where it then starts in the window; it may be negative.
    """

    low: ndarray
    high: ndarray
    extent: ndarray
    shift: ndarray

    @classmethod
    def of(cls, image: ArrayLike, scale: ArrayLike, corner: ArrayLike, size: ArrayLike) -> 'Window':
        """Place a window of ``size`` at ``corner`` of a rescaled image whose own size is given."""
        low = np.floor(np.divide(corner, scale)).clip(0, np.subtract(image, 1)).astype(int)
        high = np.ceil(np.add(corner, size) / scale).clip(low + 1, image).astype(int)
        extent = np.round((high - low) * scale).clip(1).astype(int)
        return cls(low, high, extent, np.round(low * scale - corner).astype(int))
