"""How time and memory grow with the input, through the commands.

usage: python -m benchmarks.growth

Each job runs at one size and at ten times that. The data is generated in a temporary folder.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from darkped_core.console import table


def cost(*words: object) -> tuple[float, float]:
    """Return a command's seconds and its peak memory in MB."""
    start = time.perf_counter()
    command = [sys.executable, '-m', 'darkped', *map(str, words)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f'{command} failed')
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def scans(folder: Path, count: int) -> list[object]:
    """Link ``count`` scans to 50 simulated ones, thinned to 3,000 points."""
    if not (source := folder.parent / 'edgar').exists():
        cost('simulate', 'mine', '--out', folder.parent, '--scale', 0.2)
    from subtda.io.points import read_points

    files = sorted((source / 'points').iterdir())
    for k in range(count):
        if k < len(files):
            points = read_points(files[k])
            np.save(folder / f'{k}.npy', points[:: len(points) // 3000])
        else:
            (folder / f'{k}.npy').hardlink_to(folder / f'{k % len(files)}.npy')
    return ['detect', 'builtin', folder, '--out', folder / 'found', '--track']


def boxes(folder: Path, count: int) -> list[object]:
    """Write ``count`` frames of 5 people and 20 detections."""
    from subtda.io.labels import write_labels

    rng = np.random.default_rng(0)
    for k in range(count):
        truth = np.hstack([rng.uniform(0, 20, (5, 2)), np.tile([-1, 0.6, 0.6, 1.7, 0], (5, 1))])
        write_labels(folder / 'truth' / f'{k}.txt', truth)
        found = np.tile(truth, (4, 1)) + rng.normal(0, 0.08, (20, 7))
        write_labels(folder / 'found' / f'{k}.txt', found, rng.random(20))
    return ['score', folder / 'truth', folder / 'found']


def images(folder: Path, count: int) -> list[object]:
    """Write the same for ``count`` images."""
    rng = np.random.default_rng(0)
    truth = rng.uniform([0, 0, 20, 50], [2000, 900, 60, 150], (count, 5, 4))
    found = abs(np.tile(truth, (1, 4, 1)) + rng.normal(0, 4, (count, 20, 4)))
    labelled, scored = (
        [
            {'image_id': k, 'bbox': box, 'score': rng.random()}
            for k in range(count)
            for box in rows[k]
        ]
        for rows in (truth.tolist(), found.tolist())
    )
    names = [{'id': k, 'file_name': f'{k}.png'} for k in range(count)]
    (folder / 'truth.json').write_text(json.dumps({'images': names, 'annotations': labelled}))
    (folder / 'found.json').write_text(json.dumps(scored))
    return ['score', folder / 'truth.json', folder / 'found.json']


def main() -> None:
    jobs = {'detect --track, scans': scans, 'score, scans': boxes, 'score, images': images}
    rows = []
    with tempfile.TemporaryDirectory() as root:
        for name, job in jobs.items():
            costs = []
            for count in (1000, 10_000):
                (folder := Path(root, f'{job.__name__}{count}')).mkdir()
                costs.append(cost(*job(folder, count)))
            rows.append(
                [name, *(f'{value:.1f}' for pair in zip(*costs, strict=True) for value in pair)]
            )
    print(table(['', '1,000, s', '10,000, s', '1,000, MB', '10,000, MB'], rows))


if __name__ == '__main__':
    main()
