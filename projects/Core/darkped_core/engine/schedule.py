"""The one-cycle schedule, with its momentum cycle."""

from typing import Any

from mmengine.optim import OneCycleLR
from mmengine.registry import PARAM_SCHEDULERS


@PARAM_SCHEDULERS.register_module()
class AdamOneCycle(OneCycleLR):
    """``OneCycleLR`` over the whole run, with Adam's β₁ falling while the rate rises.

    Args:
        momentum: β₁ at the ends of the cycle and at its peak.
        cycles: The run is so many cycles of equal length.
    """

    last_step: int

    def __init__(
        self,
        optimizer: Any,
        momentum: tuple[float, float] = (0.95, 0.85),
        cycles: int = 1,
        **options: Any,
    ) -> None:
        self.momentum = tuple(momentum)
        if cycles > 1:
            options['total_steps'] = -(-(options['end'] - options.get('begin', 0)) // cycles)
        self.cycles = cycles
        steps = options.get('total_steps') or options['end'] - options.get('begin', 0)
        if steps * options.get('pct_start', 0.3) == 1:  # the parent would divide by a rise of 0
            options['pct_start'] = 1.001 / steps
        super().__init__(optimizer, **options)

    def _get_value(self) -> list[float]:
        return [float(rate) for rate in super()._get_value()]  # numpy's would need unpickling

    def step(self) -> None:
        if self.cycles > 1 and self.last_step + 1 == self.total_steps:
            self.last_step = -1
        super().step()
        high, low = self.momentum
        rising = self.last_step <= self._schedule_phases[0]['end_step']
        for group in self.optimizer.param_groups:
            if 'betas' in group:
                base = group['initial_lr'] if rising else group['min_lr']
                height = (group['lr'] - base) / (group['max_lr'] - base)
                group['betas'] = (high + (low - high) * height, group['betas'][1])

    def state_dict(self) -> dict[str, Any]:
        # A function in a checkpoint would need general unpickling.
        return {key: value for key, value in super().state_dict().items() if not callable(value)}
