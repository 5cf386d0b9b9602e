"""Time ``PedestrianDetector`` from points in memory to boxes.

usage: python -m benchmarks.detect_speed MODEL SCAN.bin...

Each call gets the scan turned by another angle, so that nothing can be reused from the last.
"""

import statistics
import sys
import time
from pathlib import Path

import numpy as np

from darkped_core.console import table
from subtda import PedestrianDetector


def main() -> None:
    detect, rows = PedestrianDetector(sys.argv[1]), []
    for path in map(Path, sys.argv[2:]):
        scan, times = np.fromfile(path, np.float32).reshape(-1, 4), []
        for angle in np.linspace(0, 0.5, 110):
            points = scan.copy()
            points[:, :2].view(np.complex64)[:] *= np.exp(1j * angle)
            start = time.perf_counter()
            detect(points)
            times.append(1e3 * (time.perf_counter() - start))
        rows.append(
            [
                path.name,
                f'{len(scan):,}',
                statistics.median(times[10:]),
                np.percentile(times[10:], 95),
            ]
        )
    print(table(['', 'points', 'median, ms', '95th percentile, ms'], rows))


if __name__ == '__main__':
    main()
