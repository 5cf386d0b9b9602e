"""The flags that the subcommands which run a config share."""

import argparse
import importlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from darkped_core.errors import DarkpedError


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the config, and the flags that go with it."""
    parser.add_argument('config', help='a file, or a packaged one: subt/pointpillars_itsus.py')
    parser.add_argument('--work-dir', type=Path, help='default: work_dirs/NAME_OF_CONFIG')
    add_cfg_options(parser)
    parser.add_argument('--launcher', choices=['none', 'pytorch', 'slurm', 'mpi'], default='none')
    parser.add_argument('--local-rank', '--local_rank', default='0', help=argparse.SUPPRESS)
    parser.add_argument('--verbose', action='store_true', help='print the whole log')


def add_cfg_options(parser: argparse.ArgumentParser) -> None:
    """Add ``--cfg-options``."""
    parser.add_argument(
        '--cfg-options',
        nargs='+',
        action='extend',
        default=[],
        metavar='KEY=VALUE',
        help='override settings in all stages, or with stages.NAME.KEY in one',
    )


def add_tensorboard(parser: argparse.ArgumentParser) -> None:
    """Add ``--tensorboard``."""
    parser.add_argument(
        '--tensorboard', action='store_true', help='also write curves and pictures for TensorBoard'
    )


def parse_options(words: Sequence[str]) -> dict[str, Any]:
    """Parse ``KEY=VALUE`` words as mmengine does."""
    from mmengine.config import DictAction

    for option in words:
        if '=' not in option:
            raise DarkpedError(f"--cfg-options takes KEY=VALUE without blanks, not '{option}'.")
    parsed = argparse.Namespace()
    try:
        DictAction([], 'options')(None, parsed, words)
    except (AssertionError, RecursionError):  # how it fails on braces and unmatched brackets
        raise DarkpedError(
            f'{" ".join(words)[:200]} cannot be read. Match the brackets of a list, and set the '
            'entries of a dict one by one: KEY.ENTRY=VALUE.'
        ) from None
    return parsed.options


def cfg_options(args: argparse.Namespace) -> dict[str, Any]:
    """Parse ``--cfg-options``, with ``--seed`` and ``--tensorboard`` among them."""
    seed = getattr(args, 'seed', None)
    options = {} if seed is None else {'randomness.seed': seed}
    if getattr(args, 'tensorboard', False):
        backends = [{'type': 'LocalVisBackend'}, {'type': 'TensorboardVisBackend'}]
        options['visualizer'] = {'type': 'Visualizer', 'vis_backends': backends}
    return parse_options(args.cfg_options) | options


def seed(text: str) -> int:
    """Read a seed, as argparse's ``type``."""
    if not 0 <= int(text) < 1 << 32:
        raise ValueError(text)
    return int(text)


def metrics_table(rows: Mapping[str, Mapping[str, Any]]) -> str:
    """Tabulate metrics by name, in the manner of the half that they come from."""
    camera = any('images' in row for row in rows.values())
    report = importlib.import_module(f'{"spmf" if camera else "subtda"}.evaluation.report')
    return report.metrics_table(rows)


def read_stages(args: argparse.Namespace, **more: Any) -> tuple[dict[str, Any], Path]:
    """Return the config of each stage with the flags applied, and the folder to work in."""
    from darkped_core.engine.config import read_config, unfold

    os.environ.setdefault('LOCAL_RANK', args.local_rank)
    flags = {'launcher': args.launcher, 'verbose': args.verbose}
    stages = unfold(read_config(args.config), cfg_options(args) | flags | more)
    configured = next(iter(stages.values())).get('work_dir')
    return stages, Path(args.work_dir or configured or Path('work_dirs', Path(args.config).stem))
