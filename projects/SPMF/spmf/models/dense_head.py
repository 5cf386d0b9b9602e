"""What the heads that predict a box at each place share."""

from collections.abc import Sequence
from typing import Any

import torch
from mmengine.model import BaseModule
from mmengine.structures import InstanceData
from torch import Tensor

from darkped_core.hardware import full_precision
from darkped_core.ops.nms import upright_nms

from .heatmaps import BatchBoxes


class PedestrianHead(BaseModule):
    """A one-class head for MMDetection's ``SingleStageDetector``.

    A subclass gives ``forward``, and ``losses`` and ``decode`` of what that returns.
    ``test_cfg`` has ``score_thr`` and ``nms_thr``. No cap limits the boxes of a crowd.
    """

    takes_bf16 = True

    def __init__(self, train_cfg: Any = None, test_cfg: dict[str, float] | None = None) -> None:
        super().__init__()
        settings = {'score_thr': 0.05, 'nms_thr': 0.5, **(test_cfg or {})}
        self.score_thr, self.nms_thr = settings['score_thr'], settings['nms_thr']

    def losses(self, outputs: Any, people: BatchBoxes, regions: BatchBoxes) -> dict[str, Tensor]:
        """Return the terms of the loss. ``regions`` are ignore regions."""
        raise NotImplementedError

    def decode(self, outputs: Any) -> tuple[Tensor, Tensor]:
        """Return boxes ``(B, N, 4)`` and scores ``(B, N)``, before suppression."""
        raise NotImplementedError

    def loss(self, x: Sequence[Tensor], samples: Sequence[Any]) -> dict[str, Tensor]:
        outputs, device = self(x), x[0].device
        boxes = (BatchBoxes.of(samples, f, device) for f in ('gt_instances', 'ignored_instances'))
        with full_precision(device):
            return self.losses(outputs, *boxes)

    def predict(
        self, x: Sequence[Tensor], samples: Sequence[Any], rescale: bool = False
    ) -> list[InstanceData]:
        outputs, results = self(x), []
        with full_precision(x[0].device):
            for boxes, scores, sample in zip(*self.decode(outputs), samples, strict=True):
                rows = (scores >= self.score_thr).nonzero()[:, 0]
                rows = rows[upright_nms(boxes[rows], scores[rows], self.nms_thr)]
                factor = boxes.new_tensor(sample.scale_factor if rescale else (1, 1)).repeat(2)
                labels = torch.zeros_like(rows)
                results.append(
                    InstanceData(bboxes=boxes[rows] / factor, scores=scores[rows], labels=labels)
                )
        return results
