"""Things made of boxes, cylinders and ellipsoids."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike

from ..geometry import move_boxes


class Shape(IntEnum):
    """A unit shape that reaches from -1 to 1 along each axis. A cylinder's own axis is z."""

    BOX = 0
    CYLINDER = 1
    BALL = 2
    CLOUD = 3  # a ball that stops rays at random depths, as foliage and dust do


@dataclass(frozen=True)
class Thing:
    """A person or an object: unit shapes, each stretched by ``axes`` and moved to its centre.

    Attributes:
        kind: A person's pose, or the object's name.
        shapes: ``(S,)`` of ``Shape``.
        centres: ``(S, 3)``.
        axes: ``(S, 3, 3)``; the columns are the half-axes.
        free_path: ``(S,)`` how far a ray gets into a cloud on average, in metres.
        box: ``(7,)`` the thing's label, or its bounds.
    """

    kind: str
    shapes: ndarray
    centres: ndarray
    axes: ndarray
    free_path: ndarray
    box: ndarray

    def moved(self, turn: ndarray, shift: ArrayLike = 0.0, scale: float = 1.0) -> 'Thing':
        """Return it scaled and turned about the origin, then shifted."""
        box = move_boxes(self.box[None], turn * scale, shift)[0]
        box[3:6] *= scale
        centres = self.centres @ (turn.T * scale) + np.asarray(shift)
        return replace(self, centres=centres, axes=turn * scale @ self.axes, box=box)


class Builder:
    """Collects the shapes of one thing."""

    def __init__(self) -> None:
        self._parts: list[tuple[Shape, ndarray, ndarray, float, bool]] = []
        self.boxed = True  # whether the shapes added from now on count toward the thing's box

    def add(
        self,
        shape: Shape,
        centre: ArrayLike,
        half: ArrayLike,
        turn: ndarray | None = None,
        free_path: float = 0.0,
    ) -> None:
        """Add a shape with the given half-sizes along the columns of ``turn``."""
        axes = (np.eye(3) if turn is None else turn) * np.asarray(half)
        self._parts.append((shape, np.asarray(centre, float), axes, free_path, self.boxed))

    def upright(
        self, shape: Shape, half: ArrayLike, low: float, high: float, at: ArrayLike = (0, 0)
    ) -> None:
        """Add a shape from height ``low`` to ``high``, with half-sizes ``half`` along x and y."""
        half = np.append(np.broadcast_to(half, 2), (high - low) / 2)
        self.add(shape, np.append(at, (low + high) / 2), half)

    def rod(self, start: ArrayLike, end: ArrayLike, radius: float, joint: bool = False) -> None:
        """Add a cylinder between two points and, if it has a ``joint``, a ball at its end."""
        start, end = np.asarray(start, float), np.asarray(end, float)
        length = float(np.linalg.norm(end - start))
        x, y, z = (end - start) / length
        across = np.hypot(x, y)
        cos, sin = (x / across, y / across) if across else (1, 0)
        turn = np.array([[z * cos, -sin, x], [z * sin, cos, y], [-across, 0, z]])
        self.add(Shape.CYLINDER, (start + end) / 2, (radius, radius, length / 2), turn)
        if joint:
            self.add(Shape.BALL, end, radius)

    def turn(self, turn: ndarray) -> None:
        """Turn all shapes so far about the origin."""
        self._parts = [(s, turn @ c, turn @ a, path, boxed) for s, c, a, path, boxed in self._parts]

    def build(self, kind: str, margin: float = 0.0) -> Thing:
        """Return the thing where it was built, its footprint widened by ``margin`` all round."""
        shapes, centres, axes, paths, boxed = map(np.array, zip(*self._parts, strict=True))
        low, high = bounds(shapes[boxed], centres[boxed], axes[boxed])
        box = np.r_[(low + high) / 2, high - low + (2 * margin, 2 * margin, 0), 0]
        return Thing(kind, shapes, centres, axes, paths, box)


def bounds(shapes: ndarray, centres: ndarray, axes: ndarray) -> tuple[ndarray, ndarray]:
    """Return the lowest and the highest x, y and z that the shapes reach."""
    reach = np.select(
        [shapes[:, None] == Shape.BOX, shapes[:, None] == Shape.CYLINDER],
        [abs(axes).sum(2), np.hypot(axes[..., 0], axes[..., 1]) + abs(axes[..., 2])],
        np.linalg.norm(axes, axis=2),
    )
    return (centres - reach).min(0), (centres + reach).max(0)


def grounded(thing: Thing) -> Thing:
    """Return the thing with its box centred on the origin, and its lowest point at z = 0."""
    low, _ = bounds(thing.shapes, thing.centres, thing.axes)
    return thing.moved(np.eye(3), (-thing.box[0], -thing.box[1], -low[2]))
