"""Training through mmengine: configs, stages, the runner, and the parts that it registers."""

from .. import compat  # noqa: F401
from . import hooks, muon, sampler, schedule  # noqa: F401
