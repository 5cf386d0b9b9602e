"""CornerNet-Saccade as an MMDetection detector."""

from collections.abc import Sequence
from typing import Any

import torch
from mmengine.registry import MODELS
from mmengine.structures import InstanceData
from torch import Tensor

import darkped_core.compat  # noqa: F401

# isort: split
from mmdet.models import SingleStageDetector

from .corner_head import Glance
from .saccade import Saccades


@MODELS.register_module()
class CornerNetSaccade(SingleStageDetector):
    """An hourglass with a ``SaccadeHead``. It rescales and crops a test image itself.

    ``test_cfg`` has the arguments of ``Saccades``.
    """

    def __init__(self, test_cfg: dict[str, Any] | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.saccades = Saccades(**(test_cfg or {}))

    def glance(self, views: Tensor, most: int, attend: bool) -> list[Glance]:
        """Run the network on a batch of views."""
        return self.bbox_head.glance(
            self.extract_feat(views), most, self.saccades.corner_thr, attend
        )

    def predict(
        self, images: Tensor, samples: Sequence[Any], rescale: bool = True
    ) -> Sequence[Any]:
        for image, sample in zip(images, samples, strict=True):
            height, width = sample.img_shape
            boxes, scores = self.saccades(self.glance, image[:, :height, :width])
            if rescale:
                boxes /= boxes.new_tensor(sample.get('scale_factor', (1, 1))).repeat(2)
            labels = torch.zeros(len(boxes), dtype=torch.long)
            sample.pred_instances = InstanceData(bboxes=boxes, scores=scores, labels=labels)
        return samples
