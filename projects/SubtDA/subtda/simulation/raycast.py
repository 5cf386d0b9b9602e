"""Where rays meet things and terrain. These loops are the simulator's cost, so numba runs them."""

import math
from collections.abc import Sequence

import numpy as np
from numba import njit
from numpy import ndarray

from .solids import Shape, Thing

_BOX, _CYLINDER, _CLOUD = int(Shape.BOX), int(Shape.CYLINDER), int(Shape.CLOUD)
_jit = njit(
    cache=True, nogil=True, fastmath={'contract', 'reassoc', 'arcp', 'nsz'}, error_model='numpy'
)
Vector = tuple[float, float, float]


def cast_things(
    rays: ndarray, depth: ndarray, things: Sequence[Thing], rng: np.random.Generator
) -> tuple[ndarray, ndarray]:
    """Shorten rays from the origin to the first thing that they meet.

    Args:
        rays: ``(R, 3)`` unit directions.
        depth: ``(R,)`` how far each gets without the things; infinite if it meets nothing.
        things: In the rays' frame.
        rng: Decides how far rays get into clouds.

    Returns:
        The new depths ``(R,)``, and the index of the thing that each ray hit, or -1.
    """
    depth, owner = depth.astype(np.float32), np.full(len(rays), -1, np.int32)
    if things:
        shapes, centres, axes, paths = (
            np.concatenate([getattr(thing, part) for thing in things])
            for part in ('shapes', 'centres', 'axes', 'free_path')
        )
        starts = np.cumsum([0] + [len(thing.shapes) for thing in things])
        squares = (axes**2).sum(1)
        # The half-axes are at right angles. LAPACK's inverse would wake threads that then spin.
        to_unit = np.ascontiguousarray(axes.transpose(0, 2, 1) / squares[:, :, None])
        radii = np.sqrt(np.where(shapes <= _CYLINDER, squares.sum(1), squares.max(1)))
        x, y, z = np.ascontiguousarray(rays.T, np.float32)
        luck = rng.standard_exponential(4093)
        _cast(x, y, z, depth, owner, starts, shapes, centres, to_unit, radii, paths, luck)
    return depth, owner


@_jit
def _slab(origin: float, step: float) -> tuple[float, float]:
    step = step if abs(step) > 1e-12 else 1e-12
    a, b = (-1 - origin) / step, (1 - origin) / step
    return min(a, b), max(a, b)


@_jit
def _roots(a: float, half_b: float, c: float) -> tuple[float, float]:
    a = max(a, 1e-18)
    discriminant = half_b * half_b - a * c
    if discriminant < 0:
        return 1.0, -1.0
    root = math.sqrt(discriminant)
    return (-half_b - root) / a, (-half_b + root) / a


@_jit
def _through(shape: int, origin: Vector, step: Vector) -> tuple[float, float]:
    """Return where a ray enters and leaves a unit shape; it misses if it would leave first."""
    (x, y, z), (u, v, w) = origin, step
    if shape > _CYLINDER:
        return _roots(u * u + v * v + w * w, x * u + y * v + z * w, x * x + y * y + z * z - 1)
    if shape == _BOX:
        along_x, along_y = _slab(x, u), _slab(y, v)
        enter, leave = max(along_x[0], along_y[0]), min(along_x[1], along_y[1])
    else:
        enter, leave = _roots(u * u + v * v, x * u + y * v, x * x + y * y - 1)
    along_z = _slab(z, w)
    return max(enter, along_z[0]), min(leave, along_z[1])


@_jit
def _apply(matrix: ndarray, x: float, y: float, z: float) -> Vector:
    return (
        matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z,
        matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z,
        matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z,
    )


@_jit
def _least_along(x: float, y: float, z: float, radius: float) -> float:
    """Return the least ``ray · centre`` with which a unit ray meets a ball."""
    clear = x * x + y * y + z * z - radius * radius
    return math.sqrt(clear) - 1e-4 if clear > 0 else -1e9


