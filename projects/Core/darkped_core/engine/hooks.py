"""Hooks that every run has."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner
from mmengine.visualization import LocalVisBackend
from tqdm import tqdm

from ..console import progress
from ..errors import DarkpedError


@HOOKS.register_module()
class ProgressHook(Hook):
    """Show one progress bar for each stage; the log file has the details."""

    priority = 'LOW'
    bar: tqdm

    def before_train(self, runner: Runner) -> None:
        title = runner.cfg.get('stage', 'train')
        self.bar = progress(None, title, total=runner.max_iters, initial=runner.iter, unit='step')

    def after_train_iter(self, runner: Runner, *args: Any, **kwargs: Any) -> None:
        loss = runner.message_hub.get_scalar('train/loss').mean(20)
        self.bar.set_postfix_str(f'loss {loss:.3f}', refresh=False)
        self.bar.update()

    def before_test(self, runner: Runner) -> None:
        self.bar = progress(None, 'evaluate', total=len(runner.test_dataloader), unit='batch')

    def after_test_iter(self, runner: Runner, *args: Any, **kwargs: Any) -> None:
        self.bar.update()

    def after_run(self, runner: Runner) -> None:
        self.bar.close()


@HOOKS.register_module()
class StepSeedHook(Hook):
    """Seed torch from (seed, rank, step), so that dropout and sampling repeat after a resume."""

    def before_train_iter(self, runner: Runner, *args: Any, **kwargs: Any) -> None:
        entropy = np.random.SeedSequence([runner.seed, runner.rank, runner.iter])
        torch.manual_seed(int(entropy.generate_state(1)[0]))


@HOOKS.register_module()
class FiniteLossHook(Hook):
    """Stop at the first loss that is not finite, before broken weights are saved."""

    priority = 'NORMAL'

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        if not math.isfinite(runner.message_hub.get_scalar('train/loss').current()):
            names = ', '.join(str(sample.get('name', '?')) for sample in data_batch['data_samples'])
            raise DarkpedError(
                f'The loss is not finite at step {runner.iter + 1}, on the batch of {names}. Check '
                f'those labels, or lower the learning rate. {runner.work_dir} keeps the last good '
                'checkpoint.'
            )

    def after_train_epoch(self, runner: Runner) -> None:
        # A finite loss can still have had an infinite gradient, in the epoch's last step.
        if not all(weight.isfinite().all() for weight in runner.model.parameters()):
            raise DarkpedError(
                f'The weights are not finite after epoch {runner.epoch + 1}. Lower the learning '
                f'rate. {runner.work_dir} keeps the last good checkpoint.'
            )


@HOOKS.register_module()
class PictureHook(Hook):
    """Give TensorBoard, or any back end but the local one, a sample from each epoch."""

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        dataset, backends = runner.train_dataloader.dataset, runner.visualizer._vis_backends
        wanted = [
            backend for backend in backends.values() if not isinstance(backend, LocalVisBackend)
        ]
        if (
            wanted
            and hasattr(dataset, 'picture')
            and self.end_of_epoch(runner.train_dataloader, batch_idx)
        ):
            from PIL import Image

            path = Path(runner.log_dir, f'sample_{runner.epoch + 1}.png')
            dataset.picture(data_batch['inputs'], data_batch['data_samples'][0], path)
            for backend in wanted:
                backend.add_image(
                    'sample', np.array(Image.open(path).convert('RGB')), runner.epoch + 1
                )
