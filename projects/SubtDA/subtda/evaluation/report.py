"""Metrics as plain data, and as a table."""

from collections.abc import Mapping
from typing import Any

from darkped_core.console import table

from ..io.scan_set import scans_word
from .ap import Comparison

_RULES = {'KITTI': "KITTI's recall sampling", 'interpolated': 'interpolated at 40 recall points'}


def summarise(comparison: Comparison, simulated: bool) -> dict[str, Any]:
    """Return AP by criterion under 'AP/...', with what was scored and by which rule."""
    return {
        **{f'AP/{name}': ap for name, ap in comparison.average_precision().items()},
        'rule': comparison.rule,
        'scans': comparison.scans,
        'people': int(comparison.truth.people.sum()),
        'data': 'simulated' if simulated else 'real',
    }


def metrics_table(rows: Mapping[str, Mapping[str, Any]]) -> str:
    """Tabulate summaries of one test set by name; KITTI's take a row for each difficulty."""
    lines: dict[str, dict[str, float]] = {}
    for name, summary in rows.items():
        for key, value in summary.items():
            if key.startswith('AP/'):
                _, criterion, *level = key.split('/')
                lines.setdefault(', '.join(filter(None, [name, *level])), {})[criterion] = value
    if not lines:  # no test data, or another metric's results
        return '\n'.join(f'{name}: {dict(summary)}' for name, summary in rows.items() if summary)
    criteria = next(iter(lines.values()))
    last = list(rows.values())[-1]
    data = scans_word(last['data'] == 'simulated')
    caption = f'Pedestrian AP R40 in percent, {_RULES[last["rule"]]}'
    body = table(['', *criteria], [[name, *line.values()] for name, line in lines.items()])
    return f'{caption}; {last["people"]:,} people in {last["scans"]:,} {data}\n\n{body}'
