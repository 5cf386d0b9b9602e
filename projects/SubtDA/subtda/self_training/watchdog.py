"""Watching self-training without labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from mmengine.registry import TASK_UTILS, TRANSFORMS
from numpy import ndarray

from darkped_core.engine.sampler import Ticket, sample_randomness

from ..annotations import Annotations, State
from ..datasets.edgar import EdgarDataset
from ..evaluation.ap import Comparison
from ..geometry import points_of
from ..io.labels import NEUTRAL, Labels
from ..transforms.scene import read_scene

_VISIBLE = 10  # points that a person must show to count as missed


@TASK_UTILS.register_module()
class Watchdog:
    """Scores each round on fixed probes, and remembers the best weights.

    A probe is a target scan with people cast into it whom training never sees. The first
    round's pseudo labels stay as they were, so a model that later comes to like furniture pays
    for it with false alarms.

    Args:
        probe: The config of the transform that adds the people.
        scans: How many probes there are.
        tolerance: A round that falls more than this many points of AP below the best is undone.

    Attributes:
        history: The AP of the first model, and after each round.
        best: The weights that scored best.
    """

    def __init__(self, probe: dict[str, Any], scans: int = 48, tolerance: float = 1.5) -> None:
        self.probe, self.scans, self.tolerance = TRANSFORMS.build(probe), scans, tolerance
        self.history: list[float] = []
        self.best: dict[str, torch.Tensor] = {}
        self._probes: list[tuple[ndarray, Labels]] = []

    def prepare(self, dataset: EdgarDataset, first_labels: Sequence[Annotations]) -> None:
        """Make the probes, from scans spread through the target."""
        self._probes = []
        for number, index in enumerate(np.linspace(0, len(dataset) - 1, self.scans).round()):
            ticket = Ticket(index)
            ticket.seed, ticket.labels = (number,), first_labels[ticket]
            with sample_randomness(ticket):
                points, labels = read_scene(self.probe(dataset.load(ticket)))
            visible = np.array(
                [len(rows) >= _VISIBLE for rows in points_of(points, labels.boxes)], bool
            )
            counts = visible & np.isin(labels.states, [State.LABEL, State.TRANSFERRED])
            self._probes.append(
                (points, Labels(labels.boxes, np.where(counts, 'pedestrian', NEUTRAL)))
            )

    def score(self, model: Any) -> float:
        """Return a model's AP3D at IoU 0.25 on the probes; 0 if nobody could be cast into them."""
        frames = []
        for points, truth in self._probes:
            (found,) = model.detect([torch.from_numpy(points).to(model.data_preprocessor.device)])
            frames.append((truth, Labels.of_people(*(part.cpu().numpy() for part in found))))
        comparison = Comparison.of(frames)
        return comparison.average_precision()['3D@0.25'] if comparison.truth.people.any() else 0.0

    def accepts(self, model: Any) -> bool:
        """Score a model in evaluation mode, and tell whether it may stay."""
        self.history.append(self.score(model))
        if self.history[-1] >= max(self.history):
            self.best = {name: value.cpu().clone() for name, value in model.state_dict().items()}
        return self.history[-1] >= max(self.history) - self.tolerance
