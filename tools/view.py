"""Show scans or images with their boxes: as a picture, or for Rerun."""

import argparse
from pathlib import Path

from darkped.inputs import add_detector_arguments, add_recording_arguments, is_camera, open_detector
from darkped_core.errors import DarkpedError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('input', type=Path, help="anything that `detect` takes, or a run's folder")
    parser.add_argument(
        '--out', type=Path, required=True, help='FILE.png for a few scans, or FILE.rrd for all'
    )
    boxes = parser.add_mutually_exclusive_group()
    boxes.add_argument('--detections', type=Path, help='the folder that `detect` wrote')
    boxes.add_argument('--model', help='detect with this model')
    boxes.add_argument(
        '--epoch', type=int, help="of a run: this epoch's pseudo labels and transfers"
    )
    parser.add_argument('--scan', nargs='+', default=[], metavar='NAME', help='show only these')
    add_recording_arguments(parser)
    add_detector_arguments(parser)


def run(args: argparse.Namespace) -> None:
    camera = args.epoch is None and is_camera(args.input)
    kinds = ('.png',) if camera else ('.png', '.rrd')
    if args.out.suffix.lower() not in kinds or args.out.resolve() == args.input.resolve():
        raise DarkpedError(f'--out must be a file of its own that ends in {" or ".join(kinds)}.')
    detector = args.model and open_detector(args, camera)
    if camera:
        from spmf.viewing import draw

        draw(args.input, args.scan, args.detections, detector, args.out)
        print(f'Written to {args.out}')
        return

    from subtda import viewing
    from subtda.io.recording import open_recording
    from subtda.io.scan_set import scans_word

    whole = args.out.suffix.lower() == '.rrd'
    names = args.scan or (None if whole else ())
    if args.epoch is None:
        recording = open_recording(args.input, args.split, args.topic)
        panels = viewing.recording_panels(recording, names, args.detections, detector)
        title = f'{args.input.name}: {scans_word(recording.simulated)}'
    else:
        panels, title = viewing.epoch_panels(args.input, args.epoch, names), f'Epoch {args.epoch}'
    if whole:
        viewing.save_for_rerun(panels, args.out)
    else:
        viewing.draw(panels, args.out, title)
    print(f'Written to {args.out}' + f'. Play it with: rerun {args.out}' * whole)
