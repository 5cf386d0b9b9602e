"""The other commands, from start to exit, each on a small input and a large one."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from .inputs import Inputs
from .timing import command

HEADER = '', 'Seconds', 'MB'


def rows(inputs: Inputs, only: str = '') -> Iterator[list[str | float]]:
    """Yield a row for each size of each command whose name starts with ``only``."""
    out = Path()

    def bag(count: int) -> Path:
        return inputs.bag('64 beams', count)

    jobs: dict[str, tuple[Callable[[int], list[object]], list[int]]] = {
        'score, {:,} scans': (lambda n: ['score', *inputs.scored_scans(n)], [1500, 15_000]),
        'score, {:,} images': (lambda n: ['score', *inputs.scored_images(n)], [500, 5000]),
        'check, {:,} scans': (lambda n: ['check', inputs.repeated('64 beams', n)], [100, 1000]),
        'check, {:,} images': (lambda n: ['check', inputs.images((640, 480), n)], [64, 640]),
        'view, a bag of {:,} scans': (
            lambda n: ['view', bag(n), '--out', out / 'v.png'],
            [64, 640],
        ),
        'detect --track --bag, {:,} scans': (
            lambda n: ['detect', 'builtin', bag(n), '--out', out, '--track', '--bag', out / 'bag'],
            [64, 640],
        ),
        'export builtin': (lambda _: ['export', 'builtin', '--out', out / 'model.onnx'], [1]),
        'simulate, {:,} scans of a mine': (
            lambda n: ['simulate', 'mine', '--out', out, '--scale', n / 250],
            [250],
        ),
        'adapt, a bag of {:,} scans': (lambda n: ['adapt', bag(n), '--out', out], [640]),
    }
    for name, (words, sizes) in jobs.items():
        for size in sizes * name.startswith(only):
            with tempfile.TemporaryDirectory() as folder:
                out = Path(folder)
                seconds, megabytes = command(*words(size))
            yield [name.format(size), seconds, f'{megabytes:,.0f}']
