"""What the user sees while waiting: progress, short notes and tables."""

import os
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from tqdm import tqdm


def _is_first_process() -> bool:
    return os.environ.get('RANK', '0') == '0'


def progress(items: Iterable[Any] | None, title: str, **options: Any) -> tqdm:
    """Show progress and time left on stderr: a bar on a terminal, a line now and then in a log."""
    terminal = sys.stderr.isatty()
    layout = '{desc}: {percentage:3.0f}% {n_fmt}/{total_fmt} [{elapsed}<{remaining}{postfix}]\n'
    return tqdm(
        items,
        desc=title,
        disable=not _is_first_process(),
        delay=1 if terminal else 5,
        mininterval=0.2 if terminal else 15,
        maxinterval=60,
        bar_format=None if terminal else layout,
        smoothing=0.05,
        **options,
    )


def say(text: str) -> None:
    """Print a line without tearing a progress bar; only the first of several ranks does."""
    if _is_first_process():
        tqdm.write(text)
        sys.stdout.flush()


def table(header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> str:
    """Lay out a Markdown table, with numbers to two decimals."""
    cells = [list(header)] + [[c if isinstance(c, str) else f'{c:.2f}' for c in r] for r in rows]
    first, *widths = (max(3, *map(len, column)) for column in zip(*cells, strict=True))
    cells.insert(1, ['-' * first] + ['-' * (width - 1) + ':' for width in widths])
    lines = ([name.ljust(first), *map(str.rjust, rest, widths)] for name, *rest in cells)
    return '\n'.join(f'| {" | ".join(line)} |' for line in lines)
