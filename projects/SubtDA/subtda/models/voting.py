"""The small detector. It needs neither mmdet nor mmdet3d to detect."""

from collections.abc import Sequence
from typing import Any

import torch
from mmengine.model import BaseModel
from mmengine.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F

from darkped_core.hardware import fast_precision, full_precision
from darkped_core.ops.nms import split_by_scan
from darkped_core.ops.sparse import SparseGrid

from .batch import BatchLabels
from .columns import FEATURES, Columns, describe_columns, half_turn
from .losses import confidence_weights
from .sparse_unet import SparseUNet
from .votes import assign, count_votes, encode


@MODELS.register_module()
class VotingDetector(BaseModel):
    """Finds people all round a levelled scan: each occupied column says whether it is part of a
    person, and votes for that person's box.

    Args:
        widths: Channels at each level of the U-Net.
        depths: Blocks at each level.
        reach: Points farther than this from the sensor, in metres, are not looked at.
        score_thr: Columns that score less do not vote.
        min_points: A person with fewer points is neither learnt nor reported.
        alpha: α of the paper's Equation 3, by which pseudo labels are weighted.
        beside_weight: Of the votes of columns just outside a box, so that an arm votes for its
            owner, and does not become a person of its own.
        look_twice: Detect with the mean of the outputs for the scan and for its half turn.
        trim: Metres taken off each side of a detected footprint. The boxes that are learnt are
            roomy, to hold the noisy points of a whole stride.
        doubt: A box with N points has its score multiplied by N / (N + doubt).
        data_preprocessor: As for any mmengine model.
    """

    def __init__(
        self,
        widths: Sequence[int] = (48, 64, 96),
        depths: Sequence[int] = (1, 2, 2),
        reach: float = 36.0,
        score_thr: float = 0.08,
        min_points: int = 5,
        alpha: float = 0.1,
        beside_weight: float = 0.3,
        look_twice: bool = True,
        trim: float = 0.03,
        doubt: float = 3.0,
        data_preprocessor: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(data_preprocessor or {'type': 'ScanPreprocessor'})
        self.reach, self.score_thr, self.min_points, self.alpha = (
            reach,
            score_thr,
            min_points,
            alpha,
        )
        self.beside_weight, self.look_twice = beside_weight, look_twice
        self.trim, self.doubt = trim, doubt
        self.backbone = SparseUNet(FEATURES, widths, depths)
        self.head = nn.Linear(widths[0], 9)
        nn.init.normal_(self.head.weight, std=0.01)
        self.head.bias.data = torch.tensor([-3.0] + [0.0] * 8)

    def extract_feat(self, inputs: dict[str, Any]) -> tuple[Columns, Tensor]:
        """Return the columns, and for each a logit and a vote: ``(N, 9)``."""
        device = inputs['points'][0].device
        with full_precision(device):
            columns = describe_columns(inputs['points'], self.reach, len(self.backbone.encoder))
        return columns, self._outputs(columns.grid, columns.features)[: columns.scan.shape[0]]

    def _outputs(self, grid: SparseGrid, features: Tensor) -> Tensor:
        with fast_precision(features.device):
            features = self.backbone(features, grid)
        with full_precision(features.device):
            return self.head(features.float())

    def forward(
        self, inputs: dict[str, Any], data_samples: Any = None, mode: str = 'tensor'
    ) -> Any:
        if mode == 'predict':
            return self.predict(inputs, data_samples)
        columns, outputs = self.extract_feat(inputs)
        return self.loss(columns, outputs, data_samples) if mode == 'loss' else outputs

    def loss(self, columns: Columns, outputs: Tensor, samples: Sequence[Any]) -> dict[str, Tensor]:
        """Return the focal loss of the columns' scores, and the L1 loss of their votes."""
        labels = BatchLabels.of(samples, outputs.device)
        matched, positive, cared = assign(columns, labels, self.min_points)
        voting = matched >= 0
        own = matched[voting]
        # Without this, a person close by would outweigh ten who are far away.
        sizes = matched[positive].bincount(minlength=len(labels.boxes)).clamp(min=1)
        confidence = confidence_weights(labels.scores, labels.states, self.alpha)
        share = (confidence * (6 / sizes).sqrt())[own]
        weights = torch.where(positive, cared.float().masked_scatter(voting, share), cared.float())
        divisor = (weights * positive).sum().clamp(min=10)
        share = share * torch.where(positive[voting], 1, self.beside_weight)

        margin = torch.where(positive, outputs[:, 0], -outputs[:, 0])
        focal = -(-margin).sigmoid() * F.logsigmoid(margin)
        boxes = labels.boxes[own]
        boxes[:, 2] += boxes[:, 5] / 2
        errors = (outputs[voting, 1:] - encode(boxes, columns.positions[voting])).abs()
        errors = (errors * errors.new_tensor([2, 2, 1, 1, 1, 1, 0.4, 0.4])).sum(1)
        return {
            'loss_cls': (focal * weights).sum() / divisor,
            'loss_bbox': 0.4 * (errors * share).sum() / divisor,
        }

    @torch.no_grad()
    def detect(self, clouds: Sequence[Tensor]) -> list[tuple[Tensor, Tensor]]:
        """Return boxes ``(N, 7)``, with z at the centre, and scores for each levelled scan."""
        columns, outputs = self.extract_feat({'points': clouds})
        if self.look_twice:
            grid, features, rows = half_turn(columns)
            turned = self._outputs(grid, features)[rows]
            turned[:, 1:3] *= -1  # only the offset to the centre changes with a half turn
            outputs = (outputs + turned) / 2
        scores = outputs[:, 0].sigmoid()
        voters = (scores > self.score_thr).nonzero()[:, 0]
        about = (scores, columns.positions, columns.counts, columns.scan)
        boxes, scores, points, scan = count_votes(outputs[voters, 1:], *(a[voters] for a in about))
        boxes[:, 3:5] = (boxes[:, 3:5] - 2 * self.trim).clamp(min=0.2)
        scores = scores * points / (points + self.doubt)
        order = scores.argsort(descending=True, stable=True)
        return split_by_scan(
            order[points[order] >= self.min_points], scan, len(clouds), boxes, scores
        )

    def predict(self, inputs: dict[str, Any], samples: Sequence[Any]) -> Sequence[Any]:
        """Add ``pred_instances_3d`` to MMDetection3D's data samples."""
        from ..transforms.scene import instances

        for sample, (boxes, scores) in zip(samples, self.detect(inputs['points']), strict=True):
            sample.pred_instances_3d = instances(boxes, scores)
        return samples
