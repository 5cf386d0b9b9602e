"""Instance transfer by re-rendering: bodies seen through the target sensor's own rays."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmengine.registry import TRANSFORMS
from numpy import ndarray
from numpy.random import Generator

from darkped_core.engine.sampler import sample_rng

from ..annotations import Annotations, State
from ..geometry import FLOOR_Z
from ..simulation.bodies import make_person
from ..simulation.objects import OBJECTS, make_object
from ..simulation.raycast import cast_things
from ..simulation.sensors import BeamPattern
from ..simulation.solids import Thing
from ..site.beams import missing_rays
from ..site.floor import Floor
from .placing import place, place_companions
from .scene import Results, read_scene, write_scene

# All that is small enough to be mistaken for a person, and more of what most often is.
LOOK_ALIKES = (
    *sorted(set(OBJECTS) - {'car', 'machine', 'fence'}),
    'chair',
    'chair',
    'junk',
    'bush',
    'stand',
)
_ON_FOOT = ('walk', 'stand')


@cache
def _library(size: int, seed: int) -> tuple[list[Thing], list[Thing]]:
    rng = np.random.default_rng(seed)
    kinds = rng.choice(LOOK_ALIKES, size)
    return [make_person(rng) for _ in kinds], [make_object(rng, kind) for kind in kinds]


def cut_sector(
    points: ndarray, floor: Floor, pattern: BeamPattern, share: float, rng: Generator
) -> tuple[ndarray, BeamPattern]:
    """Keep a random share of the field of view, of a levelled scan and of its pattern."""
    span = pattern.azimuth_span * share
    slack = 360 if pattern.azimuth_span == 360 else pattern.azimuth_span - span
    start = pattern.azimuth_start + rng.uniform(0, slack)
    x, y, _ = floor.to_sensor(points - np.array([0, 0, FLOOR_Z + floor.height], np.float32)).T
    inside = (np.degrees(np.arctan2(y, x)) - np.float32(start)) % 360 < span
    return points.compress(inside, axis=0), replace(pattern, azimuth_start=start, azimuth_span=span)


def render(
    points: ndarray,
    floor: Floor,
    things: Sequence[Thing],
    pattern: BeamPattern | None,
    noise: float,
    rng: Generator,
) -> ndarray:
    """Return a levelled scan ``(N, 3)`` as the sensor would have seen it with the things there.

    Each ray that meets a thing ends on it, which leaves the thing's shadow behind it.

    Args:
        things: In the upright frame.
        pattern: Gives the rays that had no return, which the things now stop too.
        noise: The deviation of a range, in metres.
    """
    upright = floor.unlevel(points)
    depth = np.sqrt(np.einsum('ij,ij->i', upright, upright)).clip(min=1e-6)
    rays = upright / depth[:, None]
    if pattern is not None:
        unseen = floor.upright(missing_rays(floor.to_sensor(rays), pattern, rng))
        rays, depth = (
            np.concatenate([rays, unseen]),
            np.append(depth, np.full(len(unseen), np.inf, np.float32)),
        )
    nearer, owner = cast_things(rays, depth, things, rng)
    hit = np.flatnonzero(owner >= 0)
    # Cloth adds its own roughness, and dark cloth returns less.
    roughness = np.hypot(noise, rng.uniform(0, 0.015, len(things)))
    lost = 0.35 * rng.random(len(things)) ** 4
    hit = hit[rng.random(len(hit)) >= lost[owner[hit]]]
    ranges = nearer[hit] + rng.normal(0, roughness[owner[hit]])
    # A pulse that grazes an edge is reported somewhere between it and the background.
    grazing = rng.random(len(hit)) < 0.02 * rng.random()
    ranges += grazing * rng.random(len(hit)) * (depth[hit] - ranges).clip(0, 0.7)
    added = floor.flatten((rays[hit] * ranges[:, None]).astype(np.float32))
    return np.concatenate([added, points.compress(owner[: len(points)] < 0, axis=0)])


@TRANSFORMS.register_module()
class RerenderTransform(BaseTransform):
    """Cast simulated people, and look-alikes that are not people, into a scan.

    It must come before any flip, rotation or scaling, while the rays still meet at the sensor.

    Args:
        people: How many to try to add to a scan.
        look_alikes: Likewise. They get no label, so that "inserted" never means "person".
        companions: The share of those on their feet who get someone right beside them.
        reach: The least and greatest range at which to put them, in metres.
        pattern: The arguments of the sensor's ``BeamPattern``; by default it is estimated from
            each scan, as is ``noise``.
        noise: The deviation of the sensor's ranges, in metres.
        fill_missing: Also cast the rays that had no return.
        max_points: A larger scan is cut to a random sector with about this many points, so
            that a step takes the same time with any sensor.
        library_size: How many different people, and as many look-alikes, to draw from.
        library_seed: Another seed gives other people and look-alikes.
        domain: Marks this dict for the config's ``domains`` entry.
    """

    def __init__(
        self,
        people: int = 8,
        look_alikes: int = 6,
        companions: float = 0.35,
        reach: tuple[float, float] = (0.7, 34.0),
        pattern: Mapping[str, Any] | None = None,
        noise: float | None = None,
        fill_missing: bool = True,
        max_points: int = 40_000,
        library_size: int = 3000,
        library_seed: int = 0,
        domain: str | None = None,
    ) -> None:
        self.counts, self.reach, self.fill_missing = (people, look_alikes), reach, fill_missing
        self.max_points = max_points
        self.pattern = None if pattern is None else BeamPattern(**pattern)
        self.noise, self.libraries = noise, _library(library_size, library_seed)
        self.companions = companions
        self.on_foot = [body for body in self.libraries[0] if body.kind in _ON_FOOT]
        # Compile the ray caster here, once, and not in each worker of each epoch.
        cast_things(np.eye(3), np.ones(3), self.libraries[0][:1], np.random.default_rng(0))

    def transform(self, results: Results) -> Results:
        points, labels = read_scene(results)
        if len(points) < 10:
            return results
        floor, rng, pattern, noise = results['floor'], sample_rng(), self.pattern, self.noise
        if pattern is None or noise is None:
            sensor = results['scan_set'].sensor(results['name'])
            pattern, noise = pattern or sensor.pattern, sensor.noise if noise is None else noise
        if len(points) > self.max_points:
            points, pattern = cut_sector(points, floor, pattern, self.max_points / len(points), rng)
        taken = list(labels.boxes)
        people, others = (
            place(library, count, points, floor, taken, self.reach, rng)
            for library, count in zip(self.libraries, self.counts, strict=True)
        )
        if self.companions and self.on_foot:
            chosen = [p for p in people if p.kind in _ON_FOOT and rng.random() < self.companions]
            people += place_companions(self.on_foot, chosen, points, floor, taken, rng)
        points = render(
            points, floor, people + others, pattern if self.fill_missing else None, noise, rng
        )
        boxes = floor.flatten(np.reshape([person.box for person in people], (-1, 7)))
        return write_scene(
            results, points, labels + Annotations.of(boxes, states=State.TRANSFERRED)
        )
