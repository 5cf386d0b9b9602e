"""The base of darkped's metrics."""

from typing import Any

from mmengine.evaluator import BaseMetric


class GatheredMetric(BaseMetric):
    """A metric without a prefix, whose results travel over the process group."""

    default_prefix = ''

    def __init__(self, **options: Any) -> None:
        # 'gpu' gathers over the process group, on CPUs too; 'cpu' would need a shared disk.
        super().__init__(**{'collect_device': 'gpu', **options})
