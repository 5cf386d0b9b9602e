"""ReDB (Chen et al., 2023): a pool of reliable, diverse pseudo labels to paste into scans."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from mmengine.registry import DATASETS, TASK_UTILS
from numpy import ndarray

from darkped_core.ops.boxes import bev_iou, iou_3d

from ..annotations import Annotations, State
from ..datasets.edgar import EdgarDataset
from ..geometry import points_of
from ..transforms.instances import Injection, clear_and_paste
from ..transforms.scene import read_scene
from .memory_bank import MemoryBank

_MARGIN = np.array([0, 0, 0, 1, 0.5, 0.5, 0], np.float32)


def inverse_density(counts: ndarray) -> ndarray:
    """Return probabilities inverse to a Gaussian KDE of ``counts``, with Scott's bandwidth."""
    values, which, repeats = np.unique(counts, return_inverse=True, return_counts=True)
    # Identical counts have no spread, on which the reference fails.
    bandwidth = max(counts.std(ddof=1) if len(values) > 1 else 0, 1e-6) * len(counts) ** -0.2
    weights = 1 / (np.exp(-(((values[:, None] - values) / bandwidth) ** 2) / 2) @ repeats)[which]
    return weights / weights.sum()


@TASK_UTILS.register_module()
class ReliablePool:
    """Chooses the pool at each labelling, and what each sample gets from it.

    Args:
        source: The config of the labelled data set in whose scans labels are examined.
        examine_iou: In the first round a label enters only if the model finds it again, at this 3D
            IoU, after it is pasted into a source scan.
        diverse_share: This share of the reliable labels is drawn, favouring those with a rare
            number of overlapping boxes before NMS.
        from_pool: Pool objects for each scan in the first round.
        total: Source objects top that up to so many.
        shift: Each later round takes so many more from the pool, and fewer from the source.

    Attributes:
        members: The pool, as labels of the target's scans.
    """

    def __init__(
        self,
        source: Mapping[str, Any],
        examine_iou: float = 0.5,
        diverse_share: float = 0.5,
        from_pool: int = 5,
        total: int = 10,
        shift: int = 2,
    ) -> None:
        self.source = DATASETS.build({**source, 'pipeline': []})
        self.examine_iou, self.diverse_share = examine_iou, diverse_share
        self.from_pool, self.total, self.shift = from_pool, total, shift
        self.members, self.quota = MemoryBank(), from_pool
        self._boxes = Annotations.of()
        self._clouds: list[ndarray] = []

    def examine(self, model: Any, points: ndarray, labels: Annotations, index: int) -> ndarray:
        """Tell which of a scan's labels the model finds again in source scan ``index``."""
        scene, own = read_scene(results := self.source.load(index))
        roomy = labels.boxes + _MARGIN
        cut = points[np.unique(np.concatenate(points_of(points, roomy)))]
        scene = clear_and_paste(
            scene, np.concatenate([own.boxes, results['other_boxes'], roomy]), [cut]
        )
        ((found, _),) = model.detect([_on_device(model, scene)])
        return (iou_3d(labels.boxes[:, None], found.cpu().numpy()[None]) >= self.examine_iou).any(1)

    @staticmethod
    def overlapped_boxes(model: Any, points: ndarray, labels: Annotations) -> ndarray:
        """Count for each label the best 1,024 boxes before NMS that overlap it by more than 0.3."""
        boxes = model.candidates([_on_device(model, points)], 1024).boxes.cpu().numpy()
        return (bev_iou(labels.boxes[:, None], boxes[None]) > 0.3).sum(1)

    def refill(
        self,
        model: Any,
        target: EdgarDataset,
        labels: Sequence[Annotations],
        number: int,
        seed: int,
    ) -> None:
        """Make the pool of round ``number`` from its labels. Every rank comes to the same."""
        rng, reliable, counts = np.random.default_rng([seed, number]), [], [np.zeros(0, int)]
        for index, own in enumerate(labels):
            if len(own := own[own.states == State.LABEL]):
                points = target.levelled(index)[0]
                if not number:
                    own = own[self.examine(model, points, own, int(rng.integers(len(self.source))))]
                counts.append(self.overlapped_boxes(model, points, own))
            reliable.append(own)
        count = np.concatenate(counts)
        chosen = np.zeros(len(count), bool)
        if len(count):
            size = int(np.ceil(self.diverse_share * len(count)))
            chosen[rng.choice(len(count), size, replace=False, p=inverse_density(count))] = True
        by_scan = np.split(chosen, np.cumsum([len(own) for own in reliable]))
        self.members.update([own[rows] for own, rows in zip(reliable, by_scan, strict=False)])
        self.cut_out(target, number)

    def cut_out(self, target: EdgarDataset, number: int) -> None:
        """Load the members' points, and set the quota of round ``number``."""
        self.quota = min(self.from_pool + number * self.shift, self.total)
        self._boxes, self._clouds = sum(self.members.labels, Annotations.of()), []
        for index, own in enumerate(self.members.labels):
            if len(own):
                points = target.levelled(index)[0]
                self._clouds += [points[rows] for rows in points_of(points, own.boxes)]

    def draw(self, seed: Sequence[int]) -> Injection:
        """Return what the sample with this seed is to get."""
        size = min(self.quota, len(self._clouds))
        rows = np.random.default_rng(seed).choice(len(self._clouds), size, replace=False)
        return Injection(self._boxes[rows], [self._clouds[row] for row in rows], self.total - size)


def _on_device(model: Any, points: ndarray) -> torch.Tensor:
    return torch.from_numpy(points).to(model.data_preprocessor.device)
