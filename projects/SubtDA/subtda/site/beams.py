"""Estimating a sensor's beam pattern and noise from its scans."""

from collections.abc import Sequence

import numpy as np
from numpy import ndarray
from scipy import ndimage, signal

from ..simulation.sensors import BeamPattern, Sensor, angles

_BIN = 0.04  # degrees of elevation
_USUAL_NOISE = 0.02  # m; most data sheets give about this


def estimate_sensor(clouds: Sequence[ndarray]) -> Sensor:
    """Return the pattern and noise of scans ``(N_i, 3)`` in the sensor's frame, not all empty."""
    pattern = estimate_pattern(clouds)
    return Sensor(pattern, estimate_noise(max(clouds, key=len), pattern))


def estimate_pattern(clouds: Sequence[ndarray]) -> BeamPattern:
    """Return the pattern of scans ``(N_i, 3)`` in the sensor's frame, not all of them empty.

    Elevations that gather in sharp lines are beams. Otherwise the pattern is ``scattered``:
    the sensor does not spin, or its scans were corrected for motion.
    """
    azimuth, elevation = angles(np.concatenate(clouds))
    start, span = _field_of_view(azimuth)
    beams = _find_beams(elevation)
    if beams is None:
        return _scattered(
            ((azimuth - start) % 360).clip(max=span), elevation, start, span, len(clouds)
        )
    _, gaps = _along_beams(max(clouds, key=len), beams)
    gaps = gaps[gaps > 0.02]  # a second return of the same pulse is no firing
    # The lower quartile, since gaps are also left by lost returns.
    step = gaps[gaps < 1.5 * np.percentile(gaps, 25)].mean() if len(gaps) else span
    return BeamPattern(tuple(beams.round(3).tolist()), round(float(step), 4), start, span)


def estimate_noise(cloud: ndarray, pattern: BeamPattern) -> float:
    """Return the deviation of a range in metres, from how smooth each beam's ranges are."""
    if pattern.scattered:
        return _USUAL_NOISE
    order, gaps = _along_beams(cloud, np.array(pattern.elevations))
    adjacent = abs(gaps / pattern.azimuth_step - 1) < 0.5
    bends = np.diff(np.linalg.norm(cloud[order], axis=1), 2)[adjacent[1:] & adjacent[:-1]]
    if len(bends) < 100:
        return _USUAL_NOISE
    # A second difference has √6 times the noise, and a normal median is 0.6745 deviations.
    return round(float(np.clip(np.median(abs(bends)) / 0.6745 / 6**0.5, 0.003, 0.05)), 3)


def missing_rays(cloud: ndarray, pattern: BeamPattern, rng: np.random.Generator) -> ndarray:
    """Return unit directions ``(R, 3)`` in which the sensor looked and got no return."""
    beam, firing = pattern.cells(cloud)
    beams, firings = pattern.shape
    returned = np.zeros((beams, firings + 1), bool)
    returned[beam, firing.clip(max=firings)] = True
    # Firings do not line up with the grid, so a single empty cell means nothing.
    for axis in (0, 1) if pattern.scattered else (1,):
        returned = ndimage.maximum_filter1d(returned, 3, axis)
    return pattern.rays(rng, ~returned[:, :firings])


def _field_of_view(azimuth: ndarray) -> tuple[float, float]:
    seen = np.flatnonzero(np.bincount(((azimuth + 180) % 360).astype(int), minlength=360))
    gaps = np.diff(seen, append=seen[0] + 360) - 1
    if gaps.max() < 5:
        return -180.0, 360.0
    return float(seen[(gaps.argmax() + 1) % len(seen)] - 180), float(360 - gaps.max())


def _find_beams(elevation: ndarray) -> ndarray | None:
    counts = np.bincount(((elevation + 91) / _BIN).astype(int), minlength=round(182 / _BIN))
    density = ndimage.gaussian_filter1d(counts.astype(float), 1)
    peaks, found = signal.find_peaks(density, distance=3, prominence=density.max() / 300)
    peaks = peaks[found['prominences'] > 0.6 * density[peaks]]
    if len(peaks) < 2:
        return None
    beams = (peaks + 0.5) * _BIN - 91
    nearest = np.searchsorted((beams[1:] + beams[:-1]) / 2, elevation)
    sharp = abs(elevation - beams[nearest]) < np.minimum(np.gradient(beams)[nearest] / 4, 0.3)
    if sharp.mean() < 0.85:
        return None
    return np.bincount(nearest, elevation) / np.bincount(nearest).clip(min=1)


def _along_beams(cloud: ndarray, beams: ndarray) -> tuple[ndarray, ndarray]:
    azimuth, elevation = angles(cloud)
    beam = np.searchsorted((beams[1:] + beams[:-1]) / 2, elevation)
    position = beam * 1000.0 + azimuth
    order = position.argsort()
    return order, np.diff(position[order])


def _scattered(
    azimuth: ndarray, elevation: ndarray, start: float, span: float, scans: int
) -> BeamPattern:
    """Return a grid as dense, at each elevation, as the directions with most returns are."""
    bands = np.arange(np.floor(elevation.min()), elevation.max() + 1.001)
    sectors = np.linspace(0, span, max(2, round(span / 15) + 1))
    counts = np.histogram2d(elevation, azimuth, [bands, sectors])[0]
    density = np.percentile(counts, 80, axis=1) / scans / sectors[1] + 1e-6  # per square degree
    step = float(min(density.max() ** -0.5, 5))
    rows = np.append(0, (density * step).cumsum())
    elevations = np.interp(np.arange(0.5, max(rows[-1], 1)), rows, bands)
    return BeamPattern(tuple(elevations.round(3).tolist()), round(step, 4), start, span, True)
