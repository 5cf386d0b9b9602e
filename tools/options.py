"""The flags that OpenMMLab's training and testing scripts share."""

import argparse
import os
from pathlib import Path
from typing import Any


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the config, and the flags that go with it."""
    parser.add_argument('config', help='a file, or a packaged one: subt/pointpillars_itsus.py')
    parser.add_argument('--work-dir', type=Path, help='default: work_dirs/NAME_OF_CONFIG')
    parser.add_argument(
        '--cfg-options',
        nargs='+',
        action='extend',
        default=[],
        metavar='KEY=VALUE',
        help='override settings in all stages, or with stages.NAME.KEY in one',
    )
    parser.add_argument('--launcher', choices=['none', 'pytorch', 'slurm', 'mpi'], default='none')
    parser.add_argument('--local-rank', '--local_rank', default='0', help=argparse.SUPPRESS)
    parser.add_argument('--verbose', action='store_true', help='print the whole log')


def read_stages(args: argparse.Namespace) -> tuple[dict[str, Any], Path]:
    """Return the config of each stage with the flags applied, and the folder to work in."""
    from mmengine.config import DictAction

    from darkped_core.engine.config import read_config, unfold
    from darkped_core.errors import DarkpedError

    os.environ.setdefault('LOCAL_RANK', args.local_rank)
    for option in args.cfg_options:
        if '=' not in option:
            raise DarkpedError(f"--cfg-options takes KEY=VALUE without blanks, not '{option}'.")
    parsed = argparse.Namespace()
    DictAction([], 'options')(None, parsed, args.cfg_options)
    flags = {'launcher': args.launcher, 'verbose': args.verbose}
    stages = unfold(read_config(args.config), parsed.options | flags)
    configured = next(iter(stages.values())).get('work_dir')
    return stages, Path(args.work_dir or configured or Path('work_dirs', Path(args.config).stem))
