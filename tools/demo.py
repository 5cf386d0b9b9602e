"""Run the whole job on generated data, and show a table and a picture."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('half', nargs='?', choices=['lidar'], default='lidar')
    parser.add_argument(
        '--out', type=Path, default=Path('work_dirs/demo'), help='default: %(default)s'
    )


def run(args: argparse.Namespace) -> None:
    from subtda.demo import run_demo

    run_demo(args.out)
