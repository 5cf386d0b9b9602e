"""What a recording or data set holds, and what would make its AP 0. It needs no torch."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path

import numpy as np
from numpy import ndarray

from darkped_core.console import progress
from darkped_core.errors import DarkpedError
from darkped_core.findings import Finding, Report, examples

from .geometry import PAPER_EXTENT, in_range, points_of
from .io.points import around_sensor
from .io.recording import Recording, open_recording
from .io.scan_set import ScanSet, list_files, read_split, scans_word

_QUICK_SCANS = 12


def occupancy(points: ndarray, boxes: ndarray) -> ndarray:
    """Return ``(N, 3)``: the points in each box, in its lowest 40%, and just above it."""
    low, above = boxes.copy(), boxes.copy()
    low[:, 2], low[:, 5] = boxes[:, 2] - 0.3 * boxes[:, 5], 0.4 * boxes[:, 5]
    above[:, 2], above[:, 5] = boxes[:, 2] + 0.8 * boxes[:, 5], 0.4 * boxes[:, 5]
    return np.array([list(map(len, points_of(points, own))) for own in (boxes, low, above)], int).T


def box_findings(boxes: ndarray, counts: ndarray, extent: Sequence[float]) -> Iterator[Finding]:
    """Judge people's boxes ``(N, 7)``, and the ``occupancy`` of some of them."""
    if not len(boxes):
        yield Finding('No box is a pedestrian.', "Name that class 'Pedestrian'.", fatal=True)
        return
    length, width, height = np.median(boxes[:, 3:6], axis=0)
    if max(length, width, height) > 20:
        unit, factor = (
            ('millimetres', 1000) if max(length, width, height) > 400 else ('centimetres', 100)
        )
        cause = f'The usual person is {height:,.0f} tall, so the labels seem to be in {unit}.'
        yield Finding(cause, f'Divide positions and sizes by {factor}.', fatal=True)
        return
    if height < 1 and max(length, width) > 1.3:
        cause = f'The sizes seem swapped: a usual box is {length:.2f} × {width:.2f} × {height:.2f}.'
        yield Finding(cause, 'Write length, width, height, unless most people are lying down.')
    if abs(boxes[:, 6]).max() > 4 * np.pi:
        cause = f'Yaw reaches {abs(boxes[:, 6]).max():.0f}, so it seems to be in degrees.'
        yield Finding(cause, 'Multiply it by π / 180.')
    if (outside := ~in_range(boxes, extent)).any():
        cause = f'{outside.sum():,} of {len(boxes):,} people are outside the range {list(extent)}.'
        remedy = 'They are neither learnt nor scored. Turn x forward, or widen the range.'
        yield Finding(cause, remedy, fatal=bool(outside.all()), minor=outside.mean() < 0.6)
    inside, low, above = counts.T
    if (inside == 0).any():
        cause = f'{(inside == 0).sum():,} of {len(inside):,} boxes hold no point.'
        remedy = "Boxes must be in their own scan's frame, with x forward, y left and z up."
        share = (inside == 0).mean()
        yield Finding(cause, remedy, fatal=bool(share > 0.9), minor=share < 0.2)
    if (seen := inside + above >= 10).any() and ((low == 0) & (above > 0))[seen].mean() > 0.5:
        cause = (
            'Most boxes are empty below and have points above them, so z seems to be their bottom.'
        )
        yield Finding(cause, 'z is the centre: add half of the height.')


