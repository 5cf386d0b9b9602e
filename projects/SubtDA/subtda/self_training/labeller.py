"""The paper's pseudo labels: the detector's own boxes, divided by confidence."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from mmengine.dist import all_gather_object, get_dist_info
from mmengine.registry import TASK_UTILS
from scipy.spatial import KDTree
from torch import Tensor

from darkped_core.errors import DarkpedError

from ..annotations import Annotations, State
from ..datasets.edgar import EdgarDataset

_FATES = {'replace': State.UNCERTAIN, 'keep': State.LABEL, 'ignore': State.IGNORED}
_SAME_SPOT = 0.25  # m
_CHANCE = 10  # so few repeats may be chance, however few scans there are


def divide(found: Annotations, positive: float, negative: float, uncertain: State) -> Annotations:
    """Apply Equation 1.

    A score of ``positive`` (T_p) or more makes a label, one below ``negative`` (T_n) is dropped,
    and one between them gets the state ``uncertain``.
    """
    found = found[found.scores >= np.float32(negative)]
    states = np.where(found.scores >= np.float32(positive), State.LABEL, uncertain)
    return Annotations.of(found.boxes, found.scores, states)


def admitting(scores: np.ndarray, count: int) -> float:
    """Return the lowest threshold that at most ``count`` of the scores reach."""
    if count >= len(scores):
        return 0.0
    return float(np.nextafter(np.sort(scores)[-count - 1], np.float32(np.inf)))


def without_fixtures(found: list[Annotations], share: float) -> list[Annotations]:
    """Drop the boxes at any spot that has one in over ``share`` of the scans."""
    centres = np.concatenate([boxes.boxes[:, :2] for boxes in found])
    repeats = KDTree(centres).query_ball_point(centres, _SAME_SPOT, return_length=True)
    rare = np.split(repeats <= max(share * len(found), _CHANCE), np.cumsum(list(map(len, found))))
    return [boxes[rows] for boxes, rows in zip(found, rare, strict=False)]


def load_batches(
    model: Any, dataset: EdgarDataset, batches: Sequence[Sequence[int]]
) -> Iterator[list[Tensor]]:
    """Yield batches of levelled scans on the model's device, without augmentation."""
    device = model.data_preprocessor.device
    for batch in batches:
        yield [torch.from_numpy(dataset.levelled(index)[0]).to(device) for index in batch]


def in_batches(indices: Sequence[int], size: int) -> list[Sequence[int]]:
    """Cut indices into batches; the last may be short."""
    return [indices[start : start + size] for start in range(0, len(indices), size)]


@TASK_UTILS.register_module()
class ThresholdLabeller:
    """Steps 3 and 4 of Algorithm 1.

    Args:
        positive: T_p.
        negative: T_n.
        uncertain: What becomes of boxes between the two: ``'replace'`` leaves them to
            ``InstanceTransferTransform``, ``'keep'`` makes them labels, and ``'ignore'`` spares
            them any loss.
        budget: The most boxes a scan, on average, to keep and to call uncertain. Where more
            pass, the thresholds rise until they fit. The paper has no such limit, but a weak
            source needs it: a false box that is kept or replaced is never learnt as background,
            so such boxes multiply from epoch to epoch.
        fixture_share: A box at the same spot in more than this share of the scans is furniture
            or the robot itself, and is dropped. One such box would fill a whole budget.
        batch_size: Scans to predict at once.
    """

    def __init__(
        self,
        positive: float = 0.4,
        negative: float = 0.2,
        uncertain: str = 'replace',
        budget: tuple[float, float] | None = None,
        fixture_share: float | None = None,
        batch_size: int = 4,
    ) -> None:
        if not 0 <= negative <= positive or uncertain not in _FATES:
            raise DarkpedError(
                f'The labeller needs 0 ≤ negative ≤ positive, and uncertain among {list(_FATES)}; '
                f'it was given {negative}, {positive} and {uncertain!r}.'
            )
        self.positive, self.negative, self.uncertain = positive, negative, _FATES[uncertain]
        self.budget, self.fixture_share, self.batch_size = budget, fixture_share, batch_size

    def predict(self, model: Any, dataset: EdgarDataset) -> list[Annotations]:
        """Return every scan's detections on every rank; the ranks share the work."""
        rank, ranks = get_dist_info()
        # Whole batches are dealt out, so that the result does not depend on the number of ranks.
        batches = in_batches(range(len(dataset)), self.batch_size)[rank::ranks]
        own: dict[int, Annotations] = {}
        for batch, clouds in zip(batches, load_batches(model, dataset, batches), strict=True):
            own.update(zip(batch, self.detect(model, clouds), strict=True))
        found = {index: boxes for part in all_gather_object(own) for index, boxes in part.items()}
        return [found[index] for index in range(len(dataset))]

    def detect(self, model: Any, clouds: list[Tensor]) -> list[Annotations]:
        """Return the detections of one batch."""
        return [Annotations.of(b.cpu().numpy(), s.cpu().numpy()) for b, s in model.detect(clouds)]

    def label(
        self, found: list[Annotations], dataset: EdgarDataset, first: Sequence[Annotations] = ()
    ) -> list[Annotations]:
        """Turn every scan's detections into its pseudo labels.

        ``first`` holds the labels of the first round, and is empty in that round.
        """
        positive, negative = self.positive, self.negative
        if self.fixture_share is not None:
            found = without_fixtures(found, self.fixture_share)
        if self.budget is not None:
            scores = np.concatenate([boxes.scores for boxes in found])
            kept, uncertain = (round(share * len(found)) for share in self.budget)
            positive = max(positive, admitting(scores, kept))
            negative = max(negative, admitting(scores, (scores >= positive).sum() + uncertain))
        return [divide(boxes, positive, negative, self.uncertain) for boxes in found]
