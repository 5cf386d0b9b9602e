"""Samples that are the same whichever worker loads them."""

import random
from collections.abc import Callable, Iterator, Sequence, Sized
from contextlib import contextmanager
from typing import Any

import numpy as np
from mmengine.dataset import DefaultSampler
from mmengine.registry import DATA_SAMPLERS


class Ticket(int):
    """An index that also carries its sample's seed and, in self-training, its current labels.

    Indices are the one thing that a loader sends its workers for every sample. What travels
    with them cannot go stale, even in persistent or spawned workers.
    """

    seed: tuple[int, ...]
    labels: Any
    extra: Any
    epoch: int


@DATA_SAMPLERS.register_module()
class SeededSampler(DefaultSampler):
    """Shuffle as ``DefaultSampler`` does, and give each sample the seed (seed, epoch, index).

    Args:
        dataset: What is sampled.
        epoch_size: Samples in an epoch, over all ranks, so that a schedule takes the same time
            on any data set. A smaller data set is repeated. By default, the data set's size.
        stream: Keeps the random numbers of two loaders of one run apart.

    Attributes:
        labels: If set, ``labels[index]`` travels with each index.
        extra: If set, so does what it returns for the sample's seed.
    """

    def __init__(
        self, dataset: Sized, epoch_size: int | None = None, stream: int = 0, **options: Any
    ) -> None:
        super().__init__(dataset, **options)
        self.stream = stream
        self.labels: Sequence[Any] | None = None
        self.extra: Callable[[tuple[int, ...]], Any] | None = None
        if epoch_size is not None:
            self.num_samples = -(-epoch_size // self.world_size)
            self.total_size = self.num_samples * self.world_size

    def __iter__(self) -> Iterator[Ticket]:
        size, epoch_seed = len(self.dataset), (self.seed, self.stream, self.epoch)
        rng = np.random.default_rng(epoch_seed)
        order = rng.permutation if self.shuffle else np.arange
        indices = np.concatenate([order(size) for _ in range(0, self.total_size, size)])
        for position in range(self.rank, self.total_size, self.world_size):
            ticket = Ticket(indices[position])
            ticket.seed = (*epoch_seed, int(ticket), position // size)
            ticket.labels = None if self.labels is None else self.labels[ticket]
            ticket.epoch = self.epoch
            ticket.extra = self.extra and self.extra(ticket.seed)
            yield ticket


@contextmanager
def sample_randomness(index: int) -> Iterator[None]:
    """Seed the global generators, which stock transforms use, if ``index`` is a ``Ticket``."""
    if not isinstance(index, Ticket):
        yield
        return
    numpy_state, python_state = np.random.get_state(), random.getstate()  # noqa: NPY002
    seed = int(np.random.SeedSequence(index.seed).generate_state(1)[0])
    np.random.seed(seed)  # noqa: NPY002
    random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(numpy_state)  # noqa: NPY002
        random.setstate(python_state)


def sample_rng() -> np.random.Generator:
    """Return a generator for a transform to use, derived from the sample's seed."""
    return np.random.default_rng(np.random.randint(1 << 31))  # noqa: NPY002
