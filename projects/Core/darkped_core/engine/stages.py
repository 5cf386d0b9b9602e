"""The stage runner: trains and evaluates the stages of a config in turn, and resumes them."""

import copy
import json
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.dist import barrier, is_main_process

from ..console import say
from ..errors import DarkpedError
from ..files import PathLike, atomic, write_text
from ..model_file import MODEL_FILE, ModelFile, model_path
from .config import config_mistakes
from .data_check import check_data
from .runner import DarkpedRunner, bare_model, join_ranks

METRICS_FILE = 'metrics.json'
Metrics = dict[str, Any]
Guard = Callable[[Path], AbstractContextManager[Any]]
_TRAINING = ('train_dataloader', 'train_cfg', 'optim_wrapper', 'param_scheduler')


def train_stages(
    stages: Mapping[str, Config], folders: Mapping[str, Path], guard: Guard = nullcontext
) -> Iterator[tuple[str, str]]:
    """Train each stage that has no model yet, from the weights of the one before.

    These entries of a stage change that course:

    ``pretraining``
        The stage is not trained if the config has a ``load_from``, which stands for its result.
    ``load_parts``
        The stage starts afresh, but for the submodules named here. Each takes its weights from an
        earlier stage, by name, or from a file.
    ``train_cfg=None``
        The stage only puts its model together.

    Args:
        stages: As ``unfold`` returns them.
        folders: Where each works. One that holds a checkpoint is resumed.
        guard: Gives a context for a folder, within which it is trained.

    Yields:
        Each stage's name and the file of its weights.
    """
    given = next(iter(stages.values())).get('load_from')
    weights = given and str(model_path(given))
    results: dict[str, str] = {}
    for name, stage in stages.items():
        stage, folder = copy.deepcopy(stage), folders[name]
        stage.work_dir, parts = str(folder), stage.pop('load_parts', None)
        if given and stage.get('pretraining'):
            say(f'{name}: not trained, since {weights} is given')
            stage.train_cfg = None
        elif parts is not None and (results or not given):
            stage.load_parts = {k: results.get(v, str(model_path(v))) for k, v in parts.items()}
            weights = None
        with guard(folder):
            if not (folder / MODEL_FILE).exists():
                _train(stage, weights)
        weights = str(folder / MODEL_FILE)
        results[name] = weights
        yield name, weights


@config_mistakes()
def run_stages(
    stages: Mapping[str, Config], work_dir: PathLike, resume: bool = False
) -> dict[str, Metrics]:
    """Run ``train_stages``, and evaluate each stage.

    A stage works in ``work_dir/NAME``, and the last one's model is also ``work_dir/model.pth``.

    Args:
        stages: As ``unfold`` returns them.
        work_dir: It must hold no earlier results, unless ``resume`` is set.
        resume: Skip finished stages, and continue the first unfinished one.

    Returns:
        Each stage's metrics; they are empty for a stage without test data.
    """
    work_dir = Path(work_dir)
    if not resume:
        refuse_earlier_run(work_dir)
    first = next(iter(stages.values()))
    join_ranks(first.get('launcher', 'none'), **first.get('env_cfg', {}).get('dist_cfg', {}))
    check_data(list(stages.values()))
    barrier()  # no rank may write results before all have looked for earlier ones

    metrics = {}
    for name, weights in train_stages(stages, {name: work_dir / name for name in stages}):
        metrics[name] = evaluate(stages[name], weights, work_dir / name, resume)
    if is_main_process():
        with atomic(work_dir / MODEL_FILE) as partial:
            shutil.copyfile(weights, partial)
    return metrics


def refuse_earlier_run(work_dir: Path) -> None:
    """Stop if a folder holds weights that a new run would overwrite."""
    if any(work_dir.glob('*.pth')) or any(work_dir.glob('*/*.pth')):
        raise DarkpedError(
            f'{work_dir} holds the results of an earlier run. Continue it with --resume, or '
            'choose another folder.'
        )


def _train(stage: Config, weights: str | None) -> None:
    # By their names, and not by mmengine's pointer file, which a kill can leave empty.
    saved = [*Path(stage.work_dir).glob('epoch_*.pth'), *Path(stage.work_dir).glob('iter_*.pth')]
    latest = max(saved, key=lambda path: int(path.stem.partition('_')[2]), default=None)
    stage.load_from, stage.resume = str(latest) if latest else weights, bool(latest)
    plain = stage.to_dict()
    if stage.get('train_cfg') is None:
        stage.update(dict.fromkeys(_TRAINING))
    runner = DarkpedRunner.from_cfg(stage)
    if stage.get('train_cfg') is None:
        if not weights:
            bare_model(runner).init_weights()
        runner.load_or_resume()
    else:
        runner.train()
    if is_main_process():
        averaged = [hook.ema_model.module for hook in runner.hooks if hasattr(hook, 'ema_model')]
        result = (averaged or [bare_model(runner)])[0]
        model = ModelFile(plain['model'], plain.get('inference', {}), result.state_dict())
        model.save(Path(stage.work_dir, MODEL_FILE))
    barrier()


@config_mistakes()
def evaluate(stage: Config, weights: PathLike, folder: Path, reuse: bool = False) -> Metrics:
    """Score a checkpoint or model file on the stage's test data, and save that in ``folder``.

    With ``reuse``, metrics that are saved there already are returned instead.
    """
    if stage.get('test_dataloader') is None:
        return {}
    if reuse and (folder / METRICS_FILE).exists():
        return json.loads((folder / METRICS_FILE).read_text())
    stage = copy.deepcopy(stage)
    stage.pop('load_parts', None)
    stage.update(dict.fromkeys(_TRAINING))
    # A folder of its own, or the runner would overwrite the config that training saved.
    stage.work_dir, stage.load_from, stage.resume = str(folder / 'evaluation'), str(weights), False
    metrics = DarkpedRunner.from_cfg(stage).test()
    if is_main_process():
        write_text(folder / METRICS_FILE, json.dumps(metrics, indent=2))
    return metrics
