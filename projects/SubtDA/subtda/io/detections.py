"""Writing a recording's detections to a folder."""

from collections.abc import Callable
from pathlib import Path

from numpy import ndarray

from darkped_core.console import progress
from darkped_core.errors import DarkpedError

from .labels import read_labels, write_labels
from .recording import Recording


def write_detections(
    recording: Recording, detect: Callable[[ndarray], tuple[ndarray, ndarray]], out: Path
) -> tuple[int, list[str]]:
    """Write ``out/NAME.txt`` for every scan that can be read, empty if nobody is there.

    A scan that cannot be read gets no file, since an empty one would say that nobody is there.

    Returns:
        How many people were found, and a message for each scan that failed.
    """
    _refuse_other_files(out)
    people, failures = 0, []
    for name, read in progress(recording.entries(), 'detect', total=recording.count, unit='scan'):
        path = out / f'{name}.txt'
        try:
            boxes, scores = detect(read())
        except DarkpedError as error:
            failures.append(f'{name}: {error}')
            path.unlink(missing_ok=True)
        else:
            write_labels(path, boxes, scores)
            people += len(boxes)
    return people, failures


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
