"""Pedestrian detection in dark camera images.

Unless a docstring says otherwise, a box is ``(x0, y0, x1, y1)`` in pixels from the image's top-left
corner. Arrays of pixels are ``(H, W, 3)`` BGR, as in MMDetection; tensors are ``(B, 3, H, W)`` RGB
from 0 to 1.
"""

from typing import Any

__all__ = ['ImageDetector']


def __getattr__(name: str) -> Any:
    # On demand, so that reading and scoring do not import torch.
    if name == 'ImageDetector':
        from .detector import ImageDetector

        return ImageDetector
    raise AttributeError(name)
