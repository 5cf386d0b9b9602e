"""Train and evaluate every stage of a config."""

import argparse
import sys
from pathlib import Path
from typing import Any

from darkped.options import add_run_arguments, add_tensorboard, metrics_table, read_stages, seed


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument('--resume', action='store_true', help='continue the run in the work dir')
    parser.add_argument('--amp', action='store_true', help='fp16 on a GPU; bf16 is used without it')
    parser.add_argument('--seed', type=seed, help='short for --cfg-options randomness.seed=SEED')
    add_tensorboard(parser)
    camera = parser.add_argument_group('camera configs')
    camera.add_argument('--data', type=Path, metavar='FILE', help='train on this COCO file')
    camera.add_argument('--val', type=Path, metavar='FILE', help='and score on this one, as it is')


def _own_data(args: argparse.Namespace) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if args.data:
        options['domains.train.ann_file'] = str(args.data.absolute())
    if args.val:
        options |= {'domains.test.ann_file': str(args.val.absolute()), 'domains.test_light.prob': 0}
    elif args.data:
        options |= dict.fromkeys(['test_dataloader', 'test_evaluator', 'test_cfg'])
    return options


def run(args: argparse.Namespace) -> None:
    import torch

    from darkped_core.console import say
    from darkped_core.engine.stages import run_stages
    from darkped_core.model_file import MODEL_FILE

    if args.amp and torch.cuda.is_available():
        args.cfg_options.append('optim_wrapper.type=AmpOptimWrapper')
    stages, work_dir = read_stages(args, **_own_data(args))
    say(metrics_table(run_stages(stages, work_dir, args.resume)))
    say(f'\nThe model is {work_dir / MODEL_FILE}')


if __name__ == '__main__':
    from darkped.cli import main

    sys.exit(main(['train', *sys.argv[1:]]))
