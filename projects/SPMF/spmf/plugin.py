"""Registers the camera half: ``custom_imports = dict(imports=['spmf.plugin'])``."""

import darkped_core.engine  # noqa: F401

from . import datasets  # noqa: F401
from .evaluation import metric  # noqa: F401
from .models import alfnet, centernet, centre_head, classic_retinex, corner_net, csp, fusion, hourglass, hub, relit  # noqa: F401
from .transforms import colour, crop, night, pack  # noqa: F401

SCOPE = 'mmdet'
