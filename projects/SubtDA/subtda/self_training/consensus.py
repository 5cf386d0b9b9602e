"""Pseudo labels that several views of a scan, and the scans around it, agree on."""

from typing import Any

import numpy as np
import torch
from mmengine.registry import TASK_UTILS
from torch import Tensor

from ..annotations import Annotations, State
from ..datasets.edgar import EdgarDataset
from ..geometry import FLOOR_Z, move_boxes, points_of, rotation
from ..site.motion import Track
from .evidence import Evidence, gather_evidence
from .labeller import ThresholdLabeller, divide

_SAME_BOX = 0.4  # m between the centres that two views give one person
_POINTS_A_BOX = 40


def agree(views: list[Annotations]) -> Annotations:
    """Give each box of the first view its mean score over all views; 0 where one misses it."""
    first = views[0]
    scores = [first.scores]
    for other in views[1:]:
        distance = np.linalg.norm(first.boxes[:, None, :2] - other.boxes[:, :2], axis=2)
        scores.append(((distance < _SAME_BOX) * other.scores).max(1, initial=0))
    return Annotations.of(first.boxes, np.mean(scores, axis=0))


@TASK_UTILS.register_module()
class ConsensusLabeller(ThresholdLabeller):
    """Label only what has been seen to move, so that furniture can never teach itself.

    ============================  ==========================================================
    Other scans show its place    It becomes
    ============================  ==========================================================
    empty                         a label from ``positive``; else ignored, never background
    always occupied               ignored if it usually scores ``still``; else background
    not at all                    ignored from ``negative``
    (there are no such scans)     a label from ``alone``, and ignored from ``negative``
    ============================  ==========================================================

    A person who never moves is thus not learnt, but is not unlearnt either.

    Args:
        views: How many views of each scan must agree: itself, then mirrored and turned ones.
        over_time: Use the other scans. Without it, every scan stands alone.
        options: The rest of ``ThresholdLabeller``'s.
    """

    def __init__(
        self,
        views: int = 3,
        over_time: bool = True,
        positive: float = 0.35,
        negative: float = 0.15,
        still: float = 0.45,
        alone: float = 0.7,
        **options: Any,
    ) -> None:
        super().__init__(positive, negative, 'ignore', **options)
        self.turns = [rotation(yaw=0.4 * k) * (1, (-1) ** k, 1) for k in range(views)]
        self.over_time, self.still, self.alone = over_time, still, alone
        self._track: Track | None = None

    def detect(self, model: Any, clouds: list[Tensor]) -> list[Annotations]:
        views = []
        for turn in self.turns:
            matrix = torch.from_numpy(turn.T).to(clouds[0])
            found = super().detect(model, [cloud @ matrix for cloud in clouds])
            views.append([Annotations.of(move_boxes(f.boxes, turn.T), f.scores) for f in found])
        return [agree(list(scan)) for scan in zip(*views, strict=True)]

    def label(self, found: list[Annotations], dataset: EdgarDataset) -> list[Annotations]:
        if not self.over_time:
            return [divide(boxes, self.alone, self.negative, State.IGNORED) for boxes in found]
        evidence = self._evidence(found, dataset)
        # In a shuffled recording the adjacent scans are not adjacent in time, and say nothing.
        follows = [
            e.adjacent_score[e.moves & (f.scores > 0.5)] > 0.2
            for f, e in zip(found, evidence, strict=True)
        ]
        in_order = sum(f.sum() for f in follows) > 0.6 * sum(map(len, follows))
        return [self.judge(f, e, in_order) for f, e in zip(found, evidence, strict=True)]

    def judge(self, found: Annotations, evidence: Evidence, in_order: bool) -> Annotations:
        """Apply the table above to one scan."""
        if evidence.witnesses < 2:
            return divide(found, self.alone, self.negative, State.IGNORED)
        scores = found.scores
        if in_order:
            scores = np.nanmean([scores, evidence.adjacent_score], axis=0)
        is_label = evidence.moves & (scores >= self.positive) & (found.scores >= self.negative)
        spared = np.where(
            evidence.stays, evidence.usual_score >= self.still, found.scores >= self.negative
        )
        states = np.where(is_label, State.LABEL, State.IGNORED)
        return Annotations.of(found.boxes, scores, states)[evidence.moves | spared]

    def _evidence(self, found: list[Annotations], dataset: EdgarDataset) -> list[Evidence]:
        if self._track is None:
            scans = map(dataset.levelled, range(len(dataset)))
            self._track = Track.of(
                floor.to_sensor(floor.unlevel(points)) for points, floor in scans
            )
        members, centres = [], []
        for index, boxes in enumerate(found):
            points, floor = dataset.levelled(index)
            points = points.compress(points[:, 2] > FLOOR_Z + 0.2, axis=0)
            samples = (
                rows[:: 1 + len(rows) // _POINTS_A_BOX] for rows in points_of(points, boxes.boxes)
            )
            members.append([floor.to_sensor(floor.unlevel(points[rows])) for rows in samples])
            centres.append(floor.restore(boxes.boxes)[:, :3])
        scores = [boxes.scores for boxes in found]
        return [
            gather_evidence(self._track, k, own, centres, scores) for k, own in enumerate(members)
        ]
