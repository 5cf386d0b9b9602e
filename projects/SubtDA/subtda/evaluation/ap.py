"""Average precision at 40 recall positions: one matcher, and two rules for sampling recall."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from darkped_core.errors import DarkpedError
from darkped_core.ops.boxes import bev_iou, iou_3d

from ..geometry import in_range
from ..io.labels import Labels

IOU_THRESHOLDS = (0.5, 0.25)
CENTRE_DISTANCE = 0.5
RECALL_POSITIONS = 40
# Height in the image above, occlusion at most, truncation at most.
DIFFICULTIES = {'easy': (40, 0, 0.15), 'moderate': (25, 1, 0.3), 'hard': (25, 2, 0.5)}


class Pairs(NamedTuple):
    """Possible matches: a true box, a detection, and how well they fit (higher is better)."""

    truth: ndarray
    found: ndarray
    fit: ndarray

    def take(self, rows: ndarray) -> 'Pairs':
        return Pairs(*(column[rows] for column in self))


def match(pairs: Pairs, *priority: ndarray) -> Pairs:
    """Go through pairs by ascending keys, and accept each whose two boxes are both still free."""
    pairs = pairs.take(np.lexsort(priority[::-1]))
    used_truth, used_found, accepted = set(), set(), []
    for row, (i, j) in enumerate(zip(pairs.truth.tolist(), pairs.found.tolist(), strict=True)):
        if i not in used_truth and j not in used_found:
            used_truth.add(i)
            used_found.add(j)
            accepted.append(row)
    return pairs.take(np.array(accepted, int))


def match_by_score(pairs: Pairs, scores: ndarray) -> Pairs:
    """Let each detection, best first, take the free true box that it fits best."""
    return match(pairs, -scores[pairs.found], pairs.found, -pairs.fit)


def interpolated_ap(pairs: Pairs, scores: ndarray, counted: ndarray) -> float:
    """Return the mean of the best precision at recall 1/40, 2/40, ..., 1 or more, in percent.

    Args:
        pairs: Those that fit well enough to be a match.
        scores: ``(D,)`` of all detections.
        counted: ``(T,)`` which true boxes count. A match with another is neither right nor wrong.
    """
    matches = match_by_score(pairs, scores)
    right, wrong = np.zeros(len(scores)), np.ones(len(scores))
    right[matches.found], wrong[matches.found] = counted[matches.truth], 0
    # Equal scores pass a threshold together, so that their order cannot matter.
    _, level = np.unique(-scores, return_inverse=True)
    hits, errors = np.bincount(level, right).cumsum(), np.bincount(level, wrong).cumsum()
    best = np.maximum.accumulate(np.append(hits / (hits + errors).clip(min=1), 0)[::-1])[::-1]
    needed = np.arange(1, RECALL_POSITIONS + 1) * counted.sum()
    return 100 * float(best[np.searchsorted(hits * RECALL_POSITIONS, needed)].mean())


def kitti_ap(pairs: Pairs, scores: ndarray, counted: ndarray, large: ndarray) -> float:
    """Return AP as KITTI's evaluator samples it; a perfect score needs over 40 people.

    Args:
        large: ``(D,)`` which detections are tall enough in the image to count.
    """

    def hits(matches: Pairs) -> ndarray:
        return matches.found[counted[matches.truth] & large[matches.found]]

    first = match(pairs, pairs.truth, -scores[pairs.found])
    ranked, total = np.sort(scores[hits(first)])[::-1], counted.sum()
    precision, slot, recall = np.zeros(RECALL_POSITIONS + 1), 0, 0.0
    for rank, threshold in enumerate(ranked, 1):
        if (rank + 1) / total - recall < recall - rank / total and rank < len(ranked):
            continue
        live = pairs.take(scores[pairs.found] >= threshold)
        matches = match(live, live.truth, np.where(large[live.found], -live.fit, np.inf))
        errors = (large & (scores >= threshold)).sum() - large[matches.found].sum()
        precision[slot] = len(hits(matches)) / max(1, len(hits(matches)) + errors)
        slot, recall = slot + 1, recall + 1 / RECALL_POSITIONS
    return 100 * float(np.maximum.accumulate(precision[::-1])[:-1].mean())


@dataclass(frozen=True)
class Comparison:
    """The true and detected people of many scans, end to end.

    Attributes:
        pairs: By criterion ('3D@0.5', ..., 'centre@0.5m'), the pairs that satisfy it.
    """

    truth: Labels
    found: Labels
    scores: ndarray
    pairs: dict[str, Pairs]
    scans: int

    @classmethod
    def of(
        cls, frames: Iterable[tuple[Labels, Labels]], extent: Sequence[float] | None = None
    ) -> 'Comparison':
        """Compare each scan's truth and detections, cutting both by their centres to ``extent``."""
        truths, founds, links, offset = [], [], [], np.zeros(2, int)
        for truth, found in frames:
            truth, found = truth[truth.people | truth.neutral], found[found.people]
            if extent is not None:
                truth, found = (labels[in_range(labels.boxes, extent)] for labels in (truth, found))
            a, b = truth.boxes[:, None], found.boxes[None]
            reach = (np.hypot(a[..., 3], a[..., 4]) + np.hypot(b[..., 3], b[..., 4])) / 2
            links.append(np.argwhere(_distance(a, b) <= reach + CENTRE_DISTANCE) + offset)
            offset += len(truth.boxes), len(found.boxes)
            truths.append(truth)
            founds.append(found)
        truth, found, (i, j) = _join(truths), _join(founds), np.concatenate(links).T
        a, b = truth.boxes[i].astype(float), found.boxes[j].astype(float)
        fits = {'3D': Pairs(i, j, iou_3d(a, b)), 'BEV': Pairs(i, j, bev_iou(a, b))}
        pairs = {
            f'{kind}@{threshold}': near.take(near.fit > threshold)
            for threshold in IOU_THRESHOLDS
            for kind, near in fits.items()
        }
        near = Pairs(i, j, -_distance(a, b))
        pairs[f'centre@{CENTRE_DISTANCE}m'] = near.take(near.fit >= -CENTRE_DISTANCE)
        scores = np.zeros(0) if found.scores is None else found.scores
        return cls(truth, found, scores, pairs, len(truths))

    @property
    def rule(self) -> str:
        """How recall is sampled: 'KITTI' if the labels are KITTI's, else 'interpolated'."""
        return 'interpolated' if self.truth.camera is None else 'KITTI'

    def average_precision(self) -> dict[str, float]:
        """Return AP in percent by criterion; with KITTI's labels, by 'criterion/difficulty'."""
        people = self.truth.people
        if not people.any():
            raise DarkpedError(
                f'The labels of the {self.scans} scans hold no pedestrian in range, so there is no '
                "AP. Check the range, and that the class is 'Pedestrian' or 'Person'."
            )
        if self.truth.camera is None:
            return {k: interpolated_ap(v, self.scores, people) for k, v in self.pairs.items()}
        height, occlusion, truncation = self.truth.camera.T
        found_height = np.zeros(0) if self.found.camera is None else self.found.camera[:, 0]
        results = {}
        for level, (least, occluded, truncated) in DIFFICULTIES.items():
            counted = (
                people & (height > least) & (occlusion <= occluded) & (truncation <= truncated)
            )
            for criterion, pairs in self.pairs.items():
                ap = kitti_ap(pairs, self.scores, counted, found_height >= least)
                results[f'{criterion}/{level}'] = ap
        return results

    def at_threshold(self, threshold: float, criterion: str = '3D@0.25') -> tuple[ndarray, float]:
        """Return which true boxes are found at a score threshold, and the false alarms a scan."""
        pairs = self.pairs[criterion]
        matches = match_by_score(pairs.take(self.scores[pairs.found] >= threshold), self.scores)
        false_alarms = (self.scores >= threshold).sum() - len(matches.found)
        return np.isin(np.arange(len(self.truth.boxes)), matches.truth), false_alarms / self.scans


def _distance(a: ndarray, b: ndarray) -> ndarray:
    return np.hypot(a[..., 0] - b[..., 0], a[..., 1] - b[..., 1])


def _join(frames: list[Labels]) -> Labels:
    frames = [labels for labels in frames if len(labels.boxes)]
    if not frames:
        return Labels.of_people(np.zeros((0, 7)))
    columns = zip(*(vars(labels).values() for labels in frames), strict=True)
    return Labels(*(None if any(p is None for p in c) else np.concatenate(c) for c in columns))  # type: ignore[arg-type]
