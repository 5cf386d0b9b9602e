"""Find people in scans, and write one text file for each scan."""

import argparse
from pathlib import Path

from darkped.options import add_scan_arguments
from darkped_core.errors import DarkpedError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('model', help="a model file, a run's folder, or 'builtin'")
    parser.add_argument('input', type=Path, help='a scan, a folder of scans, a data set or a bag')
    parser.add_argument('--out', type=Path, required=True, help='the folder for NAME.txt')
    parser.add_argument('--threshold', type=float, help="the least score; default: the model's")
    add_scan_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from subtda.io.recording import open_recording

    recording = open_recording(args.input, args.split, args.topic)

    from darkped_core.hardware import keep_freed_memory
    from subtda.detector import PedestrianDetector
    from subtda.io.detections import write_detections
    from subtda.io.scan_set import scans_word

    keep_freed_memory()
    detector = PedestrianDetector(args.model, args.threshold, args.sensor_height, args.tilt)
    people, failures = write_detections(recording, detector, args.out)
    kind = scans_word(recording.simulated)
    print(f'{people:,} people in {recording.count - len(failures):,} {kind}, written to {args.out}')
    if failures:
        raise DarkpedError(
            '\n'.join([f'{len(failures)} of the scans failed, and have no file:', *failures])
        )
