"""Loading with worker processes, at the least cost to the steps."""

import io
import pickle
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader

_TURN = 16  # batches


class _ArrayPickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if type(value) is Tensor and value.dtype != torch.bfloat16:
            return torch.from_numpy, (value.contiguous().numpy(force=True),)
        return NotImplemented


def _packed(collate: Callable[[Any], Any], samples: Any) -> Tensor:
    """Make a batch one tensor. Each that leaves a worker takes a file and a round trip."""
    _ArrayPickler(buffer := io.BytesIO(), protocol=5).dump(collate(samples))
    return torch.frombuffer(buffer.getbuffer(), dtype=torch.uint8)


class WorkerLoader(DataLoader):
    """A ``DataLoader`` whose workers stay between epochs, and on a CPU take turns with the steps.

    A step's threads wait for each other, so a worker that takes one of their cores stalls them all.
    Here all workers load some batches, and then rest while those are used.

    Args:
        plain: Whose batches to give, in the same order.
        take_turns: If false, workers load ahead all the time, as suits a GPU.
    """

    def __init__(self, plain: DataLoader, take_turns: bool) -> None:
        vars(self).update(vars(plain))
        self._take_turns, self._turn = take_turns, list[Any]()
        self._unstarted = partial(
            DataLoader,
            plain.dataset,
            batch_sampler=self._turn if take_turns else plain.batch_sampler,
            num_workers=plain.num_workers,
            collate_fn=partial(_packed, plain.collate_fn),
            timeout=plain.timeout,
            worker_init_fn=plain.worker_init_fn,
            multiprocessing_context=plain.multiprocessing_context,
            prefetch_factor=plain.prefetch_factor,
            # After each fork, training faults its whole heap in again.
            persistent_workers=True,
        )
        self.stop()

    def stop(self) -> None:
        """End the workers. Another epoch would start new ones."""
        self._workers = self._unstarted()

    def _in_turns(self) -> Iterator[Tensor]:
        batches = iter(self.batch_sampler or ())
        while turn := list(islice(batches, _TURN)):
            self._turn[:] = turn
            yield from list(self._workers)

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        for packed in self._in_turns() if self._take_turns else self._workers:
            yield pickle.loads(packed.numpy().data)
