"""Evaluate a checkpoint or model file on a config's test data."""

import argparse
import sys
from pathlib import Path

from darkped.options import add_run_arguments, metrics_table, read_stages


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument(
        'checkpoint', type=Path, help="a checkpoint, a model file or a run's folder"
    )


def run(args: argparse.Namespace) -> None:
    from darkped_core.console import say
    from darkped_core.engine.stages import evaluate
    from darkped_core.errors import DarkpedError
    from subtda.detector import find_model

    stages, work_dir = read_stages(args)
    stage = list(stages.values())[-1]
    if stage.get('test_dataloader') is None:
        raise DarkpedError(f'{args.config} has no test_dataloader. Use a config with test data.')
    metrics = evaluate(stage, find_model(args.checkpoint), work_dir / 'test')
    say(metrics_table({args.checkpoint.name: metrics}))


if __name__ == '__main__':
    from darkped.cli import main

    sys.exit(main(['test', *sys.argv[1:]]))
