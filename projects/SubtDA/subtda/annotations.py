"""The labels that training sees: boxes, each with a confidence and a state."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike


class State(IntEnum):
    """What training does with a box."""

    LABEL = 0  # learn it, weighted by its confidence
    TRANSFERRED = 1  # learn it at full weight: it was put there, so it is right
    UNCERTAIN = 2  # replace it with a source instance
    IGNORED = 3  # learn nothing here, neither "person" nor "background"


@dataclass(frozen=True)
class Annotations:
    """Boxes of one scan in the levelled frame.

    Attributes:
        boxes: ``(N, 7)`` float32.
        scores: ``(N,)`` float32; 1 for a true label.
        states: ``(N,)`` int64, of ``State``.
    """

    boxes: ndarray
    scores: ndarray
    states: ndarray

    @classmethod
    def of(
        cls, boxes: ArrayLike = (), scores: ArrayLike = 1.0, states: ArrayLike = State.LABEL
    ) -> 'Annotations':
        """Make annotations from anything array-like; one score or state serves for all boxes."""
        boxes = np.array(boxes, np.float32).reshape(-1, 7)
        return cls(
            boxes, np.full(len(boxes), scores, np.float32), np.full(len(boxes), states, np.int64)
        )

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: ndarray) -> 'Annotations':
        return Annotations(self.boxes[rows], self.scores[rows], self.states[rows])

    def __add__(self, other: 'Annotations') -> 'Annotations':
        return Annotations(
            *map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True))
        )
