"""Things that are not people, many of them of about a person's size."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from ..geometry import rotation
from .solids import Builder, Shape, Thing

BOX, CYLINDER, BALL, CLOUD = Shape
_CORNERS = np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)])


def _post(b: Builder, rng: Generator) -> None:
    radius, height = rng.uniform(0.03, 0.2), rng.uniform(0.6, 3.5)
    b.upright(Shape(rng.integers(2)), radius, 0, height)
    if rng.random() < 0.4:  # a sign, a lamp or a junction box
        half = rng.uniform((0.02, 0.12, 0.1), (0.15, 0.4, 0.4))
        b.add(Shape(rng.integers(3)), (radius, 0, height * rng.uniform(0.6, 1)), half)


def _prop(b: Builder, rng: Generator) -> None:
    top = np.append(rng.normal(0, 0.2, 2), rng.uniform(1.9, 4))
    b.rod((0, 0, 0), top, rng.uniform(0.07, 0.2))
    b.add(BOX, top, (0.12, rng.uniform(0.2, 0.7), 0.08))


def _pillar(b: Builder, rng: Generator) -> None:
    b.upright(Shape(rng.integers(2)), rng.uniform(0.12, 0.4), 0, rng.uniform(2.3, 5))


def _drum(b: Builder, rng: Generator) -> None:
    radius, height = rng.uniform(0.12, 0.33), rng.uniform(0.4, 1.0)
    if rng.random() < 0.2:
        b.rod((-height / 2, 0, radius), (height / 2, 0, radius), radius)
    else:
        b.upright(CYLINDER, radius, 0, height * rng.choice([1, 1, 2]))


def _cone(b: Builder, rng: Generator) -> None:
    radius, height = rng.uniform(0.12, 0.3), rng.uniform(0.45, 1.3)
    for step in range(4):
        b.upright(CYLINDER, radius * (1 - step / 4.5), 0, height * (step + 1) / 4)


def _chair(b: Builder, rng: Generator) -> None:
    half, seat, top = rng.uniform(0.19, 0.29), rng.uniform(0.4, 0.6), rng.uniform(0.75, 1.3)
    b.upright(BOX, half, seat - rng.uniform(0.03, 0.12), seat)
    low = seat + rng.uniform(0, 0.2)
    back = (rng.uniform(0.02, 0.08), half * rng.uniform(0.8, 1.15), max(0.08, (top - low) / 2))
    b.add(
        Shape(rng.integers(3)),
        (-half, 0, low + back[2]),
        back,
        rotation(pitch=-rng.uniform(0, 0.25)),
    )
    swivel = rng.random() < 0.5
    for corner in _CORNERS * half * 0.9:
        b.rod((*corner, 0), (0, 0, 0.12) if swivel else (*corner, seat), 0.02)
    if swivel:
        b.upright(CYLINDER, 0.035, 0, seat)
        for side in (-1, 1):
            b.upright(
                BOX,
                (half * 0.7, 0.03),
                seat + rng.uniform(0, 0.17),
                seat + 0.22,
                (0, side * half * 1.1),
            )


def _table(b: Builder, rng: Generator) -> None:
    half, height = rng.uniform((0.25, 0.3), (0.5, 1.0)), rng.uniform(0.45, 1.05)
    b.upright(BOX, half, height - 0.05, height)
    for corner in _CORNERS * half * 0.9:
        b.upright(BOX, 0.025, 0, height, corner)
    for _ in range(rng.integers(5)):  # screens, boxes and bags, on it and under it
        low, at = height * (rng.random() < 0.75), rng.uniform(-half, half) * 0.7
        b.upright(
            Shape(rng.integers(3)),
            rng.uniform(0.03, 0.28, 2),
            low,
            low + rng.uniform(0.1, 0.65),
            at,
        )


def _cabinet(b: Builder, rng: Generator) -> None:
    b.upright(BOX, rng.uniform((0.03, 0.15), (0.4, 0.6)), 0, rng.uniform(0.4, 2.2))


def _shelf(b: Builder, rng: Generator) -> None:
    half, height = rng.uniform((0.15, 0.25), (0.3, 0.9)), rng.uniform(0.9, 2.3)
    for corner in _CORNERS * half:
        b.upright(BOX, 0.02, 0, height, corner)
    for level in np.arange(0.15, height, rng.uniform(0.35, 0.6)):
        b.upright(BOX, half, level - 0.03, level)
        for at in rng.uniform(-half, half, (rng.integers(3), 2)) * 0.7:
            b.upright(BOX, rng.uniform(0.06, 0.2, 2), level, level + rng.uniform(0.1, 0.35), at)


def _stack(b: Builder, rng: Generator) -> None:
    level = 0.0
    for _ in range(rng.integers(1, 5)):
        half = rng.uniform((0.12, 0.12, 0.1), (0.4, 0.4, 0.3))
        centre = np.append(rng.normal(0, 0.07, 2), level + half[2])
        b.add(Shape(rng.choice([0, 0, 1])), centre, half, rotation(yaw=rng.uniform(0, 3)))
        level += 2 * half[2]


def _stand(b: Builder, rng: Generator) -> None:
    """A tripod with an instrument, a fan, a lamp or a board on it."""
    hub, top = rng.uniform(0.2, 1.3), rng.uniform(1.3, 1.9)
    for angle in np.arange(3) * 2 * np.pi / 3:
        b.rod(
            (0.35 * np.cos(angle), 0.35 * np.sin(angle), 0), (0, 0, hub), rng.uniform(0.015, 0.03)
        )
    b.upright(CYLINDER, 0.025, hub, top)
    half = rng.uniform((0.02, 0.08, 0.08), (0.14, 0.5, 0.4))
    b.add(Shape(rng.integers(3)), (0.05, 0, top - half[2]), half)


def _ladder(b: Builder, rng: Generator) -> None:
    height, slant = rng.uniform(1.2, 2.8), rng.uniform(0.1, 0.6)
    for side in (-0.22, 0.22):
        b.rod((-slant, side, 0), (0, side, height), 0.03)
    for share in np.arange(0.25, height, 0.3) / height:
        b.add(BOX, (slant * (share - 1), 0, share * height), (0.03, 0.22, 0.02))


def _cycle(b: Builder, rng: Generator) -> None:
    bulk = rng.uniform(0.02, 0.2)
    for x in (-0.55, 0.55):
        b.add(CYLINDER, (x, 0, 0.32), (0.32, 0.32, 0.02 + bulk / 4), rotation(roll=np.pi / 2))
    b.add(BALL, (-0.15, 0, 0.65), (0.6, bulk, 0.1 + bulk))
    b.rod((0.55, 0, 0.3), (0.38, 0, 1.05), 0.03 + bulk / 2)
    b.rod((0.38, -0.3, 1.05), (0.38, 0.3, 1.05), 0.025)


def _rocks(b: Builder, rng: Generator) -> None:
    size = rng.uniform(0.12, 0.6)
    for _ in range(rng.integers(1, 6)):
        half = size * rng.uniform(0.4, 1.2, 3)
        centre = np.append(rng.normal(0, size * 0.7, 2), half[2] * rng.uniform(0, 0.8))
        b.add(Shape(rng.choice([0, 2, 2])), centre, half, rotation(*rng.uniform(0, 3, 3)))


def _pipe(b: Builder, rng: Generator) -> None:
    radius, half = rng.uniform(0.05, 0.2), rng.uniform(0.5, 2)
    for y in np.arange(rng.choice([1, 1, 2, 3])) * 2 * radius:
        b.rod((-half, y, radius), (half, y + rng.normal(0, 0.1), radius), radius)


def _bush(b: Builder, rng: Generator) -> None:
    radius, height = rng.uniform(0.2, 0.9), rng.uniform(0.3, 2.2)
    if rng.random() < 0.3:  # in a pot
        b.upright(CYLINDER, rng.uniform(0.12, 0.25), 0, 0.4)
    for _ in range(rng.integers(1, 5)):
        half = np.array([radius, radius, height / 2]) * rng.uniform(0.5, 1, 3)
        centre = np.append(rng.normal(0, radius / 2.5, 2), rng.uniform(0.35, 0.7) * height)
        b.add(CLOUD, centre, half, free_path=rng.uniform(0.1, 0.9))


def _tree(b: Builder, rng: Generator) -> None:
    top, crown = np.append(rng.normal(0, 0.15, 2), rng.uniform(1.2, 4)), rng.uniform(0.4, 2.2)
    b.rod((0, 0, 0), top, rng.uniform(0.03, 0.3))
    b.boxed = False
    b.add(CLOUD, top + np.array([0, 0, crown * 0.8]), crown, free_path=rng.uniform(0.2, 1.5))


def _fence(b: Builder, rng: Generator) -> None:
    half, height = rng.uniform(0.6, 3), rng.uniform(0.8, 2)
    for x in np.linspace(-half, half, rng.integers(2, 9)):
        b.upright(BOX, rng.uniform(0.02, 0.06), 0, height, (x, 0))
    for z in rng.uniform(0.3, 1, 2) * height:
        b.add(BOX, (0, 0, z), (half, 0.02, rng.uniform(0.02, 0.2)))


def _vehicle(b: Builder, rng: Generator, half: np.ndarray, height: float) -> None:
    wheel = height * rng.uniform(0.17, 0.24)
    b.upright(BOX, half, wheel * 0.7, height * 0.6)
    cab = half * rng.uniform((0.3, 0.7), (0.7, 0.95))
    b.upright(
        Shape(rng.choice([0, 0, 1])),
        cab,
        height * 0.6,
        height,
        (rng.uniform(-0.3, 0.2) * half[0], 0),
    )
    for corner in _CORNERS * half * (0.65, 0.92):
        b.add(CYLINDER, (*corner, wheel), (wheel, wheel, 0.12), rotation(roll=np.pi / 2))


def _car(b: Builder, rng: Generator) -> None:
    _vehicle(b, rng, rng.uniform((1.8, 0.78), (2.6, 1.0)), rng.uniform(1.35, 2.1))


def _machine(b: Builder, rng: Generator) -> None:
    """A mine car, a loader or a drill rig."""
    half, height = rng.uniform((0.5, 0.35), (2.0, 0.8)), rng.uniform(0.8, 2.0)
    _vehicle(b, rng, half, height)
    if rng.random() < 0.6:
        tip = (half[0] + rng.uniform(0.3, 1.2), rng.normal(0, 0.2), rng.uniform(0.2, 2))
        b.rod((half[0] / 2, 0, height * 0.6), tip, rng.uniform(0.05, 0.14))
        b.add(BOX, tip, rng.uniform(0.1, 0.35, 3))


def _junk(b: Builder, rng: Generator) -> None:
    """Shapes heaped at random, for all that this list lacks."""
    spread, height = rng.uniform(0.1, 0.45), rng.uniform(0.4, 2)
    for _ in range(rng.integers(2, 8)):
        centre = np.append(rng.normal(0, spread, 2), rng.uniform(0.1, height))
        tumble = rotation(rng.normal(0, 0.3), rng.normal(0, 0.3), rng.uniform(0, 3))
        b.add(Shape(rng.integers(3)), centre, rng.uniform(0.02, 0.33, 3), tumble)
        if rng.random() < 0.4:
            b.rod((*rng.normal(0, spread, 2), 0), centre, rng.uniform(0.015, 0.05))


OBJECTS: dict[str, Callable[[Builder, Generator], None]] = {
    make.__name__.lstrip('_'): make
    for make in (
        _post, _prop, _pillar, _drum, _cone, _chair, _table, _cabinet, _shelf, _stack, _stand,
        _ladder, _cycle, _rocks, _pipe, _bush, _tree, _fence, _car, _machine, _junk,
    )
}  # fmt: skip


def make_object(rng: Generator, kind: str) -> Thing:
    """Return one of ``OBJECTS``, on the floor at the origin."""
    builder = Builder()
    OBJECTS[kind](builder, rng)
    return builder.build(kind)


def make_robot(rng: Generator, height: float) -> Thing:
    """Return the vehicle that carries a sensor at ``height``, in the sensor's frame."""
    b, deck = Builder(), -rng.uniform(0.2, 0.5) * min(height, 1.2)
    half = rng.uniform((0.3, 0.2), (0.8, 0.45))
    b.upright(BOX, half, 0.1 - height, deck, (-rng.uniform(0, 0.6) * half[0], 0))
    for _ in range(rng.integers(4)):  # masts, aerials, an arm or a payload, behind the sensor
        at = rng.uniform((-1.0, -half[1]), (-0.4, half[1]))
        b.upright(Shape(rng.integers(2)), rng.uniform(0.01, 0.13, 2), deck, rng.uniform(0, 0.9), at)
    return b.build('robot')
