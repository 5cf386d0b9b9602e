"""The self-training loop: steps 2 to 14 of Algorithm 1."""

from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.hooks import Hook
from mmengine.registry import LOOPS, MODELS, TASK_UTILS
from mmengine.runner import EpochBasedTrainLoop, Runner
from torch import Tensor, nn

from darkped_core.console import say
from darkped_core.engine.runner import bare_model
from darkped_core.engine.sampler import SeededSampler
from darkped_core.errors import DarkpedError

from ..annotations import State
from .labeller import in_batches, load_batches
from .memory_bank import MemoryBank, save_epoch
from .normalisation import SourceStatistics, refresh_statistics


@LOOPS.register_module()
class SelfTrainingLoop(EpochBasedTrainLoop):
    """Relabel the target before each epoch, then train on it, with a source batch at each step.

    Args:
        runner: The runner.
        dataloader: Of the target: an ``EdgarDataset`` with ``labelled=False``, and a
            ``SeededSampler``, which takes the labels to the workers.
        labeller: The config of what makes the pseudo labels.
        memory: The config of the memory bank; by default it is rewritten at each relabelling.
        relabel_every: Epochs between relabellings.
        pool: The config of a ``ReliablePool``, whose draws go to ``InjectInstances``.
        source: The config of a labelled data set, for source-assisted steps (Equation 6). It
            is loaded as the target is, in batches of the same size.
        per_domain_norm: Keep source batches out of the target's batch-norm statistics.
        refresh_scans: After each epoch, recompute the batch-norm statistics
            on this many target scans; 0 for never.
        teacher: The config of an averaged model, such as ``ExponentialMovingAverage``. It then
            makes the labels, and is the result.
        watchdog: The config of a ``Watchdog``, which undoes an epoch that made things worse.
        options: ``max_epochs`` and the rest of ``EpochBasedTrainLoop``'s.
    """

    def __init__(
        self,
        runner: Runner,
        dataloader: dict[str, Any],
        labeller: dict[str, Any],
        memory: dict[str, Any] | None = None,
        relabel_every: int = 1,
        pool: dict[str, Any] | None = None,
        source: dict[str, Any] | None = None,
        per_domain_norm: bool = True,
        refresh_scans: int = 32,
        teacher: dict[str, Any] | None = None,
        watchdog: dict[str, Any] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(runner, dataloader, **options)
        self.target, self.sampler = self.dataloader.dataset, self.dataloader.sampler
        if getattr(self.target, 'labelled', True) or not isinstance(self.sampler, SeededSampler):
            raise DarkpedError(
                'Self-training needs train_dataloader to have an EdgarDataset with '
                'labelled=False, and a SeededSampler.'
            )
        self.labeller = TASK_UTILS.build(labeller)
        self.per_domain_norm, self.refresh_scans = per_domain_norm, refresh_scans
        self.bank, self.first_bank = (
            TASK_UTILS.build(memory or {'type': 'MemoryBank'}),
            MemoryBank(),
        )
        self.relabel_every = relabel_every
        self.pool: Any = pool and TASK_UTILS.build(pool)
        self.sampler.extra = self.pool.draw if self.pool else None
        self.teacher: Any = teacher and MODELS.build(teacher, default_args={'model': self.model})
        self.watchdog: Any = watchdog and TASK_UTILS.build(watchdog)
        self.source = None if source is None else self._source_loader(dataloader, source)
        self.source_statistics: SourceStatistics | None = None
        self._source_batches: Iterator[dict[str, Any]] = iter(())
        self._saved: dict[str, Any] = {}
        runner.register_hook(_CheckpointState(self))

    def _source_loader(self, like: dict[str, Any], dataset: dict[str, Any]) -> Any:
        sampler = {**like['sampler'], 'epoch_size': self.sampler.total_size, 'stream': 1}
        config = {**like, 'dataset': dataset, 'sampler': sampler}
        return self.runner.build_dataloader(config, seed=self.runner.seed)

    @property
    def model(self) -> Any:
        """The detector being trained, without its DDP wrapper."""
        return bare_model(self.runner)

    @property
    def result(self) -> Any:
        """The model that labels, and that the run ends with: the teacher, if there is one."""
        return self.teacher.module if self.teacher else self.model

    def run(self) -> nn.Module:
        # Only now does the model have its pre-trained or resumed weights.
        self._set_weights(self.model.state_dict())
        if self.source is not None and self.per_domain_norm:
            self.source_statistics = SourceStatistics(self.model.train())
        if self._saved and self._epoch:
            self.load_state_dict(self._saved)
        return super().run()

    def run_epoch(self) -> None:
        if not self._epoch % self.relabel_every:
            self.relabel()
        self.sampler.labels = self.bank.labels
        if self.runner.rank == 0:
            save_epoch(Path(self.runner.work_dir), self._epoch + 1, self.bank)
        if self.watchdog and not self._epoch:
            self.watchdog.prepare(self.target, self.first_bank.labels)
            self.watch()
        if self.source is not None:
            self.source.sampler.set_epoch(self._epoch)
            self._source_batches = iter(self.source)
        super().run_epoch()
        self._source_batches = iter(())  # it would keep the source's workers alive

    def finish_epoch(self) -> None:
        """Settle the models, before the epoch's checkpoint is written."""
        self.refresh_statistics()
        if self.watchdog:
            self.watch()
        if self._epoch + 1 == self.max_epochs:
            self._set_weights(self.result.state_dict())

    def _set_weights(self, weights: dict[str, Tensor]) -> None:
        for model in (self.model, self.result):
            model.load_state_dict(weights)

    def refresh_statistics(self) -> None:
        """Recompute the statistics on the target. Every rank uses the same scans, and so agrees."""
        indices = np.random.default_rng(0).permutation(len(self.target))[: self.refresh_scans]
        batches = in_batches(indices.tolist(), self.dataloader.batch_size)
        refresh_statistics(self.result, load_batches(self.result, self.target, batches))

    def watch(self) -> None:
        """Go back to the best weights so far if the present ones are clearly worse."""
        accepted, history = self.watchdog.accepts(self.result.eval()), self.watchdog.history
        self.runner.logger.info(f'Probe AP after {len(history) - 1} epochs: {history[-1]:.2f}')
        self.runner.visualizer.add_scalar('probe_ap', history[-1], step=len(history) - 1)
        if not accepted:
            say(
                f'Epoch {self._epoch + 1} is undone: '
                f'probe AP fell from {max(history):.1f} to {history[-1]:.1f}.'
            )
            self._set_weights(self.watchdog.best)

    def relabel(self) -> None:
        """Predict on the original scans, divide the boxes, and store them in the memory bank."""
        found = self.labeller.predict(self.result.eval(), self.target)
        labels = self.labeller.label(found, self.target, self.first_bank.labels)
        self.bank.update(labels)
        if not self._epoch:
            self.first_bank.update(self.bank.labels)
        if self.pool:
            number = self._epoch // self.relabel_every
            self.pool.refill(self.result, self.target, self.bank.labels, number, self.runner.seed)

        fates = {'kept': State.LABEL, 'replaced': State.UNCERTAIN, 'ignored': State.IGNORED}
        counts = {fate: self.bank.count(state) for fate, state in fates.items()}
        counts['dropped'] = sum(map(len, found)) - sum(map(len, labels))
        summary = ', '.join(f'{count} {fate}' for fate, count in counts.items())
        self.runner.logger.info(
            f'Epoch {self._epoch + 1} pseudo labels of {len(found)} scans: {summary}'
        )
        scalars = {f'pseudo_labels/{fate}': count for fate, count in counts.items()}
        self.runner.visualizer.add_scalars(scalars, step=self._epoch + 1)

    def run_iter(self, idx: int, data_batch: dict[str, Any]) -> None:
        self.runner.call_hook('before_train_iter', batch_idx=idx, data_batch=data_batch)
        outputs = self.step(data_batch)
        self.runner.call_hook(
            'after_train_iter', batch_idx=idx, data_batch=data_batch, outputs=outputs
        )
        self._iter += 1

    def step(self, target_batch: dict[str, Any]) -> dict[str, Tensor]:
        """Update the weights once by Equation 6. Batches never mix the domains."""
        optimiser, losses = self.runner.optim_wrapper, {}
        with optimiser.optim_context(self.runner.model):
            if self.source is not None:
                with self.source_statistics.in_use() if self.source_statistics else nullcontext():
                    source = self._losses(next(self._source_batches))
                losses = {f'source_{name}': loss for name, loss in source.items()}
            losses |= self._losses(target_batch)
        total, outputs = self.model.parse_losses(losses)
        optimiser.update_params(total)
        if self.teacher:
            self.teacher.update_parameters(self.model)
        return outputs

    def _losses(self, batch: dict[str, Any]) -> dict[str, Tensor]:
        return self.runner.model(**self.model.data_preprocessor(batch, True), mode='loss')

    def state_dict(self) -> dict[str, Any]:
        """Return what a checkpoint needs beyond the model and the optimiser."""
        state: dict[str, Any] = {
            'memory_bank': self.bank.state_dict(),
            'first_labels': self.first_bank.state_dict(),
        }
        if self.pool:
            state['pool'] = self.pool.members.state_dict()
        if self.source_statistics:
            state['source_statistics'] = self.source_statistics.values
        if self.teacher:
            state['teacher'] = self.teacher.state_dict()
        if self.watchdog:
            state['watchdog'] = {'history': self.watchdog.history, 'best': self.watchdog.best}
        return state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore what ``state_dict`` returned."""
        self.bank.load_state_dict(state['memory_bank'])
        self.first_bank.load_state_dict(state['first_labels'])
        if self.pool:
            self.pool.members.load_state_dict(state['pool'])
            self.pool.cut_out(self.target, (self._epoch - 1) // self.relabel_every)
        if self.source_statistics:
            self.source_statistics.values = state['source_statistics']
        if self.teacher:
            self.teacher.load_state_dict(state['teacher'])
        if self.watchdog:
            self.watchdog.history = state['watchdog']['history']
            self.watchdog.best = state['watchdog']['best']
            self.watchdog.prepare(self.target, self.first_bank.labels)


class _CheckpointState(Hook):
    """Ties the loop's state to checkpoints, which mmengine opens to hooks alone."""

    priority = 'HIGH'

    def __init__(self, loop: SelfTrainingLoop) -> None:
        self.loop = loop

    def after_train_epoch(self, runner: Runner) -> None:
        self.loop.finish_epoch()

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint['self_training'] = self.loop.state_dict()

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        self.loop._saved = checkpoint.get('self_training', {})
