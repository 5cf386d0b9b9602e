"""Writing a recording's detections to a folder, and on request their tracks and a bag."""

import csv
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from numpy import ndarray

from darkped_core.console import progress
from darkped_core.errors import DarkpedError
from darkped_core.files import as_cell, atomic

from .labels import read_labels, write_labels
from .recording import Recording

TRACKS_FILE = 'tracks.csv'
_TRACK_COLUMNS = 'scan', 'time', 'id', 'x', 'y', 'z', 'dx', 'dy', 'dz', 'yaw', 'score', 'vx', 'vy'


def write_detections(
    recording: Recording, detector: Any, out: Path, track: bool = False, bag: Path | None = None
) -> tuple[int, int, list[str]]:
    """Write ``out/NAME.txt`` for every scan that can be read, empty if nobody is there.

    A scan that cannot be read gets no file, since an empty one would say that nobody is there.

    Args:
        detector: A ``PedestrianDetector``.
        track: Also write ``TRACKS_FILE``, with an id and a velocity for each box.
        bag: Also write this bag.

    Returns:
        How many people were found, in how many scans, and a message for each scan that failed.
    """
    _refuse_other_files(out)
    people, scans, failures = 0, 0, []
    with ExitStack() as stack:
        also = _other_outputs(stack, recording, out, track, bag)
        try:
            for name, read in progress(
                recording.entries(), 'detect', total=recording.count, unit='scan'
            ):
                path = out / f'{name}.txt'
                try:
                    boxes, scores = detector(read(detector.intensity))
                except DarkpedError as error:
                    failures.append(f'{name}: {error}')
                    path.unlink(missing_ok=True)
                    continue
                write_labels(path, boxes, scores)
                also(name, boxes, scores)
                people, scans = people + len(boxes), scans + 1
        except DarkpedError as error:  # a bag that breaks off keeps its earlier scans
            failures.append(str(error))
    return people, scans, failures


def _other_outputs(
    stack: ExitStack, recording: Recording, out: Path, track: bool, bag: Path | None
) -> Callable[[str, ndarray, ndarray], None]:
    if bag:
        from .detection_bag import detection_bag

        record = stack.enter_context(detection_bag(bag))
    if track:
        from ..tracking import Tracker

        partial = stack.enter_context(atomic(out / TRACKS_FILE))
        table, tracker = (
            csv.writer(stack.enter_context(partial.open('w', encoding='utf-8', newline=''))),
            Tracker(),
        )
        table.writerow(_TRACK_COLUMNS)

    def write(name: str, boxes: ndarray, scores: ndarray) -> None:
        stamp, ids = recording.stamp(name), None
        if track:
            ids, velocities = tracker(boxes, stamp.seconds)
            for person, box, score, velocity in zip(ids, boxes, scores, velocities, strict=True):
                numbers = (f'{value:.4f}' for value in (*box, score, *velocity))
                table.writerow([as_cell(name), f'{stamp.seconds:.6f}', person, *numbers])
        if bag:
            record(stamp, boxes, scores, ids)

    return write


def _refuse_other_files(out: Path) -> None:
    """Earlier detections may be replaced; labels, which have the same names, must not be."""
    for path in out.glob('*.txt'):
        try:
            read_labels(path, scored=True)
        except DarkpedError:
            raise DarkpedError(
                f'{out} holds text files that are not detections, such as {path.name}, and they '
                'could be overwritten. Choose another folder with --out.'
            ) from None
