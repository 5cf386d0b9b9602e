"""Several models on the same scan, as in the paper's Figure 3."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .datasets.levelled import open_sets
from .detector import PedestrianDetector
from .geometry import PAPER_EXTENT, in_range
from .io.scan_set import scans_word
from .pictures import Panel, draw_scans
from .site.floor import Leveller


def draw_test_set(models: Mapping[str, Path], dataset: Mapping[str, Any], path: Path) -> None:
    """Draw a panel for each model, of the scan of a data set that has the most people ahead."""
    scans = open_sets(**{k: dataset[k] for k in ('data_root', 'split') if k in dataset})[0]

    def people(name: str) -> Any:
        labels = scans.labels(name)
        return labels.boxes[labels.people & in_range(labels.boxes, PAPER_EXTENT)]

    name, panels = max(scans.files, key=lambda name: len(people(name))), []
    points = scans.points(name)
    for title, model in models.items():
        detector = PedestrianDetector(model, sensor_height=dataset.get('sensor_height'))
        boxes, scores = detector(scans.points(name, detector.intensity))
        ahead, shown = in_range(boxes, PAPER_EXTENT), points[in_range(points, PAPER_EXTENT)]
        panels.append(
            Panel(title, shown, Leveller()(points), boxes[ahead], scores[ahead], people(name))
        )
    kind = scans_word(scans.simulated)
    draw_scans(
        panels, path, f'{name} of the {kind}, in metres. Dotted: the people. Pink: detections.'
    )
