"""Label and detection files, in our form and in KITTI's."""

import re
import string
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np
from numpy import ndarray

from darkped_core.errors import DarkpedError
from darkped_core.files import PathLike, write_text

from .tables import is_number, read_rows

MAX_BOXES = 10_000
NEUTRAL = 'person_sitting'
_PEOPLE = ['pedestrian', 'pedestrians', 'person', 'people', 'human']
_FORM = "'x y z dx dy dz yaw Pedestrian', with the score after it in a detection"
_COLUMNS = (
    'x cx',
    'y cy',
    'z cz',
    'dx l length',
    'dy w width',
    'dz h height',
    'yaw heading',
    'class label category type',
    'score confidence',
)
_POSITION = {name: index for index, names in enumerate(_COLUMNS) for name in names.split()}


@dataclass(frozen=True)
class Labels:
    """The boxes of one scan.

    Attributes:
        boxes: ``(N, 7)``.
        classes: ``(N,)`` names in lower case.
        scores: ``(N,)`` for detections.
        camera: ``(N, 3)`` height in the image (px), occlusion and truncation, from KITTI's files.
    """

    boxes: ndarray
    classes: ndarray
    scores: ndarray | None = None
    camera: ndarray | None = None

    @classmethod
    def of_people(cls, boxes: ndarray, scores: ndarray | None = None) -> 'Labels':
        """Call every box a pedestrian."""
        return cls(boxes, np.full(len(boxes), 'pedestrian'), scores)

    @property
    def people(self) -> ndarray:
        """``(N,)`` mask of the pedestrians."""
        return np.isin(self.classes, _PEOPLE)

    @property
    def neutral(self) -> ndarray:
        """``(N,)`` mask of KITTI's seated people, whom it is no error to find or to miss."""
        return self.classes == NEUTRAL

    def __getitem__(self, rows: ndarray) -> 'Labels':
        columns = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{k: v[rows] for k, v in columns.items() if v is not None})


def read_labels(path: Path, scored: bool = False) -> Labels:
    """Read labels or, if ``scored``, detections. An empty file says that nobody is there.

    KITTI's camera-frame boxes come back with our axes (x forward, z up) at the camera, which
    is enough to compare them with each other; ``Calibration`` moves them to the LiDAR.
    """
    if not path.is_file():
        kind = 'detections' if scored else 'labels'
        raise DarkpedError(
            f'{path} is missing. Every scan needs a file of {kind}, empty if nobody is there; '
            'to use only some scans, name a split.'
        )
    rows = _without_header(path, read_rows(path))
    if len(rows) > MAX_BOXES:
        raise DarkpedError(f'{path} has {len(rows):,} boxes; the limit is {MAX_BOXES:,} a scan.')
    kitti = bool(rows) and len(rows[0][1]) in (15, 16) and not is_number(rows[0][1][0])
    parsed = [_parse(f'{path}, line {number}', row, kitti, scored) for number, row in rows]
    classes = np.array([name for name, _ in parsed], str)
    values = np.array([numbers for _, numbers in parsed]).reshape(-1, 15 if kitti else 8)
    scores = values[:, -1] if scored else None
    if not kitti:
        return Labels(values[:, :7], classes, scores)
    truncation, occlusion, _, _, top, _, bottom, h, w, length, x, y, z, ry, _ = values.T
    boxes = np.stack([z, -x, h / 2 - y, length, w, h, -ry - np.pi / 2], 1)
    labels = Labels(boxes, classes, scores, np.stack([abs(bottom - top), occlusion, truncation], 1))
    return labels[classes != 'dontcare']


def _without_header(path: Path, rows: list[tuple[int, list[str]]]) -> list[tuple[int, list[str]]]:
    """Drop any title and header, and put the columns that a header names into our order."""
    is_data = (len(row) > 2 and sum(map(is_number, row)) > len(row) / 2 for _, row in rows)
    start = next((index for index, data in enumerate(is_data) if data), len(rows))
    for number, header in rows[:start]:
        named = {
            _POSITION[word]: k for k, word in enumerate(map(str.lower, header)) if word in _POSITION
        }
        if len(named) < 3:
            continue
        order = [named[position] for position in sorted(named)]
        body, complete = rows[start:], named.keys() >= set(range(7))
        if complete and all(len(row) == len(header) for _, row in body):
            kept = order if 7 in named else [*order[:7], *range(max(order[:7]) + 1, len(header))]
            return [(line, [row[k] for k in kept]) for line, row in body]
        if any(position != k for position, k in named.items()):
            raise DarkpedError(
                f'{path}, line {number}: the header, {" ".join(header)}, does not fit the rows '
                f'below it. Write them as {_FORM}.'
            )
        return body
    # Unless it is a header, text with no box after it must not pass for "nobody there".
    return rows[start:] or rows


def _parse(place: str, row: list[str], kitti: bool, scored: bool) -> tuple[str, list[float]]:
    count = 14 if kitti else 7
    if kitti:
        name, numbers = row[0], row[1:]
    else:
        words = [field for field in row[7:] if not is_number(field)]
        name = '_'.join(words) if row[7:] else 'pedestrian'
        numbers = row[:7] + row[7 + len(words) :]
    if not name or len(numbers) not in (count, count + 1) or not all(map(is_number, numbers)):
        form = "KITTI's 15 columns, as on the first line" if kitti else _FORM
        raise DarkpedError(f"{place}: expected {form}, but found '{' '.join(row)[:120]}'.")
    if scored and len(numbers) == count:
        raise DarkpedError(f'{place}: a detection needs its score as the last column.')
    name = name.lower().strip(string.punctuation)
    if name not in (*_PEOPLE, NEUTRAL) and re.search('pedestrian|person(?![a-z])', name):
        raise DarkpedError(
            f"{place}: it is unclear whether the class '{name[:60]}' is a person. Write "
            "'Pedestrian', or a name without that word."
        )
    values = [*map(float, numbers), 1.0][: count + 1]
    size = values[7:10] if kitti else values[3:6]
    if not np.isfinite(values).all() or (min(size) <= 0 and name in _PEOPLE):
        raise DarkpedError(f'{place}: numbers must be finite and sizes positive. Correct the box.')
    return name, values


def write_labels(path: PathLike, boxes: ndarray, scores: ndarray | None = None) -> None:
    """Write pedestrians ``(N, 7)``, as detections if they have scores."""
    lines = [' '.join(f'{value:.4f}' for value in box) + ' Pedestrian' for box in boxes]
    if scores is not None:
        lines = [f'{line} {score:.6f}' for line, score in zip(lines, scores, strict=True)]
    write_text(path, ''.join(f'{line}\n' for line in lines))
