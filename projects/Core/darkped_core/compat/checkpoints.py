"""Checkpoints that hold plain data only, so that ``weights_only`` can resume from them.

mmengine stores the history of logged scalars as objects, which torch refuses from 2.6 on. They
only smooth the figures in the log, so they are left out.
"""

from typing import Any

import torch
from mmengine.logging import MessageHub
from mmengine.utils import digit_version


def without_log_history(state: dict[str, Any]) -> dict[str, Any]:
    """Return a ``MessageHub``'s state without its history of scalars."""
    return {**state, 'log_scalars': {}}


def install() -> None:
    """Apply that to stock runners too, on the versions of torch that need it."""
    if digit_version(torch.__version__) >= digit_version('2.6.0'):
        stock = MessageHub.state_dict
        MessageHub.state_dict = lambda hub: without_log_history(stock(hub))
