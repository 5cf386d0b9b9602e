"""Night from a daylight photograph: less and uneven light, seen by a real sensor."""

from collections.abc import Sequence

import cv2
import numpy as np
from mmengine.registry import TRANSFORMS
from numpy import ndarray

from .colour import Darken

_GRID = 32  # light is laid out on so many cells a side, and smoothly enlarged


def to_linear(values: ndarray) -> ndarray:
    """Turn sRGB values from 0 to 1 into linear light."""
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


def to_srgb(light: ndarray) -> ndarray:
    """Turn linear light from 0 to 1 into sRGB values."""
    return np.minimum(12.92 * light, 1.055 * cv2.pow(np.maximum(light, 0.0031308), 1 / 2.4) - 0.055)


_LINEAR = to_linear(np.arange(256) / 255).astype(np.float32)


def _log_uniform(rng: np.random.Generator, limits: Sequence[float]) -> float:
    return float(limits[0] * (limits[1] / limits[0]) ** rng.random()) if limits[0] else 0.0


def _tint(rng: np.random.Generator, spread: float) -> ndarray:
    """Return BGR gains, mostly between sodium orange and LED blue."""
    warmth, green = rng.normal(0.3, 1) * spread, rng.normal(0, 0.3) * spread
    return np.exp([-warmth, green, 0.7 * warmth])


@TRANSFORMS.register_module()
class NightDarken(Darken):
    """Darken in linear light, unevenly and with lamps, then add a sensor's noise and rounding.

    It comes after all changes of geometry, so that the dark image and its bright twin agree.

    Args:
        exposure: The share of the daylight that is left, log-uniform between these.
        unevenness: The standard deviation of its logarithm across the image.
        lamps: The mean number of lamps; each lights its surroundings, and some glare.
        cast: The spread of the light's colour.
        full_well: Electrons in a white pixel; the fewer, the more shot noise.
        read_noise: Its standard deviation, as a share of white.
        blur: The most blur, as a Gaussian's σ in pixels.
        prob: The share of images that are darkened; the others are their own twins.
    """

    def __init__(
        self,
        exposure: Sequence[float] = (0.005, 0.4),
        unevenness: float = 0.7,
        lamps: float = 1.0,
        cast: float = 0.25,
        full_well: Sequence[float] = (1500, 30000),
        read_noise: Sequence[float] = (0.0001, 0.001),
        blur: float = 1.2,
        prob: float = 1.0,
        domain: str | None = None,
    ) -> None:
        super().__init__(prob=prob)
        self.exposure, self.unevenness, self.lamps, self.cast = exposure, unevenness, lamps, cast
        self.full_well, self.read_noise, self.blur = full_well, read_noise, blur

    def darkened(self, pixels: ndarray, rng: np.random.Generator) -> ndarray:
        size = pixels.shape[1::-1]
        scene: ndarray = cv2.LUT(cv2.convertScaleAbs(pixels), _LINEAR)
        field = cv2.resize(
            rng.normal(0, self.unevenness, (4, 4)), (_GRID, _GRID), interpolation=cv2.INTER_CUBIC
        )
        light = np.exp(field)[..., None] * _tint(rng, self.cast)
        grid, glares = (np.mgrid[:_GRID, :_GRID][::-1] + 0.5) / _GRID, []
        for _ in range(rng.poisson(self.lamps)):
            where, tint = rng.random(2), _tint(rng, 2 * self.cast)
            distance = np.square(grid - where[:, None, None]).sum(0) / rng.uniform(0.05, 0.3) ** 2
            light += _log_uniform(rng, (1, 12)) * (1 + distance[..., None]) ** -1.5 * tint
            glares += [(where * size, tint)] * (rng.random() < 0.6)
        light *= _log_uniform(rng, self.exposure) / np.median(light)
        scene *= cv2.resize(light.astype(np.float32), size)
        for where, tint in glares:
            x, y = (
                np.arange(n, dtype=np.float32) - np.float32(c)
                for n, c in zip(size, where, strict=True)
            )
            distance = (x**2 + y[:, None] ** 2) / np.float32(_log_uniform(rng, (1, 6)) ** 2)
            scene += cv2.transform(3 / (1 + distance) / np.sqrt(1 + distance), tint[:, None])
        if (sigma := rng.uniform(-0.3, 1) * self.blur) > 0.3:
            scene = cv2.GaussianBlur(scene, (0, 0), sigma)
        return cv2.convertScaleAbs(to_srgb(self._sensed(scene, rng).clip(0, 1)), alpha=255)

    def _sensed(self, light: ndarray, rng: np.random.Generator) -> ndarray:
        variance = (
            light / _log_uniform(rng, self.full_well) + _log_uniform(rng, self.read_noise) ** 2
        )
        # Demosaicing and a camera's own smoothing tie neighbouring pixels together.
        grain = rng.uniform(1, 2)
        shape = [int(np.ceil(side / grain)) for side in light.shape[:2]]
        noise = cv2.resize(rng.standard_normal((*shape, 3), np.float32), light.shape[1::-1])
        return light + np.sqrt(variance) * noise / max(noise[::4, ::4].std(), 0.3)
