"""What images and their labels hold, and what would make the miss rate 100. It needs no torch."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from darkped_core.console import progress
from darkped_core.errors import DarkpedError
from darkped_core.findings import Finding, Report, examples

from .io.frames import open_frames
from .io.truth import TRUTH_SUFFIXES, ImageSet


def label_findings(labels: ImageSet) -> Iterator[Finding]:
    """Judge the boxes, without opening an image."""
    people = [image.boxes[~image.ignored] for image in labels.images]
    sizes = np.repeat(
        [i.size or (np.inf, np.inf) for i in labels.images], list(map(len, people)), 0
    )
    boxes = np.concatenate(people)
    if not len(boxes):
        yield Finding('No box is a person.', "Name that class 'person'.", fatal=True)
    elif boxes.max() <= 1.5:
        cause = 'No number in a box is above 1, so they seem to be shares of the image.'
        yield Finding(cause, 'Write x, y, width and height in pixels.', fatal=True)
    elif (
        len(boxes) >= 10
        and (boxes[:, 2:] > boxes[:, :2]).all()
        and (boxes[:, 2:] <= sizes + 1).all()
        and (boxes[:, :2] + boxes[:, 2:] > 1.05 * sizes).any()
    ):
        cause = 'Boxes leave their images, and would fit as two corners.'
        yield Finding(cause, 'Write x, y, width, height, and not x0, y0, x1, y1.')
    elif (outside := ((boxes[:, :2] >= sizes) | (boxes[:, :2] + boxes[:, 2:] <= 0)).any(1)).any():
        cause = f'{outside.sum():,} of {len(boxes):,} boxes are outside their images.'
        yield Finding(cause, 'Were the images resized?', fatal=bool(outside.all()))
    elif boxes[:, 3].max() < 50:
        cause = f'The tallest person is {boxes[:, 3].max():.0f} px, and most subsets start at 50.'
        yield Finding(cause, 'Read the subset All, or COCO AP.')


def _other_splits(labels: ImageSet) -> Iterator[Finding]:
    own = {labels.file(image) for image in labels.images}
    for path in sorted(labels.path.parent.glob('*.json')):
        if ('train' in path.stem.lower()) != ('train' in labels.path.stem.lower()):
            with suppress(DarkpedError):  # it need not be labels at all
                other = ImageSet(path)
                if shared := sorted(i.name for i in other.images if other.file(i) in own):
                    cause = f'{len(shared):,} images are also in {path.name}: {examples(shared)}.'
                    yield Finding(
                        cause, 'Results on them will look too good. Keep each in one split.'
                    )


def check(path: Path) -> Report:
    """Read everything in an image, a folder, a video or a label file."""
    report = Report()
    if path.suffix.lower() in TRUTH_SUFFIXES:
        labels = ImageSet(path)
        ignored = np.concatenate([image.ignored for image in labels.images])
        report.facts['Images'] = f'{len(labels.images):,}'
        report.facts['Boxes'] = f'{(~ignored).sum():,} people, {ignored.sum():,} ignore regions'
        report.findings += label_findings(labels)
        try:
            report.findings += _other_splits(labels)
        except DarkpedError as error:
            report.findings.append(Finding(str(error), fatal=True))
            return report
    frames, shapes, levels, failures, digests = open_frames(path), set(), [], [], defaultdict(list)
    for frame in progress(frames.entries(), 'check', total=frames.count, unit='image'):
        try:
            pixels = frame.read()
        except DarkpedError as error:
            failures.append((frame.name, str(error)))
        else:
            shapes.add(pixels.shape[1::-1])
            levels.append(pixels[::4, ::4].mean())
            digests[hashlib.sha256(pixels.tobytes()).digest()].append(frame.name)
    report.facts['Images'] = f'{len(levels) + len(failures):,}'
    if levels:
        report.facts['Sizes'] = examples(
            [f'{width} × {height}' for width, height in sorted(shapes)]
        )
        report.facts['Mean level'] = f'{min(levels):.0f} to {max(levels):.0f} of 255'
    if failures:
        cause = (
            f'{len(failures):,} images cannot be used: {examples([name for name, _ in failures])}.'
        )
        report.findings.append(Finding(cause, failures[0][1], fatal=True))
    if twins := [' = '.join(names[:2]) for names in digests.values() if len(names) > 1]:
        report.findings.append(
            Finding(f'Some images are identical: {examples(twins)}.', minor=True)
        )
    return report
