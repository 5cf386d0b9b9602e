"""Train and score a set of configs over seeds, and write their table."""

import argparse
import importlib
from pathlib import Path
from typing import Any

from darkped.options import add_cfg_options, parse_options
from darkped_core.errors import DarkpedError

_COLUMNS = {
    'subtda': {
        f'AP {name}': f'AP/{name}'
        for name in ('3D@0.5', 'BEV@0.5', '3D@0.25', 'BEV@0.25', 'centre@0.5m')
    },
    'spmf': {f'MR⁻² at {iou}': f'MR/{iou}/Reasonable' for iou in ('0.5', '0.75', '0.5:0.95')},
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'configs', nargs='+', help='configs, one for each row; or a table: tables/subtda_3.py'
    )
    parser.add_argument('--out', type=Path, required=True, help='what is finished here is reused')
    parser.add_argument('--small', action='store_true', help="use each config's _small sibling")
    parser.add_argument('--seeds', type=int, default=1, metavar='N', help='default: 1')
    parser.add_argument(
        '--repeat', nargs='+', metavar='ROW', help='only these rows get all N seeds'
    )
    parser.add_argument('--rows', nargs='+', metavar='ROW', help='leave out all other rows')
    add_cfg_options(parser)
    parser.add_argument(
        '--test',
        nargs='+',
        action='append',
        metavar=('NAME', 'KEY=VALUE'),
        help='a test set, by its overrides; it may be given several times',
    )


def _definition(names: list[str]) -> tuple[str, dict[str, Any]]:
    """Return the table's file name, and its ``rows`` and other entries."""
    from darkped_core.engine.config import read_config

    if len(names) == 1 and 'rows' in (config := read_config(names[0])):
        here = Path(config.filename).parent
        rows = {k: str(here / v) if (here / v).is_file() else v for k, v in config.rows.items()}
        return Path(names[0]).stem, {**config.to_dict(), 'rows': rows}
    stems = [Path(name).stem for name in names]
    return 'table', {
        'rows': dict(zip(stems if len(set(stems)) == len(names) else names, names, strict=True))
    }


def _runs(args: argparse.Namespace, files: dict[str, str]) -> list[Any]:
    from darkped_core.engine.config import read_config, unfold
    from darkped_core.engine.grid import Run

    if unknown := {*(args.rows or ()), *(args.repeat or ())} - files.keys():
        raise DarkpedError(f"There is no row '{min(unknown)}', only: {'; '.join(files)}.")
    if not 1 <= args.seeds <= 100:
        raise DarkpedError('--seeds is the number of seeds, from 1 to 100.')
    configs = {
        row: read_config(
            f'{file.removesuffix(".py").removesuffix("_small")}_small.py' if args.small else file
        )
        for row, file in files.items()
        if row in (args.rows or files)
    }
    options = parse_options(args.cfg_options)
    tests = {name: parse_options(words) for name, *words in args.test or [['Test set']]}
    for key, value in [item for own in (options, *tests.values()) for item in own.items()]:
        for remaining, config in reversed(list(enumerate(configs.values()))):
            try:  # an option must suit at least one row
                unfold(config, {key: value})
                break
            except DarkpedError:
                if not remaining:
                    raise
    return [
        Run.of(row, config, seed, options, tests)
        for seed in range(args.seeds)
        for row, config in configs.items()
        if not seed or row in (args.repeat or configs)
    ]


def run(args: argparse.Namespace) -> None:
    from darkped_core.engine.grid import finish_all
    from darkped_core.engine.grid_report import by_row, csv_text, markdown, plot_sweep
    from darkped_core.files import write_text

    name, definition = _definition(args.configs)
    runs = _runs(args, definition['rows'])
    finish_all(runs, args.out / 'stages')

    rows, metrics = by_row(runs), next(iter(runs[0].metrics.values()))
    half = 'spmf' if 'images' in metrics else 'subtda'
    columns = definition.get('columns', _COLUMNS[half])
    if 'parameters' in definition:
        columns = {'Parameters (M)': 'parameters', **columns}
        for each in runs:
            each.count_parameters(definition['parameters'])
    title = definition.get('title', 'Results') + (', small configs' if args.small else '')
    text = markdown(title, rows, columns)
    write_text(args.out / f'{name}.md', text)
    write_text(args.out / f'{name}.csv', csv_text(rows, columns))
    if 'sweep' in definition:
        plot_sweep(rows, definition['sweep'], args.out / f'{name}_sweep.png')
    shown = [row for row in definition.get('picture', ()) if row in rows] or list(rows)[:4]
    models = {row: Path(rows[row][0].weights) for row in shown}
    dataset = list(rows[shown[0]][0].tests.values())[-1].test_dataloader.dataset
    importlib.import_module(f'{half}.side_by_side').draw_test_set(
        models, dataset, args.out / f'{name}.png'
    )
    print(f'\n{text}\nIt is in {args.out / name}.md, with a .csv and pictures.')
