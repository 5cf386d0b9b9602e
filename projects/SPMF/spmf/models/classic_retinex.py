"""Relighting without weights."""

import torch
from mmengine.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F

from .retinex import Parts

_CELL = 16


def _blurred(x: Tensor, reach: int) -> Tensor:
    for _ in range(2):
        x = F.avg_pool2d(x, 2 * reach + 1, 1, reach)
    return x


@MODELS.register_module()
class ClassicRetinex(nn.Module):
    """Take the illumination to be the blurred brightness, and raise it where it is low.

    Bright regions pass unchanged, and so does a whole well-lit image.

    Args:
        target: The brightness, from 0 to 1, below which a region is raised.
        strength: 1 raises it all the way to ``target``, and 0 not at all.
        reach: How far the blur reaches, in pixels.
        floor: Added to the brightness, which limits the gain on pure noise.
    """

    def __init__(
        self, target: float = 0.4, strength: float = 0.8, reach: int = 64, floor: float = 0.01
    ) -> None:
        super().__init__()
        self.target, self.strength, self.reach, self.floor = target, strength, reach, floor

    def decompose(self, images: Tensor) -> Parts:
        """Split images ``(B, 3, H, W)`` into reflectance and illumination."""
        brightness = images.amax(1, keepdim=True)
        # Pure black is padding, and must not pass for a shadow that needs raising.
        maps = F.avg_pool2d(torch.cat([brightness, brightness.sign()], 1), _CELL, ceil_mode=True)
        total, weight = _blurred(maps, max(self.reach // (2 * _CELL), 1)).chunk(2, 1)
        light = total / weight.clamp(min=1e-6) + self.floor
        light = F.interpolate(light, images.shape[2:], mode='bilinear').float()
        return Parts(images, images / light, light)

    def relight(self, parts: Parts) -> Tensor:
        """Return the new illumination."""
        gain = ((self.target / parts.illumination).clamp(min=1).log() * self.strength).exp()
        # The gain eases off toward white, so that lamps and what they light keep their detail.
        raised = parts.image.amax(1, keepdim=True) * gain
        return parts.illumination * gain / (1 + raised**2 - (raised / gain) ** 2).sqrt()

    def forward(self, images: Tensor) -> Tensor:
        parts = self.decompose(images)
        return parts.reflectance * self.relight(parts)
