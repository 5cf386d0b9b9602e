"""The log-average miss rate MR⁻² of CityPersons, and COCO's AP."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from ..io.results import Found
from ..io.truth import ImageTruth
from .matching import FALSE, TRUE, match


class Subset(NamedTuple):
    """The limits of height, in pixels, and of visibility; both ends are included."""

    height: tuple[float, float]
    visibility: tuple[float, float]


SUBSETS = {
    'Reasonable': Subset((50, np.inf), (0.65, np.inf)),
    'Reasonable_small': Subset((50, 75), (0.65, np.inf)),
    'Heavy_0.2-0.65': Subset((50, np.inf), (0.2, 0.65)),
    'All': Subset((20, np.inf), (0.2, np.inf)),
    'Bare': Subset((50, np.inf), (0.9, np.inf)),
    'Partial': Subset((50, np.inf), (0.65, 0.9)),
    'Heavy_0-0.65': Subset((50, np.inf), (0, 0.65)),
}
THRESHOLDS = np.arange(50, 100, 5) / 100
# The evaluator's own rounded values, and not exact powers of ten.
RATES = np.array([0.0100, 0.0178, 0.0316, 0.0562, 0.1000, 0.1778, 0.3162, 0.5623, 1.0000])
_MOST, _MOST_COCO, _HEIGHT_SLACK = 1000, 100, 1.25
_LIMITS = np.array(list(SUBSETS.values()))[..., None]  # (S, height or visibility, low or high, 1)


def _match_image(truth: ImageTruth, found: Found) -> tuple[ndarray, ndarray, ndarray]:
    """Return scores, outcomes and the counts of people; COCO's rules are the last subset."""
    # The evaluators' caps are for their own data; a larger crowd keeps room for everybody.
    people = int((~truth.ignored).sum())
    order = np.argsort(-found.scores, kind='stable')[: max(_MOST, 2 * people)]
    boxes = found.boxes[order]
    values = np.stack([truth.boxes[:, 3], np.nan_to_num(truth.visibility, nan=1)])
    within = ((values >= _LIMITS[:, :, 0]) & (values <= _LIMITS[:, :, 1])).all(1)
    counted = np.vstack([within, np.ones(len(truth.boxes), bool)]) & ~truth.ignored
    low, high = _LIMITS[:, 0, 0] / _HEIGHT_SLACK, _LIMITS[:, 0, 1] * _HEIGHT_SLACK
    sized = (boxes[:, 3] >= low) & (boxes[:, 3] < high)
    eligible = np.vstack([sized, np.arange(len(boxes)) < _MOST_COCO])
    outcome = match(boxes, truth.boxes, counted, eligible, THRESHOLDS)
    return found.scores[order], outcome, counted.sum(1)


def log_average(rates: ndarray, misses: ndarray) -> float:
    """Return MR⁻² in percent, from false positives an image and the miss rate at each point."""
    # Where the curve starts past a rate, nobody has been found yet. The official script takes
    # the curve's last point there, which flatters sets of under 100 images.
    sampled = np.append(1.0, misses)[np.searchsorted(rates, RATES, 'right')]
    return float(100 * np.prod(sampled ** (1 / len(RATES))))


class Comparison:
    """All detections of a set, matched to its labels.

    Attributes:
        people: How many each subset counts. A box without a visibility is fully visible.
    """

    def __init__(self, pairs: Sequence[tuple[ImageTruth, Found]]) -> None:
        # Equal scores go by image id, as in the evaluators.
        pairs = sorted(pairs, key=lambda pair: (isinstance(pair[0].id, str), pair[0].id))
        scores, outcomes, counts = zip(*(_match_image(*pair) for pair in pairs), strict=True)
        order = np.argsort(-np.concatenate(scores), kind='stable')
        self._outcome = np.concatenate(outcomes, 2)[..., order]
        self._image = np.repeat(np.arange(len(pairs)), list(map(len, scores)))[order]
        self._counts = np.array(counts)
        self.images = len(pairs)
        self.people = dict(zip(SUBSETS, self._counts.sum(0).tolist(), strict=False))

    def curve(
        self, subset: str = 'Reasonable', iou: float = 0.5, repeats: ndarray | None = None
    ) -> tuple[ndarray, ndarray]:
        """Return false positives an image, and the miss rate, after each detection.

        ``repeats`` says how often each image counts; by default, once.
        """
        repeats = np.ones(self.images, int) if repeats is None else repeats
        row = list(SUBSETS).index(subset)
        outcome = self._outcome[row, THRESHOLDS.tolist().index(iou)]
        true, false = (np.cumsum(repeats[self._image] * (outcome == k)) for k in (TRUE, FALSE))
        return false / self.images, 1 - true / max(repeats @ self._counts[:, row], 1)

    def miss_rate(self, subset: str = 'Reasonable', iou: float = 0.5) -> float:
        """Return MR⁻² in percent."""
        return log_average(*self.curve(subset, iou))

    def interval(self, subset: str = 'Reasonable', iou: float = 0.5) -> tuple[float, float]:
        """Return the 95% interval of MR⁻², from 200 seeded resamplings of the images."""
        draws = np.random.default_rng(0).multinomial(
            self.images, np.full(self.images, 1 / self.images), 200
        )
        rates = [log_average(*self.curve(subset, iou, repeats)) for repeats in draws]
        return tuple(np.percentile(rates, [2.5, 97.5]).tolist())

    def average_precision(self) -> ndarray:
        """Return COCO's AP ``(T,)`` in percent: all sizes, 100 detections an image."""
        result = []
        for outcome in self._outcome[-1]:
            true, false = np.cumsum(outcome == TRUE), np.cumsum(outcome == FALSE)
            precision = np.append(true / np.maximum(true + false, 1), 0)
            precision = np.maximum.accumulate(precision[::-1])[::-1]
            recall = true / max(self._counts[:, -1].sum(), 1)
            result.append(100 * precision[np.searchsorted(recall, np.linspace(0, 1, 101))].mean())
        return np.array(result)
