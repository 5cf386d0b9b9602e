"""Standing simulated things on a scan's free floor."""

from collections.abc import Sequence

import numpy as np
from numpy import ndarray
from numpy.random import Generator

from ..geometry import rotation
from ..simulation.solids import Thing
from ..site.floor import Floor
from ..site.free_floor import are_clear, spots_in_view

_TRIES = 4  # spots drawn for each thing wanted
_SENSOR = (0, 0, 0, 0.6, 0.6, 0, 0)  # the room that the sensor itself takes


def place(
    library: Sequence[Thing],
    wanted: int,
    points: ndarray,
    floor: Floor,
    taken: list[ndarray],
    reach: tuple[float, float],
    rng: Generator,
) -> list[Thing]:
    """Stand up to ``wanted`` things on free floor of a levelled scan, clear of the boxes ``taken``.

    The things are returned in the upright frame, and their boxes are added to ``taken``.
    """
    spots = spots_in_view(points, floor.height, _TRIES * wanted, reach, rng)
    things, boxes = _draw(library, spots, rng)
    ground = floor.z_at(spots)
    placed: list[Thing] = []
    for k in np.flatnonzero(are_clear(points, boxes)):
        others = np.array([_SENSOR, *taken])
        room = (others[:, 3:5].max(1) + boxes[k, 3:5].max()) * 0.4
        if len(placed) < wanted and (np.hypot(*(others[:, :2] - spots[k]).T) > room).all():
            placed.append(_stand(things[k], boxes[k], ground[k], rng))
            taken.append(boxes[k])
    return placed


def place_companions(
    library: Sequence[Thing],
    people: Sequence[Thing],
    points: ndarray,
    floor: Floor,
    taken: list[ndarray],
    rng: Generator,
) -> list[Thing]:
    """Stand someone within touching distance of each of ``people``; otherwise as ``place``."""
    angle, gap = rng.uniform(-np.pi, np.pi, len(people)), rng.uniform(0.38, 0.8, (len(people), 1))
    spots = np.reshape([person.box[:2] for person in people], (-1, 2))
    things, boxes = _draw(library, spots + gap * np.stack([np.cos(angle), np.sin(angle)], 1), rng)
    ground, placed = floor.z_at(boxes), []
    for k in np.flatnonzero(are_clear(points, boxes) & (np.hypot(*boxes[:, :2].T) > 0.7)):
        if (np.hypot(*(np.array(taken)[:, :2] - boxes[k, :2]).T) > 0.35).all():
            placed.append(_stand(things[k], boxes[k], ground[k], rng))
            taken.append(boxes[k])
    return placed


def _draw(library: Sequence[Thing], spots: ndarray, rng: Generator) -> tuple[list[Thing], ndarray]:
    things = [library[k] for k in rng.integers(len(library), size=len(spots))]
    boxes = np.reshape([thing.box for thing in things], (-1, 7))
    boxes[:, :2], boxes[:, 6] = spots, rng.uniform(-np.pi, np.pi, len(spots))
    return things, boxes


def _stand(thing: Thing, box: ndarray, ground: float, rng: Generator) -> Thing:
    # On a slope people do not stand square to the floor, and the floor is an estimate.
    turn = rotation(rng.normal(0, 0.035), rng.normal(0, 0.035), box[6])
    foot = (*box[:2], ground + rng.normal(0, 0.015 + 0.002 * np.hypot(*box[:2])))
    return thing.moved(turn, foot, rng.uniform(0.95, 1.04))
