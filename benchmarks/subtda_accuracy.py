"""Source Only, the paper's method and the oracle, from outdoor scans to ``indoor``, by seed.

usage: DARKPED_DATA=FOLDER python -m benchmarks.subtda_accuracy OUT [--jobs N]

FOLDER holds ``kitti``, ``street``, ``yard`` and ``indoor``. Finished runs in OUT are reused.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from benchmarks.runs import run_all
from darkped_core.console import table

SEEDS = (0, 1, 2)
RUNS = {
    'itsus': ['subt/pointpillars_itsus_small_indoor.py'],
    'oracle': [
        'subt/pointpillars_oracle_small.py',
        '--cfg-options',
        'domains.source.data_root=data/indoor',
        'domains.target.data_root=data/indoor',
    ],
}
ROWS = {
    'Source Only': ('itsus', 'pretrain'),
    'ITSUS and PLCLM': ('itsus', 'self_train'),
    'Oracle': ('oracle', 'train'),
}
CRITERIA = ('3D@0.5', 'BEV@0.5', '3D@0.25', 'BEV@0.25', 'centre@0.5m')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('out', type=Path)
    parser.add_argument('--jobs', type=int, default=1)
    args = parser.parse_args()
    runs = {}
    for name, words in RUNS.items():
        for seed in SEEDS:
            folder = args.out / f'{name}_{seed}'
            runs[folder] = ['train', *words, '--seed', seed, '--work-dir', folder]
    run_all(runs, args.jobs)

    rows = []
    for title, (name, stage) in ROWS.items():
        metrics = [
            json.loads((args.out / f'{name}_{seed}' / stage / 'metrics.json').read_text())
            for seed in SEEDS
        ]
        aps = np.array(
            [[result[f'AP/{criterion}'] for result in metrics] for criterion in CRITERIA]
        )
        rows.append([title, *(f'{ap.mean():.1f} ({ap.min():.1f} to {ap.max():.1f})' for ap in aps)])
    print(table(['', *CRITERIA], rows))


if __name__ == '__main__':
    main()
