"""Generate LiDAR data sets: by default, roads and a mine where the configs look for them."""

import argparse
from pathlib import Path

from darkped.options import seed
from darkped_core.errors import DarkpedError

# The configs look for the paper's data sets by these names.
_FOLDERS = {'road': 'kitti', 'mine': 'edgar'}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'recipes',
        nargs='*',
        default=list(_FOLDERS),
        metavar='RECIPE',
        help='road (written to kitti/), mine (to edgar/), steep_mine, room or anywhere',
    )
    parser.add_argument('--out', type=Path, help='default: $DARKPED_DATA, or data')
    parser.add_argument('--seed', type=seed, default=0)
    parser.add_argument('--scale', type=float, default=1.0, help='multiplies the number of scans')


def run(args: argparse.Namespace) -> None:
    from darkped_core.files import data_path
    from subtda.simulation.data_sets import RECIPES, write_data_set

    if unknown := set(args.recipes) - set(RECIPES):
        raise DarkpedError(f'There is no recipe {min(unknown)}. Choose from {", ".join(RECIPES)}.')
    if not 0 < args.scale <= 1000:
        raise DarkpedError('--scale must be above 0 and at most 1000.')
    for recipe in args.recipes:
        folder = (args.out or data_path('data')) / _FOLDERS.get(recipe, recipe)
        write_data_set(recipe, folder, args.seed, args.scale)
        print(f'{folder}: simulated {recipe} scans')
    if args.out and args.out.resolve() != data_path('data').resolve():
        print(f'Configs find them with DARKPED_DATA={args.out}')
