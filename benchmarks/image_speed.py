"""Time ``ImageDetector`` from pixels in memory to boxes.

usage: python -m benchmarks.image_speed IMAGES MODEL...

IMAGES is a folder or a label file, of which the first 40 images are used.
"""

import statistics
import sys
import time
from itertools import islice
from pathlib import Path

from darkped_core.console import table
from darkped_core.hardware import keep_freed_memory
from spmf import ImageDetector
from spmf.io.frames import open_frames


def main() -> None:
    keep_freed_memory()
    images = [
        frame.read()[..., ::-1] for frame in islice(open_frames(Path(sys.argv[1])).entries(), 40)
    ]
    rows = []
    for model in sys.argv[2:]:
        detect, times = ImageDetector(model), []
        for image in images:
            start = time.perf_counter()
            detect(image)
            times.append(1e3 * (time.perf_counter() - start))
        rows.append([model, statistics.median(times[2:]), max(times[2:])])
    print(table(['', 'median, ms', 'slowest, ms'], rows))


if __name__ == '__main__':
    main()