@_jit
def _cast(
    x: ndarray,
    y: ndarray,
    z: ndarray,
    depth: ndarray,
    owner: ndarray,
    starts: ndarray,
    shapes: ndarray,
    centres: ndarray,
    to_unit: ndarray,
    radii: ndarray,
    paths: ndarray,
    luck: ndarray,
) -> None:
    near = np.empty(len(x), np.int64)
    for thing in range(len(starts) - 1):
        first, last = starts[thing], starts[thing + 1]
        cx, cy, cz = (
            centres[first:last, 0].mean(),
            centres[first:last, 1].mean(),
            centres[first:last, 2].mean(),
        )
        radius = 0.0
        for s in range(first, last):
            gap = (centres[s, 0] - cx) ** 2 + (centres[s, 1] - cy) ** 2 + (centres[s, 2] - cz) ** 2
            radius = max(radius, math.sqrt(gap) + radii[s])
        least, count = _least_along(cx, cy, cz, radius), 0
        for r in range(len(x)):
            if x[r] * cx + y[r] * cy + z[r] * cz >= least:
                near[count] = r
                count += 1
        for s in range(first, last):
            cx, cy, cz = centres[s, 0], centres[s, 1], centres[s, 2]
            least, matrix = _least_along(cx, cy, cz, radii[s]), to_unit[s]
            origin = _apply(matrix, -cx, -cy, -cz)
            for r in near[:count]:
                if x[r] * cx + y[r] * cy + z[r] * cz < least:
                    continue
                enter, leave = _through(shapes[s], origin, _apply(matrix, x[r], y[r], z[r]))
                if shapes[s] == _CLOUD:
                    enter = max(enter, 0.0) + paths[s] * luck[(r + 97 * s) % len(luck)]
                if 0 < enter <= leave and enter < depth[r]:
                    depth[r], owner[r] = enter, thing


@_jit
def _clearance(
    maps: ndarray, cell: float, grain: ndarray, arch: float, x: float, y: float, z: float
) -> float:
    """Return about how far a point is from the terrain; negative within it."""
    size = maps.shape[0]
    u = min(max(x / cell + size / 2, 0.0), size - 1.001)
    v = min(max(y / cell + size / 2, 0.0), size - 1.001)
    i, j = int(u), int(v)
    u, v = u - i, v - j
    a, b, c, d = (1 - u) * (1 - v), u * (1 - v), (1 - u) * v, u * v
    floor = (
        a * maps[i, j, 0]
        + b * maps[i + 1, j, 0]
        + c * maps[i, j + 1, 0]
        + d * maps[i + 1, j + 1, 0]
    )
    wall = (
        a * maps[i, j, 1]
        + b * maps[i + 1, j, 1]
        + c * maps[i, j + 1, 1]
        + d * maps[i + 1, j + 1, 1]
    )
    roof = (
        a * maps[i, j, 2]
        + b * maps[i + 1, j, 2]
        + c * maps[i, j + 1, 2]
        + d * maps[i + 1, j + 1, 2]
        - z
    )
    rock = min(wall, roof)
    if rock < arch:
        rock = arch - math.hypot(max(arch - wall, 0.0), max(arch - roof, 0.0))
    if rock < 0.8:
        # The grain is sampled every 6 cm or so, finer than the sensors resolve it.
        n = grain.shape[0] - 1
        rock += grain[int(x * 16 + 8192) & n, int(y * 16 + 8192) & n, int(z * 16 + 8192) & n]
    return min(z - floor, rock)


@_jit
def march(
    origin: ndarray,
    rays: ndarray,
    limit: ndarray,
    maps: ndarray,
    cell: float,
    grain: ndarray,
    arch: float,
) -> ndarray:
    """Return how far each ray ``(R, 3)`` gets before the terrain; infinite if past its ``limit``.

    ``Terrain`` describes the other arguments.
    """
    depth = np.full(len(rays), np.inf, np.float32)
    x, y, z = origin[0], origin[1], origin[2]
    start = _clearance(maps, cell, grain, arch, x, y, z)
    for r in range(len(rays)):
        u, v, w = rays[r, 0], rays[r, 1], rays[r, 2]
        near, near_gap = 0.0, start
        while near < limit[r]:
            far = near + max(0.9 * near_gap, 0.08 + 0.03 * near)
            far_gap = _clearance(maps, cell, grain, arch, x + far * u, y + far * v, z + far * w)
            if far_gap < 0:
                for _ in range(2):
                    t = near + (far - near) * near_gap / (near_gap - far_gap)
                    gap = _clearance(maps, cell, grain, arch, x + t * u, y + t * v, z + t * w)
                    if gap < 0:
                        far, far_gap = t, gap
                    else:
                        near, near_gap = t, gap
                depth[r] = near + (far - near) * near_gap / (near_gap - far_gap)
                break
            near, near_gap = far, far_gap
    return depth
