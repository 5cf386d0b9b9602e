"""How things are timed: calls in this process, jobs in a fresh one, and commands."""

import itertools
import json
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).parents[2]


def median_ms(call: Callable[[Any], object], inputs: Iterable[Any], seconds: float = 4) -> float:
    """Return the median time of a call, on each input in turn, over about so many seconds.

    The calls of the first second, and at least one, warm up and do not count.
    """
    import torch

    turns = itertools.cycle(inputs)

    def times(budget: float) -> list[float]:
        taken: list[float] = []
        while sum(taken) < budget:
            argument, start = next(turns), time.perf_counter()
            call(argument)
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            taken.append(time.perf_counter() - start)
        return taken

    times(1)
    return 1e3 * statistics.median(times(seconds))


def apart(job: Callable[..., Any], *arguments: Any, python: str = sys.executable) -> Any:
    """Return what a module's function gives in a fresh process. Both ways, data goes as JSON."""
    program = (
        f'import json, sys; from {job.__module__} import {job.__name__} as job; '
        'print(); print("\\n" + json.dumps(job(*json.load(sys.stdin))))'
    )
    done = subprocess.run(
        [python, '-W', 'ignore', '-c', program],
        input=json.dumps(arguments, default=str),
        capture_output=True,
        text=True,
        cwd=ROOT,
    )
    if done.returncode:
        raise SystemExit(f'{job.__name__} failed:\n{done.stderr}')
    return json.loads(done.stdout.splitlines()[-1])


class Cost(NamedTuple):
    """A command's seconds, start-up included, and the peak memory of its largest process."""

    seconds: float
    megabytes: float


def cost_of(line: list[str]) -> Cost:
    """Run a program, as this process's only child."""
    start = time.perf_counter()
    subprocess.run(line, check=True)
    seconds = time.perf_counter() - start
    return Cost(seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)


def command(*words: object) -> Cost:
    """Run ``darkped`` with these words."""
    # A child's peak memory starts at its parent's, so the parent must be a small process.
    return Cost(*apart(cost_of, [sys.executable, '-m', 'darkped', *map(str, words)]))
