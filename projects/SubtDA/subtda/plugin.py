"""Registers the LiDAR half: ``custom_imports = dict(imports=['subtda.plugin'])``."""

import darkped_core.engine

from .datasets import edgar
from .evaluation import metric
from .models import anchor_head, iou_head, pillars, second, voting
from .self_training import consensus, diagnostic, loop, pool, watchdog
from .transforms import instances, objects, rerender
