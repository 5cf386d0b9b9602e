"""Say what a file or data set holds, and what is wrong with it."""

import argparse
from pathlib import Path

from darkped.inputs import add_range, add_recording_arguments, extent, is_camera
from darkped_core.errors import DarkpedError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('path', type=Path, help='anything that `detect` takes')
    add_recording_arguments(parser)
    add_range(parser, "where people must be; default: 'paper'")


def run(args: argparse.Namespace) -> None:
    if is_camera(args.path):
        from spmf import checks

        report = checks.check(args.path)
    else:
        from subtda.checks import check

        report = check(args.path, args.split, args.topic, extent(args.range or ['paper']))
    print(report)
    if errors := sum(finding.fatal for finding in report.findings):
        raise DarkpedError(f'{args.path} has {errors} {"error" if errors == 1 else "errors"}.')
