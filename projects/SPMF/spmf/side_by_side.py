"""Several models on the same images, as in the paper's Figures 5 and 7."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.registry import DATASETS, init_default_scope

from .detector import ImageDetector
from .io.images import write_image
from .io.truth import corners
from .pictures import contact_sheet, draw_boxes


def draw_test_set(models: Mapping[str, Path], dataset: Mapping[str, Any], path: Path) -> None:
    """Draw a row for each model, of four images spread over those with people in a data set."""
    init_default_scope('mmdet')
    images = DATASETS.build(dict(dataset))
    peopled = [k for k, entry in enumerate(images.data_list) if not entry['truth'].ignored.all()]
    samples = [
        images[int(part[len(part) // 2])] for part in np.array_split(peopled, min(4, len(peopled)))
    ]
    rows = []
    for title, model in models.items():
        detector, drawn = ImageDetector(model), []
        for sample in samples:
            image, truth = (
                detector.from_bgr(sample['inputs'].permute(1, 2, 0).numpy()),
                sample['data_samples'].truth,
            )
            people = corners(truth.boxes[~truth.ignored])
            drawn.append(
                draw_boxes(detector.relight(image)[..., ::-1], *detector.detect(image), people)
            )
        kind = 'generated scenes; ' * images.labels.simulated
        rows.append((f'{title} ({kind}white: the people, pink: detections)', drawn))
    write_image(path, contact_sheet(rows))
