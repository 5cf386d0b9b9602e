"""How good the pseudo labels are, for whoever has the target's labels."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.registry import DATASETS, HOOKS
from mmengine.runner import Runner
from numpy import ndarray
from scipy.optimize import linear_sum_assignment

from darkped_core.ops.boxes import iou_3d

from ..annotations import State
from ..geometry import in_range
from ..transforms.scene import read_scene


def precision_and_recall(
    labels: Sequence[ndarray], truth: Sequence[ndarray], iou: float
) -> tuple[float, float]:
    """Return both in percent, with each scan's boxes ``(N, 7)`` paired one to one."""
    hits = 0
    for own, true in zip(labels, truth, strict=True):
        close = iou_3d(own[:, None], true[None]) >= iou
        hits += int(close[linear_sum_assignment(close, maximize=True)].sum())
    return 100 * hits / max(sum(map(len, labels)), 1), 100 * hits / max(sum(map(len, truth)), 1)


@HOOKS.register_module()
class PseudoLabelHook(Hook):
    """Log the precision and recall of each epoch's kept pseudo labels.

    It opens a labelled copy of the target for itself, and writes to the log and the visualiser
    alone, so nothing that it sees can reach training. Other stages pass it over.

    Args:
        iou: The 3D IoU at which a label is right.
    """

    def __init__(self, iou: float = 0.25) -> None:
        self.iou = iou
        self._truth: list[ndarray] = []

    def _read_truth(self, dataset: Mapping[str, Any]) -> None:
        labelled = DATASETS.build({**dataset, 'labelled': True, 'pipeline': []})
        scenes = (read_scene(labelled.load(index))[1] for index in range(len(labelled)))
        self._truth = [labels.boxes[labels.states == State.LABEL] for labels in scenes]

    @master_only
    def after_train_epoch(self, runner: Runner) -> None:
        if not hasattr(runner.train_loop, 'bank'):
            return
        if not self._truth:
            self._read_truth(runner.cfg.train_dataloader.dataset)
        kept = [own.boxes[own.states == State.LABEL] for own in runner.train_loop.bank.labels]
        extent = getattr(runner.train_loop.model, 'extent', [-np.inf] * 3 + [np.inf] * 3)
        truth = [boxes[in_range(boxes, extent)] for boxes in self._truth]
        precision, recall = precision_and_recall(kept, truth, self.iou)
        runner.logger.info(
            f'Epoch {runner.epoch + 1} pseudo labels: '
            f'precision {precision:.1f}%, recall {recall:.1f}%'
        )
        scalars = {'pseudo_labels/precision': precision, 'pseudo_labels/recall': recall}
        runner.visualizer.add_scalars(scalars, step=runner.epoch + 1)
