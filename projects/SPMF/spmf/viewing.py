"""``darkped view`` on images."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from darkped_core.errors import DarkpedError

from .io.frames import open_frames
from .io.images import write_image
from .io.results import read_results
from .io.truth import TRUTH_SUFFIXES, ImageSet, corners
from .pictures import contact_sheet, draw_boxes


def draw(
    source: Path, names: Collection[str], found: Path | None, detector: Any, path: Path
) -> None:
    """Draw the named images, or six spread through the source, with labels and detections."""
    frames, rows = open_frames(source), []
    labels = ImageSet(source) if source.suffix.lower() in TRUTH_SUFFIXES else None
    if found and not labels:
        raise DarkpedError(
            'Saved detections are shown on a label file. For other images, use --model.'
        )
    saved = read_results(found, labels) if found and labels else None
    spread = np.linspace(0, frames.count - 1, min(frames.count, 6)).astype(int)
    for index, frame in enumerate(frames.entries()):
        if {frame.name, Path(frame.name).stem} & set(names) if names else index in spread:
            pixels, boxes, scores = frame.read(), np.zeros((0, 4)), np.zeros(0)
            if detector:
                boxes, scores = detector.detect(detector.from_bgr(pixels))
            elif saved:
                boxes, scores = corners(saved[index].boxes), saved[index].scores
            image = labels.images[index] if labels else None
            truth = corners(image.boxes[~image.ignored]) if image else None
            rows.append((frame.name, draw_boxes(pixels, boxes, scores, truth)))
    if not rows:
        raise DarkpedError('No image has such a name. Leave out --scan to see some of the names.')
    groups = [rows[start : start + 3] for start in range(0, min(len(rows), 12), 3)]
    write_image(
        path, contact_sheet([(', '.join(n for n, _ in g), [p for _, p in g]) for g in groups], 480)
    )
