"""Score saved detections against labels."""

import argparse
import json
from pathlib import Path

from darkped_core.errors import DarkpedError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('truth', type=Path, help='a data set, or a folder of label files')
    parser.add_argument('detections', type=Path, help='a folder with NAME.txt for every scan')
    parser.add_argument('--split', help='score only this list of ImageSets, or this list file')
    parser.add_argument(
        '--range',
        nargs='+',
        metavar='M',
        help="cut both sides by their centres: 'paper', X0 Y0 X1 Y1, or X0 Y0 Z0 X1 Y1 Z1",
    )
    parser.add_argument(
        '--json', nargs='?', const='-', metavar='FILE', help='print JSON, or write it to a file too'
    )


def _extent(words: list[str]) -> list[float]:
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


def run(args: argparse.Namespace) -> None:
    from darkped_core.files import write_text
    from subtda.evaluation.folders import compare_folders
    from subtda.evaluation.report import metrics_table, summarise

    extent = args.range and _extent(args.range)
    summary = summarise(*compare_folders(args.truth, args.detections, args.split, extent))
    rounded = {k: round(v, 2) if isinstance(v, float) else v for k, v in summary.items()}
    text = json.dumps(rounded, indent=2)
    if args.json not in (None, '-'):
        write_text(args.json, text + '\n')
    print(text if args.json == '-' else metrics_table({'': summary}))
