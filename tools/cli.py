"""The ``darkped`` command. A subcommand imports what it needs only when it runs."""

import argparse
import importlib
import io
import sys
import warnings
from collections.abc import Sequence

from darkped_core import __version__
from darkped_core.errors import DarkpedError

COMMANDS = (
    *('demo', 'check', 'adapt', 'detect', 'view', 'export'),
    *('score', 'simulate', 'train', 'test', 'table'),
)


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of all subcommands."""
    parser = argparse.ArgumentParser('darkped', description='Find people where there is no light.')
    parser.add_argument('--version', action='version', version=f'darkped {__version__}')
    commands = parser.add_subparsers(required=True, metavar='COMMAND')
    for name in COMMANDS:
        module = importlib.import_module(f'darkped.{name}')
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a subcommand. A user's mistake gives one message and status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors='replace')  # δ and × on an ASCII console
    args = build_parser().parse_args(argv)
    if not sys.warnoptions:
        # OpenMMLab warns of its own deprecations, about which a user can do nothing.
        warnings.filterwarnings('ignore', module=r'mm(engine|cv|det|det3d)\b')
        warnings.filterwarnings('ignore', message='torch.meshgrid|This DataLoader will create')
    try:
        args.run(args)
    except (DarkpedError, OSError) as error:
        # From a loader's worker, the message comes at the end of that worker's traceback.
        message = str(error).rpartition('DarkpedError: ')[2].strip()
        lines = [f'darkped: {message}', getattr(error, 'hint', '')]
        print(*filter(None, lines), sep='\n', file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0
