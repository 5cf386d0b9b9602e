"""Scans in order, from whatever the user points at: a data set, a folder, one file or a bag."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from numpy import ndarray

from darkped_core.errors import DarkpedError

from .points import read_points
from .scan_set import ScanSet

# A scan's name, and the function that reads its valid points or raises DarkpedError.
Entry = tuple[str, Callable[[], ndarray]]


@dataclass(frozen=True)
class Recording:
    """Scans that are read one at a time, and only when asked for.

    Attributes:
        count: How many there are.
        entries: Yields them in order.
    """

    count: int
    entries: Callable[[], Iterator[Entry]]
    simulated: bool = False


def open_recording(path: Path, split: str | None = None, topic: str | None = None) -> Recording:
    """Open a recording. ``split`` applies to a data set, and ``topic`` to a bag."""
    if not path.exists():
        raise DarkpedError(f'{path} does not exist. Give a scan, a folder of scans or a bag.')
    if path.suffix.lower() in ('.bag', '.mcap', '.db3') or (path / 'metadata.yaml').is_file():
        from .bags import Bag

        bag = Bag(path, topic)
        return Recording(bag.count, bag.entries)
    if path.is_file():
        return Recording(1, lambda: iter([(path.stem, partial(read_points, path))]))
    scans = ScanSet(path, split)

    def entries() -> Iterator[Entry]:
        return ((name, partial(scans.points, name)) for name in scans.files)

    return Recording(len(scans.files), entries, scans.simulated)
