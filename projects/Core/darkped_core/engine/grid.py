"""Many configs over several seeds, with each distinct stage trained once."""

import hashlib
import json
import time
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from mmengine.config import Config

from ..console import say
from ..files import data_path
from ..model_file import read_tensors
from .config import config_mistakes, unfold
from .data_check import check_data
from .stages import Metrics, evaluate, train_stages

_TRAINING = (
    *('model', 'inference', 'train_dataloader', 'train_cfg', 'optim_wrapper', 'param_scheduler'),
    *('custom_hooks', 'randomness', 'load_from'),
)
_TESTING = ('test_dataloader', 'test_evaluator', 'test_cfg')


def fingerprint(stage: Config, keys: Sequence[str], *more: Any) -> str:
    """Name what these entries of a stage would give, with the data where it is now."""
    plain = stage.to_dict()
    content = [{key: plain.get(key) for key in keys}, data_path('data').resolve(), *more]
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()[
        :12
    ]


def stage_folders(stages: Mapping[str, Config], store: Path) -> dict[str, Path]:
    """Give each stage a folder named for its settings and for those of all that it starts from."""
    names: dict[str, str] = {}
    for name, stage in stages.items():
        parts = stage.get('load_parts')
        start = (
            list(names.values())[-1:]
            if parts is None
            else {k: names.get(v, v) for k, v in parts.items()}
        )
        names[name] = fingerprint(stage, _TRAINING, start or None)
    return {name: store / own for name, own in names.items()}


@dataclass
class Run:
    """One config at one seed.

    Attributes:
        row: Its name in the table.
        stages: As ``unfold`` returns them.
        tests: The last stage again, with each test set's options.
        weights: Its model, once trained.
        metrics: By test set.
    """

    row: str
    seed: int
    stages: dict[str, Config]
    tests: dict[str, Config]
    weights: str = ''
    metrics: dict[str, Metrics] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        row: str,
        config: Config,
        seed: int,
        options: Mapping[str, Any],
        tests: Mapping[str, Mapping[str, Any]],
    ) -> 'Run':
        """Apply dotted overrides; those of stages or domains that this config lacks do nothing."""
        options = {**options, 'randomness.seed': seed}
        last = {
            name: list(unfold(config, {**options, **own}, strict=False).values())[-1]
            for name, own in tests.items()
        }
        return cls(row, seed, unfold(config, options, strict=False), last)

    def finish(self, store: Path) -> None:
        """Train and evaluate what is missing. Raises ``Timeout`` if another process is at it."""
        folders = stage_folders(self.stages, store)
        *_, (last, self.weights) = train_stages(self.stages, folders, _claim)
        for name, stage in self.tests.items():
            folder = folders[last] / 'tests' / fingerprint(stage, _TESTING)
            with _claim(folder):
                self.metrics[name] = evaluate(stage, self.weights, folder, reuse=True)

    def count_parameters(self, part: str) -> None:
        """Add to the metrics the millions of weights in a submodule, without its statistics."""
        weights = read_tensors(self.weights)['state_dict'].items()
        own = (v for k, v in weights if k.startswith(f'{part}.') and k.endswith(('weight', 'bias')))
        millions = sum(value.numel() for value in own) / 1e6
        for metrics in self.metrics.values():
            metrics['parameters'] = millions


def _claim(folder: Path) -> FileLock:
    folder.mkdir(parents=True, exist_ok=True)
    return FileLock(folder / '.lock', timeout=0.5)


@config_mistakes()
def finish_all(runs: Sequence[Run], store: Path) -> None:
    """Finish every run. Several processes on one store share the work."""
    check_data([stage for run in runs for stage in (*run.stages.values(), *run.tests.values())])
    waiting = deque(runs)
    while waiting:
        run = waiting.popleft()
        try:
            run.finish(store)
            say(f'{len(runs) - len(waiting)}/{len(runs)}  {run.row}, seed {run.seed}')
        except Timeout:
            waiting.append(run)
            time.sleep(1)
