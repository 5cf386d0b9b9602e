"""``builtin`` and ``darkped adapt`` on each site, at the default score threshold.

usage: DARKPED_DATA=FOLDER python -m benchmarks.adapt_accuracy OUT [--sites ...] [--variants ...]

FOLDER holds the sites; ``darkped simulate steep_mine room`` writes the simulated ones. Finished
runs in OUT are reused.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from benchmarks.runs import run_all
from darkped_core.console import table
from darkped_core.files import data_path
from subtda import PedestrianDetector
from subtda.evaluation.ap import Comparison
from subtda.geometry import PAPER_EXTENT
from subtda.io.labels import Labels
from subtda.io.scan_set import SIMULATED_MARKER, ScanSet

# The split that is scored, and the range. With one split, adapting and scoring share scans.
SITES = {
    'indoor': ('val', PAPER_EXTENT),
    'yard': ('val', PAPER_EXTENT),
    'steep_mine': ('val', None),
    'street': (None, PAPER_EXTENT),
    'room': ('train', None),
}
VARIANTS = {
    'default': [],
    'no_bodies': [
        'domains.sensor.people=0',
        'domains.sensor.look_alikes=0',
        'train_cfg.watchdog=None',
    ],
    'no_look_alikes': ['domains.sensor.look_alikes=0'],
    'no_missing_rays': ['domains.sensor.fill_missing=False'],
    'no_time': ['train_cfg.labeller.over_time=False'],
    'no_views_teacher_watchdog': [
        'train_cfg.labeller.views=1',
        'train_cfg.teacher=None',
        'train_cfg.watchdog=None',
    ],
    # Plain self-training: whatever scores 0.35 is a person.
    'naive': [
        'train_cfg.labeller.over_time=False',
        'train_cfg.labeller.views=1',
        'train_cfg.labeller.alone=0.35',
        'train_cfg.labeller.negative=0.1',
        'train_cfg.labeller.anchored=False',
        'train_cfg.teacher=None',
        'train_cfg.watchdog=None',
        'domains.sensor.look_alikes=0',
    ],
}
HEADER = ['', '3D@0.25', '3D@0.5', 'centre@0.5m', 'recall', 'false alarms a scan', 'worst pose']


def measure(model: str | Path, site: str) -> list[str]:
    """Return a row of the table, without its title."""
    split, extent = SITES[site]
    scans, detect = ScanSet(data_path(f'data/{site}'), split), PedestrianDetector(model)
    frames = (
        (scans.labels(name), Labels.of_people(*detect(scans.points(name)))) for name in scans.files
    )
    comparison = Comparison.of(frames, extent)
    aps, (found, false_alarms) = comparison.average_precision(), comparison.at_threshold(0)
    worst = ''
    if scans.simulated:
        by_scan = json.loads((scans.root / SIMULATED_MARKER).read_text())['poses']
        poses = np.array([pose for name in scans.files for pose in by_scan[name]])
        recall, pose = min((found[poses == pose].mean(), pose) for pose in set(poses))
        worst = f'{pose} {100 * recall:.1f}'
    figures = [*(aps[criterion] for criterion in HEADER[1:4]), 100 * found.mean()]
    return [*(f'{figure:.1f}' for figure in figures), f'{false_alarms:.2f}', worst]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('out', type=Path)
    parser.add_argument('--sites', nargs='+', choices=SITES, default=list(SITES)[:3])
    parser.add_argument('--variants', nargs='*', choices=VARIANTS, default=['default'])
    parser.add_argument('--seeds', nargs='+', type=int, default=[0, 1, 2])
    parser.add_argument('--jobs', type=int, default=1)
    args = parser.parse_args()
    cases = [
        (site, variant, seed)
        for site in args.sites
        for variant in args.variants
        for seed in args.seeds
    ]
    folders = {case: args.out / '_'.join(map(str, case)) for case in cases}
    runs = {}
    for (site, variant, seed), folder in folders.items():
        options = [f'randomness.seed={seed}', *VARIANTS[variant]]
        runs[folder] = [
            'adapt',
            data_path(f'data/{site}'),
            '--out',
            folder,
            '--cfg-options',
            *options,
        ]
    run_all(runs, args.jobs)

    rows = []
    for site in args.sites:
        rows.append([f'{site}, builtin', *measure('builtin', site)])
        for case in (case for case in cases if case[0] == site):
            rows.append([f'{site}, {case[1]}, seed {case[2]}', *measure(folders[case], site)])
    print(table(HEADER, rows))


if __name__ == '__main__':
    main()
