"""RetinexNet (Wei et al., 2018): split an image into reflectance and light, and relight it."""

from typing import NamedTuple

import torch
from mmengine.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F


def _conv(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Conv2d:
    # Zero padding, as in the original.
    return nn.Conv2d(inputs, outputs, size, stride, size // 2)


def _conv_relu(channels: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(_conv(channels, channels, 3, stride), nn.ReLU(inplace=True))


def _joined(*parts: Tensor) -> Tensor:
    return torch.cat(parts, 1).contiguous(memory_format=torch.channels_last)


class DecomNet(nn.Sequential):
    """Maps images to reflectance ``(B, 3, H, W)`` and illumination ``(B, 1, H, W)``, in (0, 1)."""

    def __init__(self, channels: int = 64, depth: int = 5, kernel: int = 9) -> None:
        middle = (_conv_relu(channels) for _ in range(depth))
        super().__init__(_conv(4, channels, kernel), *middle, _conv(channels, 4))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        parts = super().forward(_joined(images.amax(1, keepdim=True), images))
        # Planes, since arithmetic on three interleaved channels does not vectorise.
        parts = parts.contiguous().float().sigmoid()
        return parts[:, :3], parts[:, 3:]


class EnhanceNet(nn.Module):
    """Maps reflectance and illumination to a new, unbounded illumination ``(B, 1, H, W)``.

    Its 3 × 3 convolutions are ``first``, ``down.0`` to ``down.2``, ``up.0`` to ``up.2``, ``last``.
    """

    def __init__(self, channels: int = 64) -> None:
        super().__init__()
        self.first = _conv(4, channels)
        self.down = nn.ModuleList(_conv_relu(channels, 2) for _ in range(3))
        self.up = nn.ModuleList(_conv_relu(channels) for _ in range(3))
        self.merge = _conv(3 * channels, channels, 1)
        self.last = _conv(channels, 1)

    def forward(self, reflectance: Tensor, illumination: Tensor) -> Tensor:
        skips = [self.first(_joined(reflectance, illumination))]
        for layer in self.down:
            skips.append(layer(skips[-1]))
        x, merged = skips.pop(), None
        # A 1 × 1 convolution commutes with nearest resizing, so each decoder output passes its
        # share of `merge` at its own size, and the three are never concatenated at full size.
        for layer, share in zip(self.up, self.merge.weight.chunk(3, 1), strict=True):
            skip = skips.pop()
            x = layer(F.interpolate(x, skip.shape[2:])) + skip
            part = F.conv2d(x, share, self.merge.bias if merged is None else None)
            merged = part if merged is None else part + F.interpolate(merged, skip.shape[2:])
        return self.last(merged).float()


def smoothness(illumination: Tensor, reflectance: Tensor) -> Tensor:
    """Penalise changes of illumination, except where the reflectance has an edge.

    Differences stay within the image: the original's zero padding makes its border an edge.
    """
    grey = 0.299 * reflectance[:, :1] + 0.587 * reflectance[:, 1:2] + 0.114 * reflectance[:, 2:]
    loss = illumination.new_zeros(())
    for axis in (2, 3):
        edges = F.avg_pool2d(grey.diff(dim=axis).abs(), 3, 1, 1, count_include_pad=False)
        loss = loss + (illumination.diff(dim=axis).abs() * (-10 * edges).exp()).mean()
    return loss


class Parts(NamedTuple):
    """Images ``(B, 3, H, W)`` with their reflectance and illumination."""

    image: Tensor
    reflectance: Tensor
    illumination: Tensor


def decomposition_losses(dark: Parts, bright: Parts) -> dict[str, Tensor]:
    """Return the terms of Equation 4, with RetinexNet's coefficients."""
    own = sum(F.l1_loss(p.reflectance * p.illumination, p.image) for p in (dark, bright))
    crossed = sum(
        F.l1_loss(other.reflectance * p.illumination, p.image)
        for p, other in ((dark, bright), (bright, dark))
    )
    smooth = sum(smoothness(p.illumination, p.reflectance) for p in (dark, bright))
    return {
        'loss_reconstruction': own + 0.001 * crossed,  # type: ignore[dict-item]
        'loss_reflectance': 0.01 * F.l1_loss(dark.reflectance, bright.reflectance),
        'loss_smoothness': 0.1 * smooth,  # type: ignore[dict-item]
    }


def enhancement_losses(reflectance: Tensor, light: Tensor, bright: Tensor) -> dict[str, Tensor]:
    """Return Enhance-Net's terms, for the dark image's reflectance and its new illumination."""
    return {
        'loss_relighting': F.l1_loss(reflectance * light, bright),
        'loss_new_smoothness': 3 * smoothness(light, reflectance),
    }


@MODELS.register_module()
class RetinexNeck(nn.Module):
    """RetinexNet, between the image and a backbone: RGB from 0 to 1 in, relit RGB out.

    Args:
        channels: Of both networks.
        depth: The number of Decom-Net's inner convolutions.
        kernel: The side of its first one.
    """

    def __init__(self, channels: int = 64, depth: int = 5, kernel: int = 9) -> None:
        super().__init__()
        self.decom, self.enhance = DecomNet(channels, depth, kernel), EnhanceNet(channels)

    def decompose(self, images: Tensor) -> Parts:
        """Run Decom-Net."""
        return Parts(images, *self.decom(images))

    def relight(self, parts: Parts) -> Tensor:
        """Run Enhance-Net, and return the new illumination."""
        return self.enhance(parts.reflectance, parts.illumination)

    def forward(self, images: Tensor) -> Tensor:
        parts = self.decompose(images)
        return parts.reflectance * self.relight(parts)
