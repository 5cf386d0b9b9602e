"""Registers the camera half: ``custom_imports = dict(imports=['spmf.plugin'])``."""

import darkped_core.engine

from . import datasets
from .evaluation import metric
from .models import (
    alfnet,
    centernet,
    centre_head,
    classic_retinex,
    corner_net,
    csp,
    fusion,
    hourglass,
    hub,
    int8_resnet,
    relit,
)
from .transforms import colour, crop, night, pack

SCOPE = 'mmdet'
