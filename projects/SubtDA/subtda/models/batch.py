"""A batch's points and labels, as the detectors take them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from mmengine.model import BaseDataPreprocessor
from mmengine.registry import MODELS
from torch import Tensor

from darkped_core.ops.voxels import concatenate

from ..annotations import State


@MODELS.register_module()
class ScanPreprocessor(BaseDataPreprocessor):
    """Move only the points to the device; ``BatchLabels`` moves all labels in one copy."""

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        points = [cloud.to(self.device, non_blocking=True) for cloud in data['inputs']['points']]
        return {'inputs': {'points': points}, 'data_samples': data.get('data_samples')}


class Candidates(NamedTuple):
    """Boxes ``(N, 7)`` of a batch, with z at the centre, and the score and the scan of each."""

    boxes: Tensor
    scores: Tensor
    scan: Tensor

    def rows(self, rows: Tensor) -> 'Candidates':
        """Return some of them."""
        return Candidates(*(column[rows] for column in self))


class BatchLabels(NamedTuple):
    """All labels of a batch, end to end.

    Attributes:
        boxes: ``(K, 7)`` with z at the bottom, as in MMDetection3D.
        scan: ``(K,)`` the sample that each belongs to.
        scores: ``(K,)`` confidence.
        states: ``(K,)`` of ``State``.
    """

    boxes: Tensor
    scan: Tensor
    scores: Tensor
    states: Tensor

    @classmethod
    def of(cls, samples: Sequence[Any], device: torch.device) -> 'BatchLabels':
        """Gather data samples' labels. Those from a stock pipeline count as certain."""
        rows = []
        for labels in (sample.gt_instances_3d for sample in samples):
            boxes = labels.bboxes_3d.tensor[:, :7]
            scores = labels.get('scores_3d', boxes.new_ones(len(boxes)))
            states = labels.get('states_3d', boxes.new_full((len(boxes),), State.LABEL))
            rows.append(torch.column_stack([boxes, scores, states]))
        table, scan = (part.to(device) for part in concatenate(rows))
        return cls(table[:, :7], scan, table[:, 7], table[:, 8].long())

    def cared_for(self, matched: Tensor) -> Tensor:
        """Tell which predictions get a loss, given the label of each (-1 for background)."""
        return torch.cat([self.states != State.IGNORED, matched.new_ones(1, dtype=torch.bool)])[
            matched
        ]
