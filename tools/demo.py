"""Run the whole job on generated data, and show a table and a picture."""

import argparse
import importlib
from pathlib import Path

_HALVES = {'lidar': 'subtda', 'camera': 'spmf'}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('half', nargs='?', choices=list(_HALVES), default='lidar')
    parser.add_argument(
        '--out', type=Path, default=Path('work_dirs/demo'), help='default: %(default)s'
    )


def run(args: argparse.Namespace) -> None:
    importlib.import_module(f'{_HALVES[args.half]}.demo').run_demo(args.out)
