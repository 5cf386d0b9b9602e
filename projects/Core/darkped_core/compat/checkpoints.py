"""Checkpoints that hold plain data only, so that ``weights_only`` can resume from them.

mmengine stores the history of logged scalars as objects, which torch refuses from 2.6 on. They
only smooth the figures in the log, so they are left out.
"""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from mmengine.logging import MessageHub
from mmengine.utils import digit_version

_STRICT_TORCH = digit_version(torch.__version__) >= digit_version('2.6.0')
_HISTORY = [
    *('mmengine.logging.history_buffer.HistoryBuffer', 'builtins.getattr'),
    *('numpy.dtype', 'numpy.ndarray'),
    *(f'numpy.{c}.multiarray.{f}' for c in ('core', '_core') for f in ('scalar', '_reconstruct')),
]


def without_log_history(state: dict[str, Any]) -> dict[str, Any]:
    """Return a ``MessageHub``'s state without its history of scalars."""
    return {**state, 'log_scalars': {}}


class _Inert:
    """Takes the place of an object in a pickle, and does nothing with what it is given."""

    def __init__(self, *args: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass


def inert_log_history() -> AbstractContextManager[Any]:
    """Return a context in which ``weights_only`` passes over a stock checkpoint's history.

    None of the named objects is built or called. Before torch 2.6 there is no way to do this.
    """
    if not _STRICT_TORCH:
        return nullcontext()
    return torch.serialization.safe_globals([(_Inert, name) for name in _HISTORY])


def install() -> None:
    """Apply that to stock runners too, on the versions of torch that need it."""
    if _STRICT_TORCH:
        stock = MessageHub.state_dict
        MessageHub.state_dict = lambda hub: without_log_history(stock(hub))
