"""Batch-norm statistics in self-training: one set for each domain, and fresh ones to label with."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

_STATISTICS = ('running_mean', 'running_var')


def _norms(model: nn.Module) -> dict[str, _BatchNorm]:
    return {
        name: module
        for name, module in model.named_modules()
        if isinstance(module, _BatchNorm) and module.training and module.track_running_stats
    }


class SourceStatistics:
    """A second set of running statistics, for source batches. Scale and shift stay shared.

    The model's own statistics are the target's, so it stays a plain detector, and its
    checkpoints open anywhere. Both sets start from those that the model has now.

    Attributes:
        values: The source's statistics, by the names that the model gives its own.
    """

    def __init__(self, model: nn.Module) -> None:
        self._slots = {
            f'{name}.{kind}': (norm, kind)
            for name, norm in _norms(model).items()
            for kind in _STATISTICS
        }
        self.values = {key: getattr(*slot).clone() for key, slot in self._slots.items()}

    def _swap(self) -> None:
        for key, slot in self._slots.items():
            own = getattr(*slot)
            setattr(*slot, self.values[key].to(own.device))
            self.values[key] = own

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Let the model read and update the source's statistics in place of the target's."""
        self._swap()
        try:
            yield
        finally:
            self._swap()


@torch.no_grad()
def refresh_statistics(model: nn.Module, batches: Iterable[list[Tensor]]) -> None:
    """Replace the running statistics with the present weights' average over batches of scans.

    Running statistics trail the weights. Labelling with such stale ones can yield dozens of
    confident false boxes a scan, which the next epoch would learn.
    """
    was_training = model.training
    momenta = {norm: norm.momentum for norm in _norms(model.train()).values()}
    for count, clouds in enumerate(batches if momenta else (), 1):
        for norm in momenta:
            norm.momentum = 1 / count
        model.extract_feat({'points': clouds})  # type: ignore[operator]
    for norm, momentum in momenta.items():
        norm.momentum = momentum
    model.train(was_training)
