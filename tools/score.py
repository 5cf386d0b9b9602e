"""Score saved detections against labels."""

import argparse
import json
from pathlib import Path
from typing import Any

from darkped.inputs import add_range, extent, is_camera
from darkped.options import metrics_table
from darkped_core.errors import DarkpedError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'truth',
        type=Path,
        help="a data set, a folder of label files, COCO JSON or CityPersons' .mat",
    )
    parser.add_argument(
        'detections', type=Path, help='the folder that `detect` wrote, or COCO results'
    )
    parser.add_argument(
        '--json', nargs='?', const='-', metavar='FILE', help='print JSON, or write it to a file too'
    )
    scans = parser.add_argument_group('scans')
    scans.add_argument('--split', help='score only this list of ImageSets, or this list file')
    add_range(scans, 'cut both sides by their centres')
    images = parser.add_argument_group('images')
    images.add_argument('--plot', type=Path, metavar='FILE.png', help='draw the miss-rate curves')


def _score_images(args: argparse.Namespace) -> dict[str, Any]:
    from spmf.evaluation.miss_rate import Comparison
    from spmf.evaluation.report import plot_curves, summarise
    from spmf.io.results import read_results
    from spmf.io.truth import ImageSet

    if args.split or args.range:
        raise DarkpedError('--split and --range apply to scans. Give the label file of one split.')
    if args.plot and args.plot.suffix.lower() not in ('.png', '.pdf', '.svg'):
        raise DarkpedError('--plot must end in .png, .pdf or .svg.')
    truth = ImageSet(args.truth)
    if all(image.ignored.all() for image in truth.images):
        raise DarkpedError(f'{args.truth} labels nobody, so there is no miss rate.')
    comparison = Comparison(
        list(zip(truth.images, read_results(args.detections, truth), strict=True))
    )
    if args.plot:
        plot_curves(comparison, args.plot)
    return summarise(comparison, truth.simulated)


def _score_scans(args: argparse.Namespace) -> dict[str, Any]:
    from subtda.evaluation.folders import compare_folders
    from subtda.evaluation.report import summarise

    if args.plot:
        raise DarkpedError('--plot applies to images.')
    cut = args.range and extent(args.range)
    return summarise(*compare_folders(args.truth, args.detections, args.split, cut))


def run(args: argparse.Namespace) -> None:
    from darkped_core.files import write_text

    images = not args.truth.is_dir() and is_camera(args.truth)
    summary = (_score_images if images else _score_scans)(args)
    rounded = json.loads(json.dumps(summary), parse_float=lambda text: round(float(text), 2))
    text = json.dumps(rounded, indent=2)
    if args.json not in (None, '-'):
        write_text(args.json, text + '\n')
    print(text if args.json == '-' else metrics_table({'': summary}))
