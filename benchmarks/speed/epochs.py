"""A real epoch, with loading, augmentation, relabelling and saving, against its steps alone.

After a first epoch, two are timed, and after each the same steps on batches that wait in memory.
The quicker of each pair counts, since a shared machine only ever adds time.
"""

import tempfile
import time
from collections.abc import Iterator
from typing import Any

from .inputs import Inputs
from .timing import apart

HEADER = '', 'Samples', 'Epoch, s', 'Steps alone, s', 'Excess, %'
# An untrained detector finds nobody, so its best boxes stand in for people.
_EAGER = {
    'model.test_cfg.score_thr': 0.0,
    'model.test_cfg.nms_pre': 100,
    'train_cfg.labeller': dict(positive=0.0, negative=0.0, budget=(2, 2)),
}
# Each name's config and stage, and the samples of an epoch on a CPU and on a GPU.
_RUNS = {
    'PointPillars, pre-training': ('subt/pointpillars_itsus.py', 'pretrain', 160, 3712),
    'PointPillars, self-training': ('subt/pointpillars_itsus.py', 'self_train', 160, 700),
    'Small PointPillars, pre-training': ('subt/pointpillars_itsus_small.py', 'pretrain', 200, 200),
    'Small PointPillars, self-training': (
        'subt/pointpillars_itsus_small.py',
        'self_train',
        200,
        200,
    ),
    'Small SECOND-IoU, self-training': ('subt/second_itsus_small.py', 'self_train', 200, 200),
    'adapt': ('subt/adapt.py', 'adapt', 1200, 2400),
    'Small SPMF, the detector': ('spmf/spmf_small.py', 'detect', 800, 3200),
    'Small SPMF, jointly': ('spmf/spmf_small.py', 'joint', 400, 3200),
    'Night recipe': ('spmf/spmf_night.py', 'detect', 240, 1600),
}
_PAPER_EPOCHS = {'PointPillars, pre-training': 80, 'PointPillars, self-training': 30}


def time_epoch(config: str, name: str, options: dict[str, Any]) -> tuple[float, float]:
    """Return the seconds of a stage's epoch, and of its steps alone."""
    import torch
    from mmengine.hooks import Hook

    from darkped_core.engine.config import read_config, unfold
    from darkped_core.engine.runner import DarkpedRunner
    from darkped_core.hardware import keep_freed_memory

    def now() -> float:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        return time.perf_counter()

    class Clock(Hook):
        def after_train_epoch(self, runner: Any) -> None:
            if runner.epoch:
                epochs.append(now() - self.start)
                steps.append(time_steps(runner))
            self.start = now()

    def time_steps(runner: Any) -> float:
        loop, batches = runner.train_loop, list(runner.train_dataloader)
        if self_training := hasattr(loop, 'step'):
            loop._source_batches = iter(list(loop.source or ()))
        step = loop.step if self_training else lambda b: model.train_step(b, runner.optim_wrapper)
        model, start = runner.model.train(), now()
        for batch in batches:
            step(batch)
            if fusion := getattr(model, 'fusion', None):
                fusion.advance()
        return now() - start

    keep_freed_memory()
    stage, epochs, steps = unfold(read_config(config), options)[name], [], []
    stage.pop('load_parts', None)
    with tempfile.TemporaryDirectory() as stage.work_dir:
        runner = DarkpedRunner.from_cfg(stage)
        runner.register_hook(Clock(), 'LOWEST')
        runner.train()
    return min(epochs), min(steps)


def rows(inputs: Inputs, only: str = '') -> Iterator[list[str | float]]:
    """Yield a row for each run whose name starts with ``only``, and the paper's schedule."""
    import torch

    from subtda.detector import BUILTIN

    schedule = []
    for name, (config, stage, *sizes) in _RUNS.items():
        if not name.startswith(only):
            continue
        size = sizes[torch.cuda.is_available()]
        options = {'train_cfg.max_epochs': 3, 'train_dataloader.sampler.epoch_size': size}
        if config.startswith('spmf'):
            options['domains.train.ann_file'] = inputs.scenes()
        elif stage == 'adapt':
            options['domains.target.data_root'] = inputs.repeated('64 beams', size // 10)
            options['load_from'] = BUILTIN
        else:
            # The small configs' epochs have a fixed size, and their mine has 150 scans.
            options['domains.source.data_root'] = inputs.data_set('road')
            options['domains.target.data_root'] = inputs.repeated(
                '64 beams', 150 if 'small' in config else size
            )
            options |= _EAGER if stage == 'self_train' else {}
        epoch, steps = apart(time_epoch, config, stage, options)
        yield [name, f'{size:,}', epoch, steps, 100 * (epoch / steps - 1)]
        if name in _PAPER_EPOCHS:
            schedule.append(_PAPER_EPOCHS[name] * sizes[1] * epoch / size)
    if len(schedule) == len(_PAPER_EPOCHS):
        yield ["The paper's PointPillars schedule, projected", '', sum(schedule), '', '']