def quick_findings(scans: ScanSet, extent: Sequence[float]) -> Iterator[Finding]:
    """Judge all labels, and the points of a few scans."""
    people = {name: (labels := scans.labels(name)).boxes[labels.people] for name in scans.files}
    names = [name for name, boxes in people.items() if len(boxes)]
    chosen = names[:: max(1, -(-len(names) // _QUICK_SCANS))]
    counts = [occupancy(scans.points(name), people[name]) for name in chosen]
    if names:
        yield from box_findings(
            np.concatenate(list(people.values())), np.concatenate(counts), extent
        )


def _split_findings(whole: ScanSet, twins: list[list[str]]) -> Iterator[Finding]:
    folder, splits = whole.root / 'ImageSets', {}
    for split, path in (list_files(folder, ('.txt',)) if folder.is_dir() else {}).items():
        # KITTI's test list names the scans of another folder, and its trainval joins two.
        if split.lower() not in ('trainval', 'all') and (split != 'test' or not whole.is_kitti):
            try:
                splits[split] = set(read_split(path, whole.files, whole.root))
            except DarkpedError as error:
                yield Finding(str(error), fatal=True)
    for (first, a), (second, b) in combinations(splits.items(), 2):
        copies = {name for group in twins if a.intersection(group) for name in group} & b
        if shared := sorted(a & b | copies):
            cause = f'{len(shared):,} scans are in both {first} and {second}: {examples(shared)}.'
            yield Finding(cause, 'Results on them will look too good. Keep each in one split.')


def _read_all(recording: Recording, report: Report, extent: Sequence[float]) -> list[list[str]]:
    """Add the facts and findings of every scan, and return the names of identical scans."""
    sizes, corners, boxes, counts = [], [], [np.zeros((0, 7))], [np.zeros((0, 3), int)]
    classes: Counter[str] = Counter()
    digests, failures = defaultdict(list), defaultdict(list)
    for name, read in progress(recording.entries(), 'check', total=recording.count, unit='scan'):
        kind = 'cannot be read'
        try:
            points = read()
            sizes.append(len(points))
            if len(points):
                corners += [points.min(0), points.max(0)]
                digests[hashlib.sha256(points.tobytes()).digest()].append(name)
            if recording.labels:
                kind = 'have labels that cannot be read'
                labels = recording.labels.labels(name)
                classes.update(labels.classes.tolist())
                boxes.append(labels.boxes[labels.people])
                counts.append(occupancy(points, boxes[-1]))
            kind = 'are not in metres around the sensor'
            around_sensor(points)
        except DarkpedError as error:
            failures[kind].append((name, str(error)))

    report.facts[scans_word(recording.simulated).capitalize()] = f'{recording.count:,}'
    if sizes:
        spread = f' ({min(sizes):,} to {max(sizes):,} a scan)' * (len(sizes) > 1)
        report.facts['Valid points'] = f'{sum(sizes):,}{spread}'
    for axis, values in zip('xyz', np.transpose(corners), strict=False):
        report.facts[axis] = f'{values.min():.3f} to {values.max():.3f}'
    for kind, own in failures.items():
        cause = f'{len(own):,} scans {kind}: {examples([name for name, _ in own])}.'
        report.findings.append(Finding(cause, own[0][1], fatal='metres' not in kind))
    if empty := sizes.count(0):
        report.findings.append(
            Finding(f'{empty:,} scans have no valid point.', 'Check the driver.')
        )
    if recording.labels:
        report.facts['Boxes'] = (
            ', '.join(f'{n:,} {name}' for name, n in classes.most_common()) or '0'
        )
        if len(boxes) > 1:
            report.findings += box_findings(np.concatenate(boxes), np.concatenate(counts), extent)
    return [names for names in digests.values() if len(names) > 1]


def check(
    path: Path,
    split: str | None = None,
    topic: str | None = None,
    extent: Sequence[float] = PAPER_EXTENT,
) -> Report:
    """Read everything in a scan, a folder, a data set or a bag."""
    recording, report = open_recording(path, split, topic), Report()
    twins = _read_all(recording, report, extent)
    if recording.labels or (path / 'ImageSets').is_dir():
        whole = ScanSet(path)
        labelled = list_files(whole.label_folder, ('.txt',)) if recording.labels else {}
        if strays := [name for name in labelled if name not in whole.files]:
            cause = f'{len(strays):,} label files have no scan: {examples(strays)}.'
            report.findings.append(Finding(cause, "A label file must have its scan's name."))
        report.findings += _split_findings(whole, twins)
    return report
