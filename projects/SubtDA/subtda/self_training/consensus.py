"""Pseudo labels that several views of a scan, and the scans around it, agree on."""

from collections.abc import Sequence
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
_ARMS_REACH = 0.9  # m
_POINTS_A_BOX = 40


def _same(a: Annotations, b: Annotations, within: float = _SAME_BOX) -> np.ndarray:
    return np.linalg.norm(a.boxes[:, None, :2] - b.boxes[:, :2], axis=2) < within


def agree(views: list[Annotations]) -> Annotations:
    """Give each box of the first view its mean score over all views; 0 where one misses it."""
    first, *others = views
    scores = [(_same(first, other) * other.scores).max(1, initial=0) for other in others]
    return Annotations.of(first.boxes, np.mean([first.scores, *scores], axis=0))


@TASK_UTILS.register_module()
class ConsensusLabeller(ThresholdLabeller):
    """Label only what has been seen to move, so that furniture can never teach itself.

    ============================  ==========================================================
    Other scans show its place    It becomes
    ============================  ==========================================================
    empty                         a label from ``positive``; else ignored, never background
    always occupied               ignored if it usually scores ``negative``; else background
    not at all                    ignored from ``negative``
    (there are no such scans)     a label from ``alone``, and ignored from ``negative``
    ============================  ==========================================================

    A person who never moves is thus not learnt, but is not unlearnt either.

    Args:
        views: How many views of each scan must agree: itself, then mirrored and turned ones.
        over_time: Use the other scans. Without it, every scan stands alone.
        anchored: What the first round called background stays so, unless it moves. Otherwise
            anything that drifts over the threshold escapes its loss, and drifts on.
        batch_size: Scans to predict at once.
    """

    def __init__(
        self,
        views: int = 3,
        over_time: bool = True,
        anchored: bool = True,
        positive: float = 0.5,
        negative: float = 0.4,
        alone: float = 0.7,
        batch_size: int = 4,
    ) -> None:
        super().__init__(positive, negative, 'ignore', batch_size=batch_size)
        self.turns = [rotation(yaw=0.4 * k) * (1, (-1) ** k, 1) for k in range(views)]
        self.over_time, self.anchored, self.alone = over_time, anchored, alone
        self._track: Track | None = None

    def detect(self, model: Any, clouds: list[Tensor]) -> list[Annotations]:
        views = []
        for turn in self.turns:
            matrix = torch.from_numpy(turn.T).to(clouds[0])
            found = super().detect(model, [cloud @ matrix for cloud in clouds])
            views.append([Annotations.of(move_boxes(f.boxes, turn.T), f.scores) for f in found])
        return [agree(list(scan)) for scan in zip(*views, strict=True)]

    def label(
        self, found: list[Annotations], dataset: EdgarDataset, first: Sequence[Annotations] = ()
    ) -> list[Annotations]:
        evidence = self._evidence(found, dataset) if self.over_time else []
        # In a shuffled recording the adjacent scans are not adjacent in time, and say nothing.
        follows = [
            e.adjacent_score[e.moves & (f.scores > 0.5)] > 0.2
            for e, f in zip(evidence, found, strict=False)
        ]
        in_order = sum(f.sum() for f in follows) > 0.6 * sum(map(len, follows))
        labels = []
        for index, boxes in enumerate(found):
            allowed = np.ones(len(boxes), bool)
            if self.anchored and first:
                allowed = _same(boxes, first[index]).any(1)
            if evidence and evidence[index].witnesses >= 2:
                labels.append(self._judge(boxes, evidence[index], allowed, in_order))
            else:
                labels.append(divide(boxes[allowed], self.alone, self.negative, State.IGNORED))
        return labels

    def _judge(
        self, found: Annotations, evidence: Evidence, allowed: np.ndarray, in_order: bool
    ) -> Annotations:
        scores = found.scores
        if in_order:
            scores = np.nanmean([scores, evidence.adjacent_score], axis=0)
        # Adjacent scans may vouch for a fair score, but not make up for a poor one.
        is_label = evidence.moves & (scores >= self.positive) & (found.scores >= self.negative)
        states = np.where(is_label, State.LABEL, State.IGNORED)
        spared = np.where(evidence.stays, evidence.usual_score, found.scores) >= self.negative
        # An outstretched arm moves too, and must not become a second person.
        stronger = is_label & (found.scores > found.scores[:, None] + 0.15)
        limb = (_same(found, found, _ARMS_REACH) & stronger).any(1) & (found.scores < self.alone)
        kept = np.where(evidence.moves, ~limb, spared & allowed)
        return Annotations.of(found.boxes, scores, states)[kept]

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
