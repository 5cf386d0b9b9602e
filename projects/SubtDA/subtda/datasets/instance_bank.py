"""The labelled people of a source, cut out of their scans."""

import hashlib
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray

from darkped_core.console import progress
from darkped_core.files import atomic, cache_folder

from ..geometry import points_of
from .levelled import LevelledSet, open_sets

_VERSION = 1  # raise it when the same data would give another bank


@dataclass(frozen=True)
class InstanceBank:
    """Instances in the levelled frame, where they stood.

    Attributes:
        boxes: ``(N, 7)``.
        points: For each, the points ``(N_i, 3)`` in its box.
    """

    boxes: ndarray
    points: list[ndarray]

    @classmethod
    def of(cls, source: Mapping[str, Any]) -> 'InstanceBank':
        """Load the bank of the data sets that ``open_sets(**source)`` opens, building it once."""
        parts = [_cached(scans) for scans in open_sets(**source)]
        boxes, counts, points = map(np.concatenate, zip(*parts, strict=True))
        return cls(boxes, np.split(points, counts.cumsum())[:-1])

    def with_more_than(self, count: int) -> 'InstanceBank':
        """Keep the instances that have more than ``count`` points: Equation 2, with δ = count."""
        rows = [row for row, points in enumerate(self.points) if len(points) > count]
        return InstanceBank(self.boxes[rows], [self.points[row] for row in rows])

    def __len__(self) -> int:
        return len(self.boxes)


def _fingerprint(scans: LevelledSet) -> str:
    digest = hashlib.sha256(
        repr((_VERSION, scans.leveller, scans.per_scan, scans.intensity)).encode()
    )
    for name, path in scans.files.items():
        for file in (path, *scans.companions(name)):
            stat = file.stat() if file.exists() else None
            change = stat and (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
            digest.update(repr((str(file.absolute()), change)).encode())
    return digest.hexdigest()[:32]


def _cached(scans: LevelledSet) -> tuple[ndarray, ndarray, ndarray]:
    path = cache_folder() / 'instances' / f'{_fingerprint(scans)}.npz'
    if not zipfile.is_zipfile(path):
        boxes, clouds = [np.zeros((0, 7))], []
        for name in progress(scans.files, f'instances of {scans.root.name}'):
            labels = scans.labels(name)
            if labels.people.any():
                points, floor = scans.levelled(name)
                boxes.append(floor.level_boxes(labels.boxes[labels.people]))
                clouds += [points[rows] for rows in points_of(points, boxes[-1])]
        with atomic(path) as partial:
            np.savez(
                partial,
                boxes=np.concatenate(boxes, dtype=np.float32),
                counts=np.array([len(cloud) for cloud in clouds], int),
                points=np.concatenate([np.zeros((0, 3 + scans.intensity), np.float32), *clouds]),
            )
    with np.load(path) as bank:
        return bank['boxes'], bank['counts'], bank['points']
