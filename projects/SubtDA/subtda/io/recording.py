"""Scans in order, from whatever the user points at: a data set, a folder, one file or a bag."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import NamedTuple

from numpy import ndarray

from darkped_core.errors import DarkpedError

from .points import read_points
from .scan_set import ScanSet

# A scan's name, and the function that reads its valid points or raises DarkpedError. That
# function takes `intensity`, as `read_points` does.
Entry = tuple[str, Callable[..., ndarray]]


class Stamp(NamedTuple):
    """When a scan was taken and when it was recorded, in nanoseconds, and its frame's name."""

    taken: int
    recorded: int
    frame: str = 'lidar'

    @property
    def seconds(self) -> float:
        """When it was taken or, if its driver left that at 0, recorded."""
        return (self.taken or self.recorded) / 1e9


@dataclass(frozen=True)
class Recording:
    """Scans that are read one at a time, and only when asked for.

    Attributes:
        count: How many there are.
        entries: Yields them in order.
        stamp: Returns, by its name, that of the scan which was read last.
        labels: The data set, if it has labels.
    """

    count: int
    entries: Callable[[], Iterator[Entry]]
    stamp: Callable[[str], Stamp]
    simulated: bool = False
    labels: ScanSet | None = None


def is_bag(path: Path) -> bool:
    """Tell by its name whether a path is a ROS bag."""
    return path.suffix.lower() in ('.bag', '.mcap', '.db3') or (path / 'metadata.yaml').is_file()


def file_stamps(names: Iterable[str], rate: float | None) -> dict[str, Stamp]:
    """Read the names as Unix times if all are such and no rate is given; else count at the rate."""
    if rate is not None and not 0 < rate < 1e6:
        raise DarkpedError(f'A rate is a positive number of scans a second; {rate} is not.')
    names = list(names)
    found = [re.search(r'(?<![\d.])(1\d{9})[._]?(\d{0,9})$', name) for name in names]
    times = [int(Decimal(f'{match[1]}.{match[2]}0') * 10**9) for match in found if match]
    if rate or len(times) < len(names):
        times = [round(k * 1e9 / (rate or 10)) for k in range(len(names))]
    return {name: Stamp(time, time) for name, time in zip(names, times, strict=True)}


def open_recording(
    path: Path, split: str | None = None, topic: str | None = None, rate: float | None = None
) -> Recording:
    """Open a recording. ``split`` applies to a data set, ``topic`` to a bag, ``rate`` to files."""
    if not path.exists():
        raise DarkpedError(f'{path} does not exist. Give a scan, a folder of scans or a bag.')
    if is_bag(path):
        from .bags import Bag

        bag = Bag(path, topic)
        return Recording(bag.count, bag.entries, lambda _: bag.stamp)
    if path.is_file():
        entry = path.stem, partial(read_points, path)
        return Recording(1, lambda: iter([entry]), file_stamps([path.stem], rate).__getitem__)
    scans = ScanSet(path, split)

    def entries() -> Iterator[Entry]:
        return ((name, partial(scans.points, name)) for name in scans.files)

    stamps, labels = file_stamps(scans.files, rate), scans if scans.label_folder.is_dir() else None
    return Recording(len(scans.files), entries, stamps.__getitem__, scans.simulated, labels)
