"""mmengine's ``Runner``, made to work on CPUs and to be strict about checkpoints."""

import itertools
import logging
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.dist import init_dist, is_distributed
from mmengine.logging import MMLogger
from mmengine.model import MMDistributedDataParallel, is_model_wrapper
from mmengine.runner import Runner
from mmengine.utils import apply_to
from torch import nn
from torch.utils.data import DataLoader

from ..compat.checkpoints import without_log_history
from ..files import atomic
from ..model_file import load_weights, read_tensors
from .loader import WorkerLoader

_RUNNERS = itertools.count()


def bare_model(runner: Runner) -> Any:
    """Return the runner's model without its DDP wrapper."""
    return runner.model.module if is_model_wrapper(runner.model) else runner.model


def join_ranks(launcher: str, **options: Any) -> None:
    """Join the other processes that ``torchrun`` started; mmengine can do so only on GPUs."""
    if launcher == 'none' or is_distributed():
        return
    if torch.cuda.is_available():
        init_dist(launcher, **options)
    else:
        torch.distributed.init_process_group('gloo')


class DarkpedRunner(Runner):
    """The stock runner with a short console, DDP on CPUs, and safe checkpoints."""

    def __init__(self, *args: Any, experiment_name: str | None = None, **kwargs: Any) -> None:
        # mmengine keys its logger, message hub and visualiser by this name and the second, so a
        # stage that follows another quickly would write into that one's log.
        name = f'{experiment_name or "darkped"}_{next(_RUNNERS)}'
        super().__init__(*args, experiment_name=name, **kwargs)

    def setup_env(self, env_cfg: dict[str, Any]) -> None:
        join_ranks(self.launcher, **env_cfg.get('dist_cfg', {}))
        super().setup_env(env_cfg)

    def train(self) -> nn.Module:
        model = super().train()
        # Or every stage of a long table would leave its workers, each with a copy of the heap.
        for part in vars(self.train_loop).values():
            if isinstance(part, WorkerLoader):
                part.stop()
        return model

    @staticmethod
    def build_dataloader(dataloader: Any, *args: Any, **kwargs: Any) -> DataLoader:
        """Give a ``WorkerLoader``, unless the config asks for what only a plain one does."""
        if not isinstance(dataloader, dict):
            return dataloader
        workers, on_cpu = dataloader.get('num_workers', 0), not torch.cuda.is_available()
        workers = min(workers, torch.get_num_threads()) if on_cpu else workers
        keep = bool(workers and dataloader.get('persistent_workers', True))
        settings = {**dataloader, 'num_workers': workers, 'persistent_workers': keep}
        plain = Runner.build_dataloader(settings, *args, **kwargs)
        return WorkerLoader(plain, take_turns=on_cpu) if keep and not plain.pin_memory else plain

    def build_logger(self, *args: Any, **kwargs: Any) -> MMLogger:
        logger = super().build_logger(*args, **kwargs)
        if not self.cfg.get('verbose'):
            logger.handlers[0].setLevel(logging.ERROR)
        return logger

    def wrap_model(self, model_wrapper_cfg: dict[str, Any] | None, model: nn.Module) -> nn.Module:
        if not self.distributed or torch.cuda.is_available():
            return super().wrap_model(model_wrapper_cfg, model)
        unused = self.cfg.get('find_unused_parameters', False)
        return MMDistributedDataParallel(
            module=model, broadcast_buffers=False, find_unused_parameters=unused
        )

    def call_hook(self, fn_name: str, **kwargs: Any) -> None:
        if fn_name == 'before_save_checkpoint':
            checkpoint = kwargs['checkpoint']
            checkpoint['message_hub'] = without_log_history(checkpoint['message_hub'])
            checkpoint.update(
                apply_to(checkpoint, lambda x: isinstance(x, np.generic), lambda x: x.item())
            )
        super().call_hook(fn_name, **kwargs)

    def save_checkpoint(self, out_dir: str, filename: str, *args: Any, **kwargs: Any) -> None:
        if self.rank == 0:
            with atomic(Path(out_dir, filename)) as partial:
                super().save_checkpoint(out_dir, partial.name, *args, **kwargs)

    def load_or_resume(self) -> None:
        """Also load ``load_parts``: each submodule's name, and the file with its weights."""
        if not self._has_loaded and not self._resume:
            for part, file in self.cfg.get('load_parts', {}).items():
                content, prefix = read_tensors(file), f'{part}.'
                weights = content.get('state_dict', content)
                own = {
                    k.removeprefix(prefix): v for k, v in weights.items() if k.startswith(prefix)
                }
                # A file without the prefix holds the part alone, as MMDetection saves a detector.
                load_weights(bare_model(self).get_submodule(part), own or weights, file)
                self.logger.info(f'Loaded the {part} from {file}')
        super().load_or_resume()

    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        checkpoint = read_tensors(filename)
        self.call_hook('after_load_checkpoint', checkpoint=checkpoint)
        load_weights(bare_model(self), checkpoint.get('state_dict', checkpoint), filename)
        self._has_loaded = True
        self.logger.info(f'Loaded {filename}')
        return checkpoint
