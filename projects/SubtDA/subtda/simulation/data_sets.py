"""The simulated data sets, and writing them to disk."""

import json
import os
import zlib
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.random import Generator

from darkped_core.console import progress
from darkped_core.errors import DarkpedError
from darkped_core.files import atomic_folder, write_text

from ..io.labels import write_labels
from ..io.scan_set import SIMULATED_MARKER
from .drive import Drive, record
from .sensors import PATTERNS, Sensor


@dataclass(frozen=True)
class Recipe:
    """A data set.

    Attributes:
        drive: Draws the settings of one drive. Each drive goes through a new place.
        splits: The number of drives in each split, and of scans in each drive.
    """

    drive: Callable[[Generator], Drive]
    splits: Mapping[str, tuple[int, int]]


def _road(rng: Generator) -> Drive:
    # Like KITTI: its sensor, on a car, cut to a camera's view, and people on their feet.
    ahead = replace(PATTERNS['hdl64'], azimuth_start=-45.0, azimuth_span=90.0)
    return Drive(
        'road',
        Sensor(ahead),
        1.73,
        sway=0.3,
        speed=5,
        interval=1,
        people=8,
        reach=30,
        poses=('walk', 'stand'),
    )


def _mine(rng: Generator) -> Drive:
    sensor = Sensor(PATTERNS['os1_64'], noise=0.025, dropout=0.04)
    return Drive('mine', sensor, 0.75, sway=0.5, people=9, robot=True)


def _steep_mine(rng: Generator) -> Drive:
    return replace(_mine(rng), tilt=(3.0, 6.0), sway=1.5)


def _room(rng: Generator) -> Drive:
    return Drive(
        'room', Sensor(PATTERNS['vlp16']), 0.9, speed=0, people=3, reach=6, poses=('walk', 'stand')
    )


def _anywhere(rng: Generator) -> Drive:
    place = str(rng.choice(['road', 'mine', 'room', 'yard'], p=[0.17, 0.3, 0.3, 0.23]))
    # Few beams are the hardest case, and the commonest on small robots.
    name = str(rng.choice([*PATTERNS, 'vlp16', 'vlp16', 'vlp16', 'vlp16', 'os1_64', 'os1_64']))
    height = (
        rng.uniform(1.4, 1.9) if name == 'hdl64' or rng.random() < 0.15 else rng.uniform(0.35, 1.3)
    )
    roll, pitch = rng.normal(0, (2, 4)) * (rng.random() < 0.5)
    return Drive(
        place,
        Sensor(PATTERNS[name], rng.uniform(0.005, 0.035), rng.uniform(0, 0.08), max_range=45),
        height,
        (roll, pitch + 12 * (name == 'dome')),
        sway=1.0,
        speed=4.0,
        interval=2.0,
        people=rng.integers(1, 5) if place == 'room' else rng.integers(4, 14),
        robot=rng.random() < 0.5,
    )


RECIPES = {
    'road': Recipe(_road, {'train': (80, 3), 'val': (15, 2)}),
    'mine': Recipe(_mine, {'train': (6, 25), 'val': (25, 4)}),
    'steep_mine': Recipe(_steep_mine, {'train': (4, 60), 'val': (60, 4)}),
    'room': Recipe(_room, {'train': (1, 150)}),
    'anywhere': Recipe(_anywhere, {'train': (1400, 3), 'val': (60, 2)}),
}


def write_data_set(recipe: str, folder: Path, seed: int = 0, scale: float = 1.0) -> None:
    """Write one of ``RECIPES`` in the custom layout; the folder appears whole or not at all.

    If the folder already holds that very data set, it is left as it is.

    Args:
        recipe: Its name.
        folder: It must not hold anything else.
        seed: Each seed gives other places and people.
        scale: Multiplies the number of drives.
    """
    request = {'recipe': recipe, 'seed': seed, 'scale': scale}
    marker = folder / SIMULATED_MARKER
    if marker.exists() and json.loads(marker.read_text()).items() >= request.items():
        return
    if folder.exists() and any(folder.iterdir()):
        raise DarkpedError(f'{folder} already holds other data. Choose another folder with --out.')
    with atomic_folder(folder) as partial:
        (partial / 'points').mkdir()
        poses = _write_scans(recipe, partial, seed, scale)
        write_text(partial / SIMULATED_MARKER, json.dumps({**request, 'poses': poses}))


def _write_scans(recipe: str, folder: Path, seed: int, scale: float) -> dict[str, list[str]]:
    drives, count = [], 0
    for split, (number, scans) in RECIPES[recipe].splits.items():
        start = count
        for index in range(max(1, round(number * scale))):
            key = (seed, zlib.crc32(f'{recipe}/{split}'.encode()), index)
            drives.append((key, [f'{count + k:06d}' for k in range(scans)]))
            count += scans
        write_text(
            folder / 'ImageSets' / f'{split}.txt',
            ''.join(f'{k:06d}\n' for k in range(start, count)),
        )

    def write_drive(key: tuple[int, ...], names: list[str]) -> dict[str, list[str]]:
        drive, poses = RECIPES[recipe].drive(np.random.default_rng((*key, 1))), {}
        for name, scan in zip(names, record(drive, len(names), key), strict=True):
            np.pad(scan.points, ((0, 0), (0, 1))).tofile(folder / 'points' / f'{name}.bin')
            write_labels(folder / 'labels' / f'{name}.txt', scan.boxes)
            poses[name] = scan.poses
        return poses

    # The ray casters release the interpreter, so threads are enough.
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        written = progress(
            pool.map(write_drive, *zip(*drives, strict=True)),
            f'simulate {recipe}',
            total=len(drives),
            unit='drive',
        )
        return {name: poses for drive in written for name, poses in drive.items()}
