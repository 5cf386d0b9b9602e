"""Beam patterns, and how a sensor spoils what it measures."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray
from numpy.random import Generator


@dataclass(frozen=True)
class BeamPattern:
    """The directions in which a sensor looks, in degrees.

    Attributes:
        elevations: Of each beam, ascending.
        azimuth_step: Between two firings of a beam.
        azimuth_start: Where the field of view begins, from +x toward +y.
        azimuth_span: How far it reaches from there.
        scattered: The sensor has no fixed beams. Each ray then falls anywhere in its cell of
            the grid, which only stands for the density of the rays.
    """

    elevations: tuple[float, ...]
    azimuth_step: float
    azimuth_start: float = -180.0
    azimuth_span: float = 360.0
    scattered: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        """The number of beams, and of firings of each."""
        return len(self.elevations), max(1, round(self.azimuth_span / self.azimuth_step))

    def cells(self, points: ndarray) -> tuple[ndarray, ndarray]:
        """Return the beam and the firing of points ``(N, 3)``; firings may be out of view."""
        azimuth, elevation = angles(points)
        beams = np.asarray(self.elevations)
        firing = (azimuth - self.azimuth_start) % 360 / self.azimuth_span * self.shape[1]
        return np.searchsorted((beams[1:] + beams[:-1]) / 2, elevation), firing.astype(int)

    def rays(self, rng: Generator, wanted: ndarray | None = None) -> ndarray:
        """Return unit directions ``(R, 3)`` of one scan, or of the cells that a mask names."""
        beam, firing = np.nonzero(np.ones(self.shape, bool) if wanted is None else wanted)
        phase = rng.random(len(beam) if self.scattered else 1)
        place = beam + rng.uniform(-0.5, 0.5, len(beam)) * self.scattered
        elevation = np.interp(place, np.arange(self.shape[0]), self.elevations)
        azimuth = self.azimuth_start + (firing + phase) * self.azimuth_span / self.shape[1]
        azimuth, elevation = np.radians([azimuth, elevation], dtype=np.float32)
        flat = np.cos(elevation)
        return np.stack([flat * np.cos(azimuth), flat * np.sin(azimuth), np.sin(elevation)], 1)


def angles(points: ndarray) -> tuple[ndarray, ndarray]:
    """Return the azimuth and elevation of points ``(N, 3)``, in degrees."""
    x, y, z = points.T
    return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.sqrt(x * x + y * y)))


@dataclass(frozen=True)
class Sensor:
    """A LiDAR.

    Attributes:
        pattern: Its rays.
        noise: The standard deviation of a range, in metres.
        dropout: The share of returns lost nearby. Four times as many are lost at ``max_range``.
        min_range: In metres, as is ``max_range``.
    """

    pattern: BeamPattern
    noise: float = 0.02
    dropout: float = 0.03
    min_range: float = 0.4
    max_range: float = 60.0

    def measure(self, depth: ndarray, rng: Generator) -> ndarray:
        """Return the ranges reported for true depths ``(R,)``; infinite where there is none."""
        lost = rng.random(len(depth)) < self.dropout * (
            1 + 3 * depth.clip(max=1e3) / self.max_range
        )
        lost |= (depth < self.min_range) | (depth > self.max_range)
        return np.where(lost, np.inf, depth + rng.normal(0, self.noise, len(depth)))


def _even(low: float, high: float, count: int) -> tuple[float, ...]:
    return tuple(np.linspace(low, high, count).tolist())


PATTERNS = {
    'vlp16': BeamPattern(_even(-15, 15, 16), 0.2),
    'hdl32': BeamPattern(_even(-30.67, 10.67, 32), 0.33),
    'xt32': BeamPattern(_even(-16, 15, 32), 0.36),
    'hdl64': BeamPattern(_even(-24.33, -8.83, 32) + _even(-8.33, 2, 32), 0.18),
    'os1_64': BeamPattern(_even(-16.6, 16.6, 64), 360 / 1024),
    'os1_128': BeamPattern(_even(-22.5, 22.5, 128), 360 / 1024),
    'os0_128': BeamPattern(_even(-45, 45, 128), 360 / 512),
    # Sensors that do not spin, by field of view and points a scan, after Livox's Mid-360 and Avia.
    'dome': BeamPattern(_even(-7, 52, 56), 1.0, scattered=True),
    'forward': BeamPattern(_even(-38, 38, 160), 0.47, -35.0, 70.0, scattered=True),
}
