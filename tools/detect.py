"""Find people in scans, bags, images or video."""

import argparse
from pathlib import Path

from darkped.inputs import add_detector_arguments, add_recording_arguments, is_camera, open_detector
from darkped_core.errors import DarkpedError

_SCANS_ONLY = ('track', 'bag', 'rate', 'origin', 'split', 'topic', 'sensor_height', 'tilt')


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('model', help="a model file, a run's folder, or 'builtin'")
    parser.add_argument(
        'input',
        type=Path,
        help='a scan, an image, a folder, a data set, a bag, COCO JSON or a video',
    )
    parser.add_argument('--out', type=Path, required=True, help='the folder for the results')
    add_detector_arguments(parser)
    add_recording_arguments(parser)
    scans = parser.add_argument_group('scans')
    scans.add_argument('--track', action='store_true', help='write ids and velocities: tracks.csv')
    scans.add_argument('--bag', type=Path, help='write a ROS 2 bag, or with FILE.bag a ROS 1 one')
    scans.add_argument('--rate', type=float, metavar='HZ', help='of files; default: by name, or 10')
    scans.add_argument(
        '--origin',
        type=float,
        nargs=3,
        metavar=('X', 'Y', 'Z'),
        help='the sensor in map coordinates',
    )
    images = parser.add_argument_group('images')
    images.add_argument('--pictures', action='store_true', help='save each, relit and with boxes')


def run(args: argparse.Namespace) -> None:
    camera = is_camera(args.input)
    for name in _SCANS_ONLY if camera else ['pictures']:
        if getattr(args, name):
            kind = 'images' if camera else 'scans; `darkped view` draws those'
            raise DarkpedError(f'--{name.replace("_", "-")} does not apply to {kind}.')
    if camera:
        from spmf.io.frames import open_frames

        frames, kind = open_frames(args.input), 'images'
        detector = open_detector(args, camera)

        from spmf.search import search

        people, count, failures = search(frames, detector, args.out, args.pictures)
    else:
        from subtda.io.detections import write_detections
        from subtda.io.recording import open_recording
        from subtda.io.scan_set import scans_word

        recording = open_recording(args.input, args.split, args.topic, args.rate)
        detector, kind = open_detector(args, camera), scans_word(recording.simulated)
        people, count, failures = write_detections(
            recording, detector, args.out, args.track, args.bag
        )
    print(f'{people:,} people in {count:,} {kind}, written to {args.out}')
    if failures:
        raise DarkpedError(
            '\n'.join([f'{len(failures)} of the {kind} failed, and have no result:', *failures])
        )
