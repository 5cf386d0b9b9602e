"""A stand-in for ``mmcv._ext``, without which mmdet and mmdet3d do not import."""

import importlib.machinery
import importlib.util
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn

from ..errors import DarkpedError
from . import mmcv_operators

_NAME = 'mmcv._ext'


def _operator(name: str) -> Callable[..., Any]:
    if name.startswith('__'):
        raise AttributeError(name)
    if name in mmcv_operators.__all__:
        return getattr(mmcv_operators, name)

    # mmcv looks up all its operators on import, so a missing one may only fail when called.
    def missing(*args: Any, **kwargs: Any) -> NoReturn:
        raise DarkpedError(
            f"This model needs mmcv's compiled operator '{name}', which darkped does not "
            'provide. Install compiled mmcv as docs/install.md describes.'
        )

    return missing


def install() -> None:
    """Register the stand-in, unless compiled mmcv is present."""
    if _NAME in sys.modules or importlib.util.find_spec(_NAME):
        return
    module = ModuleType(_NAME)
    module.__spec__ = importlib.machinery.ModuleSpec(_NAME, None)
    module.__dict__['__getattr__'] = _operator
    sys.modules[_NAME] = module
