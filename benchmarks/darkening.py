"""Compare simulated darkness with real dark photographs of the same scenes.

usage: python -m benchmarks.darkening LOL_FOLDER

The folder holds ``low`` and ``high``. Each bright image is darkened, and the same statistics are
taken of the real and of each simulated dark image.
"""

import sys
from pathlib import Path

import cv2
import numpy as np

from darkped_core.console import table
from spmf.io.images import images_in, read_image
from spmf.transforms.colour import Darken
from spmf.transforms.night import NightDarken, to_linear


def statistics(dark: np.ndarray, bright: np.ndarray) -> dict[str, float]:
    dark_light, bright_light = (
        cv2.blur(to_linear(image / 255), (15, 15)) + 1e-4 for image in (dark, bright)
    )
    lit = bright_light.min(2) > 0.03
    stops = np.log2(dark_light / bright_light)[lit]
    grey, reference = (
        cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).astype('f4') for image in (dark, bright)
    )
    detail, own = (abs(image - cv2.blur(image, (5, 5))) for image in (grey, reference))
    smooth = lit & (cv2.blur(own, (9, 9)) < 2)
    return {
        'Exposure, stops': np.median(stops),
        'Unevenness, stops': stops.mean(1).std(),
        'Red against blue, stops': abs(np.median(stops[:, 2] - stops[:, 0])),
        'Noise, % of the level': 100 * detail[smooth].mean() / max(grey[smooth].mean(), 1),
    }


def main() -> None:
    folder, rng = Path(sys.argv[1]), np.random.default_rng(0)
    methods = {'× 0.8': Darken(), 'NightDarken': NightDarken()}
    results: dict[str, list[dict[str, float]]] = {'Real': [], **{name: [] for name in methods}}
    for path in images_in(folder / 'high')[::2]:
        bright = read_image(path)
        results['Real'].append(statistics(read_image(folder / 'low' / path.name), bright))
        for name, method in methods.items():
            results[name].append(statistics(method.darkened(bright, rng), bright))
    rows = []
    for key in results['Real'][0]:
        spreads = (
            np.nanpercentile([row[key] for row in own], [50, 5, 95]) for own in results.values()
        )
        rows.append([key, *('{:.1f} ({:.1f} to {:.1f})'.format(*spread) for spread in spreads)])
    print(table(['Median (5th to 95th percentile)', *results], rows))


if __name__ == '__main__':
    main()
