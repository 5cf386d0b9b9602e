"""The self-training loop: steps 2 to 14 of Algorithm 1."""

from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

import numpy as np
from mmengine.hooks import Hook
from mmengine.registry import LOOPS, TASK_UTILS
from mmengine.runner import EpochBasedTrainLoop, Runner
from torch import Tensor, nn

from darkped_core.engine.runner import bare_model
from darkped_core.engine.sampler import SeededSampler
from darkped_core.errors import DarkpedError

from ..annotations import State
from .labeller import in_batches, load_batches
from .memory_bank import MemoryBank
from .normalisation import SourceStatistics, refresh_statistics


@LOOPS.register_module()
class SelfTrainingLoop(EpochBasedTrainLoop):
    """Relabel the target before each epoch, then train on it, with a source batch at each step.

    Args:
        runner: The runner.
        dataloader: Of the target: an ``EdgarDataset`` with ``labelled=False``, and a
            ``SeededSampler``, which takes the labels to the workers.
        labeller: The config of what makes the pseudo labels.
        source: The config of a labelled data set, for source-assisted steps (Equation 6). It
            is loaded as the target is, in batches of the same size.
        per_domain_norm: Keep source batches out of the target's batch-norm statistics.
        refresh_scans: After each epoch, recompute the batch-norm statistics
            on this many target scans; 0 for never.
        options: ``max_epochs`` and the rest of ``EpochBasedTrainLoop``'s.
    """

    def __init__(
        self,
        runner: Runner,
        dataloader: dict[str, Any],
        labeller: dict[str, Any],
        source: dict[str, Any] | None = None,
        per_domain_norm: bool = True,
        refresh_scans: int = 32,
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
        self.bank = MemoryBank()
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

    def run(self) -> nn.Module:
        # Only now does the model have its pre-trained or resumed weights.
        self.start()
        if self._saved and self._epoch:
            self.load_state_dict(self._saved)
        return super().run()

    def start(self) -> None:
        """Set up the state that derives from the first weights."""
        if self.source is not None and self.per_domain_norm:
            self.source_statistics = SourceStatistics(self.model.train())

    def run_epoch(self) -> None:
        self.relabel(self.model)
        if self.source is not None:
            self.source.sampler.set_epoch(self._epoch)
            self._source_batches = iter(self.source)
        super().run_epoch()

    def finish_epoch(self) -> None:
        """Settle the model before the epoch's checkpoint is written."""
        if self._epoch + 1 == self.max_epochs:
            self.refresh(self.model)

    def refresh(self, model: Any) -> None:
        """Recompute a model's statistics. Every rank uses the same scans, and so agrees."""
        count = min(self.refresh_scans, len(self.target))
        indices = np.random.default_rng(0).permutation(len(self.target))[:count].tolist()
        batches = in_batches(indices, self.dataloader.batch_size)
        refresh_statistics(model, load_batches(model, self.target, batches))

    def relabel(self, model: Any) -> None:
        """Predict on the original scans, divide the boxes, and store them in the memory bank."""
        if self._epoch:  # the pre-trained model labels as it is
            self.refresh(model)
        found = self.labeller.predict(model.eval(), self.target)
        self.bank.update(self.labeller.label(found, self.target))
        self.sampler.labels = self.bank.labels

        fates = {'kept': State.LABEL, 'replaced': State.UNCERTAIN, 'ignored': State.IGNORED}
        counts = {fate: self.bank.count(state) for fate, state in fates.items()}
        counts['dropped'] = sum(map(len, found)) - sum(counts.values())
        summary = ', '.join(f'{count} {fate}' for fate, count in counts.items())
        self.runner.logger.info(f'Epoch {self._epoch + 1} pseudo labels of {len(found)} scans: {summary}')
        scalars = {f'pseudo_labels/{fate}': count for fate, count in counts.items()}
        self.runner.visualizer.add_scalars(scalars, step=self._epoch + 1)

    def run_iter(self, idx: int, data_batch: dict[str, Any]) -> None:
        self.runner.call_hook('before_train_iter', batch_idx=idx, data_batch=data_batch)
        outputs = self.step(data_batch)
        self.runner.call_hook('after_train_iter', batch_idx=idx, data_batch=data_batch, outputs=outputs)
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
        return outputs

    def _losses(self, batch: dict[str, Any]) -> dict[str, Tensor]:
        return self.runner.model(**self.model.data_preprocessor(batch, True), mode='loss')

    def state_dict(self) -> dict[str, Any]:
        """Return what a checkpoint needs beyond the model and the optimiser."""
        statistics = self.source_statistics.values if self.source_statistics else {}
        return {
            'memory_bank': self.bank.state_dict(),
            'source_statistics': {name: value.cpu() for name, value in statistics.items()},
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore what ``state_dict`` returned."""
        self.bank.load_state_dict(state['memory_bank'])
        if self.source_statistics:
            self.source_statistics.values = state['source_statistics']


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
