"""The memory bank."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..annotations import Annotations, State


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
