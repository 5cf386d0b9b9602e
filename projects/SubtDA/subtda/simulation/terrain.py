"""Floors, walls and roofs as maps."""

from dataclasses import dataclass, field

import numpy as np
from numpy import ndarray
from numpy.random import Generator
from scipy import ndimage

from .raycast import march

CELL, SIZE = 0.4, 320
AXIS = (np.arange(SIZE) - SIZE / 2) * CELL
X, Y = AXIS[:, None], AXIS[None, :]
OPEN = 1e3  # the distance to a wall or roof that is not there


def waves(rng: Generator, wavelength: float, shape: tuple[int, ...] = (SIZE, SIZE)) -> ndarray:
    """Return smooth, periodic noise of unit deviation, with features ``wavelength`` cells wide."""
    spectrum = np.fft.rfftn(rng.standard_normal(shape))
    spectrum = ndimage.fourier_gaussian(spectrum, wavelength / 4, n=shape[-1])
    spectrum.flat[0] = 0
    noise = np.fft.irfftn(spectrum, shape, axes=range(len(shape)))
    return noise / noise.std()


@dataclass
class Terrain:
    """A square of ``SIZE`` cells of ``CELL`` metres around the origin, indexed by x and y.

    Attributes:
        floor: Its z.
        wall: The distance to the nearest wall; negative within the rock.
        headroom: The roof's height above the floor.
        grain: A periodic cube, a power of two wide, of metres added to walls and roof.
        arch: The radius with which walls curve into the roof.
    """

    floor: ndarray
    wall: ndarray | float = OPEN
    headroom: ndarray | float = OPEN
    grain: ndarray = field(default_factory=lambda: np.zeros((1, 1, 1), np.float32))
    arch: float = 0.0

    def __post_init__(self) -> None:
        layers = np.broadcast_arrays(self.floor + 0 * X * Y, self.wall, self.floor + self.headroom)
        self._maps = np.stack(layers, 2).astype(np.float32)

    def at(self, xy: ndarray) -> tuple[float, float]:
        """Return the floor's z at a position, and the distance from there to a wall."""
        index = np.reshape(xy[:2], (2, 1)) / CELL + SIZE / 2
        floor, wall = (
            ndimage.map_coordinates(self._maps[..., k], index, order=1)[0] for k in (0, 1)
        )
        return float(floor), float(wall)

    def slope(self, xy: ndarray, yaw: float) -> tuple[float, float]:
        """Return the roll and pitch of something that rests on the floor, heading along ``yaw``."""
        ahead = 0.6 * np.array([np.cos(yaw), np.sin(yaw)])
        left = np.array([-ahead[1], ahead[0]])
        rise = [self.at(xy[:2] + step)[0] - self.at(xy[:2] - step)[0] for step in (left, -ahead)]
        return float(np.arctan2(rise[0], 1.2)), float(np.arctan2(rise[1], 1.2))

    def cast(self, origin: ndarray, rays: ndarray, limit: ndarray) -> ndarray:
        """Return the depth of rays ``(R, 3)``; infinite for those that get past their limit."""
        rays, limit = np.ascontiguousarray(rays, np.float32), limit.astype(np.float32)
        return march(origin, rays, limit, self._maps, CELL, self.grain, self.arch)
