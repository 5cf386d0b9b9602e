"""Finished runs as Markdown, CSV and a plot."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..console import table
from ..errors import DarkpedError
from ..files import as_cell, atomic
from .grid import Run

Rows = Mapping[str, Sequence[Run]]


def by_row(runs: Sequence[Run]) -> Rows:
    """Group runs by their row, in order."""
    return {
        row: [run for run in runs if run.row == row] for row in dict.fromkeys(r.row for r in runs)
    }


def _values(runs: Sequence[Run], test: str, key: str) -> np.ndarray:
    # KITTI's labels give each AP three times; papers quote the moderate one.
    found = [run.metrics[test].get(key, run.metrics[test].get(f'{key}/moderate')) for run in runs]
    if None in found:
        raise DarkpedError(f'{runs[0].row} has no metric {key}. Check its test data.')
    return np.array(found, float)


def _cell(runs: Sequence[Run], test: str, key: str) -> str:
    values, first = _values(runs, test, key), runs[0].metrics[test]
    if len(values) > 1:
        return f'{values.mean():.1f} ± {values.std(ddof=1):.1f}'
    interval = first.get(f'interval/{key}')
    return f'{values[0]:.1f}' + (' ({:.0f} to {:.0f})'.format(*interval) if interval else '')


def markdown(title: str, rows: Rows, columns: Mapping[str, str]) -> str:
    """Return a table for each test set. ``columns`` maps headings to the keys of metrics."""
    parts, first = [f'# {title}'], next(iter(rows.values()))[0]
    for test, metrics in first.metrics.items():
        lines = [
            [row, str(len(runs)), *(_cell(runs, test, key) for key in columns.values())]
            for row, runs in rows.items()
        ]
        parts += [
            f'## {test}, {metrics.get("data", "real")} data',
            table(['', 'Seeds', *columns], lines),
        ]
    note = '± is the standard deviation over seeds. Brackets hold a 95% bootstrap interval.'
    return '\n\n'.join([*parts, note]) + '\n'


def csv_text(rows: Rows, columns: Mapping[str, str]) -> str:
    """Return a line for each row, test set and column, with the mean and the spread."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator='\n')
    writer.writerow(
        ['row', 'test', 'metric', 'seeds', 'mean', 'std', 'min', 'max', 'data', 'models']
    )
    for row, runs in rows.items():
        for test, metrics in runs[0].metrics.items():
            for key in columns.values():
                values = _values(runs, test, key)
                spread = f'{values.std(ddof=1):.2f}' if len(values) > 1 else ''
                mean, low, high = (f'{f(values):.2f}' for f in (np.mean, np.min, np.max))
                models = as_cell(' '.join(run.weights for run in runs))
                names = map(as_cell, (row, test, key))
                writer.writerow(
                    [*names, len(runs), mean, spread, low, high, metrics.get('data'), models]
                )
    return text.getvalue()


def plot_sweep(rows: Rows, sweep: Mapping[str, Any], path: Path) -> None:
    """Plot the sweep's ``metric`` against its ``x``, which has a value for each row shown."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5, 3.5), layout='constrained')
    axes, x = figure.subplots(), {row: at for row, at in sweep['x'].items() if row in rows}
    for test, metrics in next(iter(rows.values()))[0].metrics.items():
        values = [_values(rows[row], test, sweep['metric']) for row in x]
        spread = [v.std(ddof=1) if len(v) > 1 else 0 for v in values]
        label = f'{test}, {metrics.get("data")} data'.replace('$', r'\$')
        axes.errorbar(
            list(x.values()), [v.mean() for v in values], spread, fmt='o-', capsize=3, label=label
        )
    axes.set(xlabel=sweep['label'], ylabel=f'{sweep["metric"]} (%)', xticks=list(x.values()))
    axes.legend()
    with atomic(path) as partial:
        figure.savefig(partial, dpi=130)
