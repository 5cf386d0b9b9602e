"""Running many darkped commands, and noting what each cost."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def run_all(runs: Mapping[Path, Sequence[object]], jobs: int) -> None:
    """Run each folder's command unless it has finished, and write ``cost.json`` there.

    With several jobs each gets one thread and no loader workers, and the times mean little.
    """

    def run(folder: Path) -> None:
        if (folder / 'cost.json').exists():
            return
        folder.mkdir(parents=True, exist_ok=True)
        command = [sys.executable, '-m', 'darkped', *map(str, runs[folder]), '--resume']
        environment = dict(os.environ)
        if jobs > 1:
            environment['OMP_NUM_THREADS'] = '1'
            command += ['--cfg-options', 'train_dataloader.num_workers=0']
        start = time.perf_counter()
        with (folder / 'console.txt').open('w') as console:
            subprocess.run(command, env=environment, stdout=console, stderr=console, check=True)
        cost = {'seconds': time.perf_counter() - start, 'jobs': jobs}
        (folder / 'cost.json').write_text(json.dumps(cost))
        print(f'{folder}: {cost["seconds"]:.0f} s', file=sys.stderr)

    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(run, runs))
