"""What the commands that take data share: its flags, its kind, and the detector for it."""

import argparse
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from darkped_core.errors import DarkpedError


def add_recording_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags that say which scans to read."""
    parser.add_argument('--split', help="a list in the data set's ImageSets")
    parser.add_argument('--topic', help='of a bag that has several point-cloud topics')


def add_mount_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags that say how the LiDAR is mounted."""
    parser.add_argument('--sensor-height', type=float, metavar='M', help='default: estimated')
    parser.add_argument(
        '--tilt',
        type=float,
        nargs=2,
        metavar=('ROLL', 'PITCH'),
        help='in degrees, pitch positive downward; estimated up to 35° either side of this',
    )


def add_detector_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags that ``open_detector`` reads."""
    parser.add_argument('--threshold', type=float, help="the least score; default: the model's")
    add_mount_arguments(parser)


def add_range(parser: Any, purpose: str) -> None:
    """Add ``--range``."""
    forms = "'paper', X0 Y0 X1 Y1, or X0 Y0 Z0 X1 Y1 Z1"
    parser.add_argument('--range', nargs='+', metavar='M', help=f'{forms}: {purpose}')


def extent(words: list[str]) -> list[float]:
    """Read ``--range``."""
    from subtda.geometry import PAPER_EXTENT

    if words == ['paper']:
        return list(PAPER_EXTENT)
    try:
        numbers = [float(word) for word in ' '.join(words).replace(',', ' ').split()]
    except ValueError:
        numbers = []
    low, high = numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :]
    if len(numbers) not in (4, 6) or not all(map(float.__lt__, low, high)):
        raise DarkpedError(
            f"--range {' '.join(words)} is no range. Give 'paper', or the low corner and then the "
            'high one: X0 Y0 X1 Y1, or X0 Y0 Z0 X1 Y1 Z1.'
        )
    return numbers


def is_camera(path: Path) -> bool:
    """Tell whether a path holds images, or their labels, and no scans."""
    from spmf.io.frames import VIDEO_SUFFIXES
    from spmf.io.images import IMAGE_SUFFIXES
    from spmf.io.truth import TRUTH_SUFFIXES
    from subtda.io.formats import READERS
    from subtda.io.recording import is_bag
    from subtda.io.scan_set import layout

    if not path.is_dir():
        return path.suffix.lower() in (*IMAGE_SUFFIXES, *VIDEO_SUFFIXES, *TRUTH_SUFFIXES)
    scans = READERS.keys() - {'.txt', '.csv', '.tsv'}  # beside images, those are labels or notes
    if (
        is_bag(path)
        or layout(path)[1] != path
        or any(p.suffix.lower() in scans for p in path.iterdir())
    ):
        return False
    return any(file.suffix.lower() in IMAGE_SUFFIXES for file in path.rglob('*'))


def open_detector(args: argparse.Namespace, camera: bool) -> Any:
    """Return the ``ImageDetector`` or ``PedestrianDetector`` that the flags describe."""
    with _quick_imports():
        return _detector(args, camera)


@contextmanager
def _quick_imports() -> Iterator[None]:
    """Save a third of the start: on looking for garbage, and on scikit-learn.

    MMDetection imports that if it can, for a tracker and a head that no model file may build.
    """
    gc.disable()
    hidden = sys.modules.setdefault('sklearn', None) is None  # type: ignore[arg-type]
    try:
        yield
    finally:
        if hidden:
            del sys.modules['sklearn']
        # This pair makes all objects old, or the next collections would still go through them.
        gc.freeze()
        gc.unfreeze()
        gc.enable()


def _detector(args: argparse.Namespace, camera: bool) -> Any:
    from darkped_core.hardware import keep_freed_memory

    keep_freed_memory()
    if camera:
        from spmf.detector import ImageDetector

        return ImageDetector(args.model, args.threshold)
    from subtda.detector import PedestrianDetector

    origin = getattr(args, 'origin', None)
    return PedestrianDetector(
        args.model, args.threshold, args.sensor_height, args.tilt, origin=origin
    )
