"""Roads, mine galleries, rooms and yards, drawn at random."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy import ndarray
from numpy.random import Generator

from darkped_core.ops.boxes import in_footprints

from ..geometry import rotation
from .objects import OBJECTS, make_object
from .solids import Builder, Shape, Thing
from .terrain import AXIS, CELL, SIZE, Terrain, X, Y, waves


@dataclass
class Place:
    """A world without its people. The sensor travels along a lane toward +x, from x = 0.

    Attributes:
        lane: ``(SIZE,)`` the lane's y at each x of ``AXIS``.
        width: How far to either side of the lane things and people may be, in metres.
        length: How far along it they may be, either way.
    """

    terrain: Terrain
    lane: ndarray
    width: float
    length: float = 60.0
    things: list[Thing] = field(default_factory=list)
    _footprints: list[ndarray] = field(default_factory=list)

    def lane_at(self, x: float, aside: float = 0.0) -> ndarray:
        """Return the position ``aside`` metres left of the lane."""
        return np.array([x, np.interp(x, AXIS, self.lane) + aside])

    def is_free(self, xy: ndarray, radius: float) -> bool:
        """Tell whether a circle on the floor is clear of walls and objects."""
        boxes = np.reshape(self._footprints, (-1, 7))
        grown = boxes + np.array([0, 0, 0, 2 * radius, 2 * radius, 0, 0])
        return self.terrain.at(xy)[1] > radius and not in_footprints(xy, grown).any()

    def stand(self, thing: Thing, xy: ndarray, yaw: float) -> Thing:
        """Return a thing put on the floor: upright if it is tall, else along the slope."""
        tilt = self.terrain.slope(xy, yaw) if thing.box[5] < thing.box[3] else (0.0, 0.0)
        return thing.moved(rotation(*tilt, yaw), (*xy, self.terrain.at(xy)[0]))

    def put(self, thing: Thing, xy: ndarray, yaw: float) -> None:
        """Add an object, unless it would block the lane."""
        thing = self.stand(thing, xy, yaw)
        across = abs(thing.box[3] * np.sin(yaw)) + abs(thing.box[4] * np.cos(yaw))
        on_the_way = -2 - thing.box[3] < xy[0] < self.length / 2
        if not on_the_way or abs(thing.box[1] - self.lane_at(xy[0])[1]) > across / 2 + 0.6:
            self.things.append(thing)
            self._footprints.append(thing.box)

    def scatter(self, rng: Generator, kinds: Sequence[str], count: int, edge: float = 0.0) -> None:
        """Add objects anywhere, and the share ``edge`` of them along the sides."""
        for kind in rng.choice(kinds, count):
            x, at_edge = rng.uniform(-self.length, self.length), rng.random() < edge
            aside = self.width - rng.uniform(0, 0.7) if at_edge else rng.uniform(0, self.width)
            long = kind in ('car', 'machine', 'pipe', 'fence')
            yaw = rng.normal(0, 0.12) + np.pi * rng.integers(2) if long else rng.uniform(0, 7)
            self.put(make_object(rng, kind), self.lane_at(x, rng.choice([-1, 1]) * aside), yaw)

    def build_wall(
        self, centre: Sequence[float], half: Sequence[float], height: float, yaw: float = 0.0
    ) -> None:
        """Add a straight wall or a building."""
        wall = Builder()
        wall.upright(Shape.BOX, half, -1, height)
        self.put(wall.build('wall'), np.array(centre), yaw)


def road(rng: Generator) -> Place:
    """A street with kerbs, parked cars, poles, trees and buildings."""
    half = rng.uniform(3, 7)
    floor = 0.13 * (abs(Y) > half) + 0.05 * waves(rng, 40 / CELL) + rng.normal(0, 0.005) * X
    place = Place(Terrain(floor), np.zeros(SIZE), half + rng.uniform(3, 10))
    for side in (-1, 1):
        for x in np.arange(-50, 55, 6.0)[rng.random(18) < rng.uniform(0, 0.6)]:
            place.put(
                make_object(rng, 'car'), np.array([x, side * (half - 1)]), rng.normal(0, 0.05)
            )
        for x in np.arange(-54, 60, 12.0)[rng.random(10) < 0.7]:
            y = side * (place.width + 4 + rng.uniform(0, 3))
            place.build_wall((x, y), (rng.uniform(3, 6), 4), rng.uniform(3, 12))
    kinds = [
        'post',
        'post',
        'tree',
        'tree',
        'bush',
        'bush',
        'fence',
        'cycle',
        'cabinet',
        'cone',
        'drum',
        'car',
    ]
    place.scatter(rng, kinds, rng.integers(30, 90), edge=0.3)
    return place


def mine(rng: Generator) -> Place:
    """A winding, sloping gallery with crosscuts, rough rock, props, ducts, machines and dust."""
    half, headroom = rng.uniform(1.5, 3.2), rng.uniform(2.4, 4.2)
    lane = rng.uniform(0, 1.5) * waves(rng, 45 / CELL, (SIZE,))
    wall = half - abs(Y - lane[:, None])
    for x in rng.uniform(-45, 55, rng.integers(1, 6)):
        slant, side, depth = rng.normal(0, 0.4), rng.choice([-1, 1]), rng.uniform(4, 30)
        reach = side * (Y - np.interp(x, AXIS, lane))
        crosscut = rng.uniform(1.2, 2.5) - abs(X - x - slant * reach)
        wall = np.maximum(wall, np.minimum(crosscut, np.minimum(reach + 1, depth - reach)))
    gradient = 0.13 * np.tanh(rng.uniform(0.1, 0.8) * waves(rng, 30 / CELL, (SIZE,)))
    floor = np.cumsum(gradient)[:, None] * CELL + rng.uniform(0.005, 0.025) * waves(rng, 1.5 / CELL)
    grain = 0.08 * waves(rng, 20, (64,) * 3) + 0.025 * waves(rng, 6, (64,) * 3)
    terrain = Terrain(
        floor + 0.15 * np.clip(1 - wall / 0.5, 0, 1),  # rubble gathers at the foot of the walls
        wall + 0.12 * waves(rng, 4 / CELL),
        headroom + 0.15 * waves(rng, 5 / CELL),
        (grain * rng.uniform(0.4, 1.3)).astype(np.float32),
        rng.uniform(0.3, 1.3),
    )
    place = Place(terrain, lane, half)
    if rng.random() < 0.6:
        for x in np.arange(-40, 55, rng.uniform(1.5, 6)):
            for side in (-1, 1):
                place.put(
                    make_object(rng, 'prop'), place.lane_at(x, side * (half - 0.3)), np.pi / 2
                )
    for _ in range(rng.integers(3)):
        aside, radius = rng.choice([-1, 1]) * (half - 0.4), rng.uniform(0.03, 0.3)
        height = headroom - 0.5 if radius > 0.12 else rng.uniform(0.8, 2.2)
        stops = [place.lane_at(x, aside) for x in np.arange(-45, 60, 5.0)]
        for ends in itertools.pairwise((*xy, terrain.at(xy)[0] + height) for xy in stops):
            duct = Builder()
            duct.rod(*ends, radius)
            place.things.append(duct.build('duct'))
    kinds = [
        'rocks',
        'rocks',
        'rocks',
        'drum',
        'machine',
        'pipe',
        'stack',
        'cabinet',
        'post',
        'ladder',
        'cone',
        'stand',
        'junk',
    ]
    place.scatter(rng, kinds, rng.integers(20, 60), edge=0.7)
    for x in rng.uniform(-25, 45, rng.integers(1, 6)):
        dust, xy = Builder(), place.lane_at(x, rng.uniform(-half, half))
        size = rng.uniform((0.7, 0.5, 0.5), (3, 1.5, 1.2))
        dust.add(Shape.CLOUD, (*xy, terrain.at(xy)[0] + 1), size, free_path=rng.uniform(10, 80))
        place.things.append(dust.build('dust'))
    return place


def room(rng: Generator) -> Place:
    """A cluttered office, laboratory, corridor or hall."""
    length, width = (
        rng.uniform(3.5, 13),
        rng.uniform(1.3, 3) if rng.random() < 0.2 else rng.uniform(3, 8),
    )
    lane = np.full(SIZE, rng.uniform(-0.6, 0.6) * width * (width > 3))
    terrain = Terrain(0 * X, np.minimum(length - abs(X), width - abs(Y)), rng.uniform(2.4, 5))
    place = Place(terrain, lane, width + abs(lane[0]), length)
    kinds = ['chair'] * 5 + ['table'] * 4 + ['cabinet', 'shelf', 'stack', 'junk', 'stand'] * 2
    kinds += ['bush', 'pillar', 'drum', 'post', 'ladder']
    for kind in rng.choice(kinds, int(rng.uniform(0.25, 1.5) * length * width) + 5):
        xy = rng.uniform((-length, -width), (length, width))
        if rng.random() < 0.6:  # against a wall
            axis = rng.integers(2)
            xy[axis] = np.sign(xy[axis]) * ((length, width)[axis] - rng.uniform(0.2, 1.0))
        square = kind in ('table', 'cabinet', 'shelf')
        place.put(
            make_object(rng, kind), xy, rng.integers(4) * np.pi / 2 if square else rng.uniform(0, 7)
        )
    for _ in range(rng.integers(4)):  # partitions and open doors
        xy = rng.uniform((-length, -width), (length, width))
        place.build_wall(
            tuple(xy), (0.04, rng.uniform(0.4, 2)), rng.uniform(1.3, 3), rng.integers(2) * np.pi / 2
        )
    return place


def yard(rng: Generator) -> Place:
    """Uneven open ground with vegetation, sheds, and something of everything."""
    floor = rng.uniform(0, 0.5) * waves(rng, 40 / CELL) + rng.uniform(0, 0.035) * waves(
        rng, 2 / CELL
    )
    place = Place(Terrain(floor), np.zeros(SIZE), rng.uniform(8, 25), 30.0)
    place.scatter(rng, ['bush', 'bush', 'tree'], rng.integers(10, 110), edge=0.2)
    place.scatter(rng, list(OBJECTS), rng.integers(15, 70))
    for xy in rng.uniform(-25, 25, (rng.integers(8), 2)):
        place.build_wall(
            tuple(xy),
            (rng.uniform(0.1, 3), rng.uniform(1, 6)),
            rng.uniform(0.6, 5),
            rng.uniform(0, 7),
        )
    return place


PLACES: dict[str, Callable[[Generator], Place]] = {
    'road': road,
    'mine': mine,
    'room': room,
    'yard': yard,
}
