"""The mmengine metric."""

from collections.abc import Sequence
from typing import Any

from mmengine.registry import METRICS

from darkped_core.engine.metric import GatheredMetric

from ..io.labels import Labels
from ..transforms.scene import centre_boxes
from .ap import Comparison
from .report import summarise


@METRICS.register_module()
class PedestrianMetric(GatheredMetric):
    """AP R40 in the sensor's own frame, exactly as ``darkped score`` gives it.

    Args:
        extent: ``(x0, y0, x1, y1)`` in metres; it cuts truth and detections alike.
    """

    def __init__(self, extent: Sequence[float] | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.extent = extent

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in data_samples:
            predicted = sample['pred_instances_3d']
            boxes = sample['floor'].restore(centre_boxes(predicted['bboxes_3d']))
            found = Labels.of_people(boxes, predicted['scores_3d'].cpu().numpy())
            if sample['camera'] is not None:
                found = sample['camera'].as_seen(found)
            self.results.append((sample['truth'], found, sample['simulated']))

    def compute_metrics(self, results: list[tuple[Labels, Labels, bool]]) -> dict[str, Any]:
        comparison = Comparison.of((result[:2] for result in results), self.extent)
        return summarise(comparison, any(result[2] for result in results))
