"""The memory banks."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from mmengine.registry import TASK_UTILS
from torch import Tensor

from darkped_core.errors import DarkpedError
from darkped_core.model_file import read_tensors, write_tensors
from darkped_core.ops.boxes import iou_3d

from ..annotations import Annotations, State


@TASK_UTILS.register_module()
class MemoryBank:
    """The current pseudo labels of every target scan, rewritten at each relabelling.

    Attributes:
        labels: In the data set's order.
    """

    def __init__(self) -> None:
        self.labels: list[Annotations] = []

    def update(self, labels: Sequence[Annotations]) -> None:
        """Store a new round's labels."""
        self.labels = list(labels)

    def count(self, state: State) -> int:
        """Count the boxes in a state, over all scans."""
        return sum(int((labels.states == state).sum()) for labels in self.labels)

    def state_dict(self) -> dict[str, Tensor]:
        """Return the labels end to end, as tensors that a checkpoint can hold."""
        scans = [Annotations.of(), *self.labels]
        columns = {name: [getattr(labels, name) for labels in scans] for name in vars(scans[0])}
        state = {name: torch.from_numpy(np.concatenate(parts)) for name, parts in columns.items()}
        return {
            **state,
            'counts': torch.tensor([len(labels) for labels in self.labels], dtype=torch.long),
        }

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        """Restore what ``state_dict`` returned."""
        counts = state['counts'].tolist()
        columns = (state[name].split(counts) for name in ('boxes', 'scores', 'states'))
        self.labels = [
            Annotations(*(part.numpy() for part in parts)) for parts in zip(*columns, strict=True)
        ]


@TASK_UTILS.register_module()
class MergingMemoryBank(MemoryBank):
    """ST3D's memory: new labels are merged with the stored ones, and old ones are voted out.

    Args:
        min_iou: A stored box and its best new one are one person at this 3D IoU or more. The
            higher-scoring of the two stays, with its state.
        voting: Count each stored box's rounds without a match. Otherwise such a box stays.
        ignore_after: So many misses in a row make it an ignored box ...
        remove_after: ... and so many delete it.
    """

    def __init__(
        self,
        min_iou: float = 0.1,
        voting: bool = True,
        ignore_after: int = 2,
        remove_after: int = 3,
    ) -> None:
        super().__init__()
        self.min_iou, self.voting = min_iou, voting
        self.ignore_after, self.remove_after = ignore_after, remove_after
        self.misses: list[np.ndarray] = []

    def update(self, labels: Sequence[Annotations]) -> None:
        stored = self.labels or [Annotations.of()] * len(labels)
        misses = self.misses or [np.zeros(0, np.int64)] * len(labels)
        merged = list(map(self._merge, stored, misses, labels))
        self.labels, self.misses = [own for own, _ in merged], [count for _, count in merged]

    def _merge(
        self, old: Annotations, misses: np.ndarray, new: Annotations
    ) -> tuple[Annotations, np.ndarray]:
        iou = iou_3d(old.boxes[:, None], new.boxes[None])
        matched, rows = (iou >= self.min_iou).any(1), np.arange(len(old))
        if matched.any():
            best = iou.argmax(1)
            rows = np.where(matched & (new.scores[best] > old.scores), len(old) + best, rows)
        misses = np.where(matched, 0, misses + self.voting)
        # Two stored boxes may have given way to the same new one.
        first = np.sort(np.unique(rows, return_index=True)[1])
        first = first[misses[first] < self.remove_after]
        fresh = len(old) + np.flatnonzero(~(iou >= self.min_iou).any(0))
        kept, misses = (
            (old + new)[np.append(rows[first], fresh)],
            np.append(misses[first], 0 * fresh),
        )
        states = np.where(misses >= self.ignore_after, State.IGNORED, kept.states)
        return Annotations.of(kept.boxes, kept.scores, states), misses

    def state_dict(self) -> dict[str, Tensor]:
        misses = np.concatenate([np.zeros(0, np.int64), *self.misses])
        return {**super().state_dict(), 'misses': torch.from_numpy(misses)}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        super().load_state_dict(state)
        self.misses = [part.numpy() for part in state['misses'].split(state['counts'].tolist())]


def _epoch_file(folder: Path, epoch: int) -> Path:
    return folder / 'pseudo_labels' / f'epoch_{epoch}.pt'


def save_epoch(folder: Path, epoch: int, bank: MemoryBank) -> None:
    """Keep in a stage's folder the labels that an epoch, counted from 1, trains on."""
    write_tensors(_epoch_file(folder, epoch), bank.state_dict())


def read_epoch(folder: Path, epoch: int) -> list[Annotations]:
    """Return what ``save_epoch`` kept."""
    if not _epoch_file(folder, epoch).is_file():
        count = len(list(folder.glob('pseudo_labels/epoch_*.pt')))
        raise DarkpedError(
            f'{folder} has the pseudo labels of epochs 1 to {count}, not of {epoch}.'
        )
    bank = MemoryBank()
    bank.load_state_dict(read_tensors(_epoch_file(folder, epoch)))
    return bank.labels
