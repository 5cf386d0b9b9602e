"""A sensor's journey through a place with people in it, scan by scan."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy import ndarray
from numpy.random import Generator

from ..geometry import rotation
from .bodies import POSES, make_person
from .objects import make_robot
from .places import PLACES, Place
from .raycast import cast_things
from .sensors import Sensor
from .solids import Thing

MIN_RETURNS = 10  # a person with fewer is as good as unseen, and gets no label


@dataclass(frozen=True)
class Drive:
    """What to simulate.

    Attributes:
        place: One of ``PLACES``.
        height: Of the sensor above the floor, in metres.
        tilt: Its roll and pitch on the vehicle, in degrees.
        sway: The deviation of both from scan to scan, in degrees.
        speed: In m/s; 0 for a still sensor.
        interval: Between scans, in seconds.
        people: About how many are within ``reach`` metres at a time.
        poses: Their poses; by default, all.
        robot: Whether the sensor sees its own vehicle.
    """

    place: str
    sensor: Sensor
    height: float
    tilt: tuple[float, float] = (0.0, 0.0)
    sway: float = 0.0
    speed: float = 1.0
    interval: float = 0.3
    people: int = 6
    reach: float = 25.0
    poses: Sequence[str] = tuple(POSES)
    robot: bool = False


class Scan(NamedTuple):
    """One simulated scan, in the sensor's frame.

    Attributes:
        points: ``(N, 3)`` float32.
        boxes: ``(M, 7)`` of the people with at least ``MIN_RETURNS`` returns.
        poses: Of those people.
        sensor_pose: ``(4, 4)`` from the sensor's frame to the world's.
    """

    points: ndarray
    boxes: ndarray
    poses: list[str]
    sensor_pose: ndarray


class _Person:
    """Someone who keeps their pose. A walker turns aside at obstacles."""

    def __init__(self, rng: Generator, pose: str, xy: ndarray) -> None:
        self.seed, self.pose, self.xy = rng.integers(1 << 31), pose, xy
        self.yaw, self.phase = rng.uniform(-np.pi, np.pi, 2)
        self.speed = rng.uniform(0.6, 1.5) * (pose == 'walk')
        self.body = self._body()
        self.radius = float(max(self.body.box[3:5])) / 2

    def _body(self) -> Thing:
        return make_person(np.random.default_rng(self.seed), self.pose, self.phase)

    def fits(self, xy: ndarray, place: Place, others: list['_Person']) -> bool:
        gaps = (np.hypot(*(xy - p.xy)) - p.radius for p in others if p is not self)
        return all(gap > self.radius for gap in gaps) and place.is_free(xy, self.radius + 0.05)

    def advance(
        self, seconds: float, place: Place, others: list['_Person'], rng: Generator
    ) -> None:
        if not self.speed:
            return
        for turn in (rng.normal(0, 0.15), *rng.uniform(-np.pi, np.pi, 4)):
            step = (
                self.speed * seconds * np.array([np.cos(self.yaw + turn), np.sin(self.yaw + turn)])
            )
            if self.fits(self.xy + step, place, others):
                self.xy, self.yaw = self.xy + step, self.yaw + turn
                break
        self.phase += 4.5 * self.speed * seconds
        self.body = self._body()


def _populate(drive: Drive, place: Place, travel: float, rng: Generator) -> list[_Person]:
    reach = min(drive.reach, place.length)
    ahead_only = drive.sensor.pattern.azimuth_span < 200
    start, end = (2 if ahead_only else -reach), reach + travel
    count = round(drive.people * (end - start) / (reach - start))
    shares = np.array([POSES[pose] for pose in drive.poses])
    people: list[_Person] = []
    for pose in rng.choice(drive.poses, count, p=shares / shares.sum()):
        person = _Person(rng, str(pose), np.zeros(2))
        for _ in range(20):
            person.xy = place.lane_at(
                rng.uniform(start, end), rng.uniform(-1, 1) * min(place.width, reach)
            )
            if person.fits(person.xy, place, people):
                people.append(person)
                break
    return people


def record(drive: Drive, scans: int, seed: int | Sequence[int]) -> Iterator[Scan]:
    """Yield consecutive scans of a new place. The same seed gives the same scans."""
    rng = np.random.default_rng(seed)
    place, sensor = PLACES[drive.place](rng), drive.sensor
    travel = min(drive.speed * drive.interval * (scans - 1), place.length / 2)
    people = _populate(drive, place, travel, rng)
    robot = [make_robot(rng, drive.height)] if drive.robot else []
    for x in np.linspace(0, travel, scans):
        xy = place.lane_at(x)
        heading = np.arctan2(*(place.lane_at(x + 1) - xy)[::-1])
        chassis = rotation(*place.terrain.slope(xy, heading), heading)
        mount = rotation(*np.radians(drive.tilt + rng.normal(0, drive.sway, 2)))
        origin, turn = (
            np.append(xy, place.terrain.at(xy)[0]) + chassis[:, 2] * drive.height,
            chassis @ mount,
        )
        # Whoever the vehicle is about to run over has stepped out of the scene.
        present = [p for p in people if np.hypot(*(p.xy - xy)) > p.radius + 0.5 + 0.5 * drive.robot]
        bodies = [place.stand(p.body, p.xy, p.yaw).moved(turn.T, -origin @ turn) for p in present]
        things = [thing.moved(turn.T, -origin @ turn) for thing in place.things]
        things += [part.moved(mount.T) for part in robot]

        rays = sensor.pattern.rays(rng)
        depth, owner = cast_things(rays, np.full(len(rays), np.inf), bodies + things, rng)
        ground = place.terrain.cast(
            origin, rays @ turn.T.astype(np.float32), depth.clip(max=sensor.max_range)
        )
        ranges = sensor.measure(np.minimum(depth, ground), rng)
        returned = np.isfinite(ranges)
        returns = np.bincount(owner[returned & (depth < ground)], minlength=len(bodies))
        seen = [body for body, count in zip(bodies, returns, strict=False) if count >= MIN_RETURNS]
        yield Scan(
            (rays[returned] * ranges[returned, None]).astype(np.float32),
            np.reshape([body.box for body in seen], (-1, 7)),
            [body.kind for body in seen],
            np.block([[turn, origin[:, None]], [0, 0, 0, 1]]),
        )
        for person in people:
            person.advance(drive.interval, place, people, rng)
