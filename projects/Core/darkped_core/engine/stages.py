"""The stage runner: trains and evaluates the stages of a config in turn, and resumes them."""

import copy
import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.dist import barrier, is_main_process
from mmengine.registry import DATASETS, init_default_scope

from ..console import say
from ..errors import DarkpedError
from ..files import PathLike, atomic, write_text
from ..hardware import keep_freed_memory
from ..model_file import MODEL_FILE, ModelFile, nested_dicts
from .config import config_mistakes
from .runner import DarkpedRunner, bare_model, join_ranks

METRICS_FILE = 'metrics.json'
Metrics = dict[str, Any]


@config_mistakes()
def run_stages(
    stages: Mapping[str, Config], work_dir: PathLike, resume: bool = False
) -> dict[str, Metrics]:
    """Train each stage from the weights of the one before, and evaluate it.

    A stage works in ``work_dir/NAME``, and the last one's model is also ``work_dir/model.pth``.
    A stage marked ``pretraining`` is not trained if it has a ``load_from``: that checkpoint
    stands for its result.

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

    weights, metrics = first.get('load_from'), {}
    for name, stage in stages.items():
        stage, folder = copy.deepcopy(stage), work_dir / name
        stage.work_dir = str(folder)
        if weights and stage.get('pretraining'):
            say(f'{name}: skipped, since {weights} is given')
        else:
            if not (folder / MODEL_FILE).exists():
                _train(stage, weights)
            weights = str(folder / MODEL_FILE)
        saved = folder / METRICS_FILE
        finished = resume and saved.exists()
        metrics[name] = json.loads(saved.read_text()) if finished else evaluate(stage, weights)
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


def check_data(stages: list[Config]) -> None:
    """Look for all stages' data now, so that a missing folder does not end hour three."""
    keep_freed_memory()
    init_default_scope(stages[0].get('default_scope') or 'mmengine')
    parts = nested_dicts([stage.to_dict() for stage in stages])
    datasets = [{**part, 'pipeline': []} for part in parts if {'type', 'pipeline'} <= part.keys()]
    problems = []
    for dataset in {repr(sorted(d.items())): d for d in datasets if d['type'] in DATASETS}.values():
        try:
            DATASETS.build(dataset)
        except DarkpedError as error:
            problems.append(error)
    if problems:
        causes = dict.fromkeys(str(error) for error in problems)
        hints = dict.fromkeys(error.hint for error in problems if error.hint)
        raise DarkpedError('\n'.join(causes), hint='\n'.join(hints))


def _train(stage: Config, weights: str | None) -> None:
    stage = copy.deepcopy(stage)
    pointer = Path(stage.work_dir, 'last_checkpoint')
    latest = pointer.read_text().strip() if pointer.exists() else ''
    # The name alone, so that a run still resumes after its folder has moved.
    stage.load_from = str(Path(stage.work_dir, Path(latest).name)) if latest else weights
    stage.resume = bool(latest)
    plain = stage.to_dict()
    runner = DarkpedRunner.from_cfg(stage)
    runner.train()
    if is_main_process():
        model = ModelFile(
            plain['model'], plain.get('inference', {}), bare_model(runner).state_dict()
        )
        model.save(Path(stage.work_dir, MODEL_FILE))
    barrier()


@config_mistakes()
def evaluate(stage: Config, weights: PathLike) -> Metrics:
    """Score a checkpoint or model file on the stage's test data, and save the metrics."""
    if stage.get('test_dataloader') is None:
        return {}
    stage, folder = copy.deepcopy(stage), Path(stage.work_dir)
    # A folder of its own, or the runner would overwrite the config that training saved.
    stage.work_dir, stage.load_from, stage.resume = str(folder / 'evaluation'), str(weights), False
    metrics = DarkpedRunner.from_cfg(stage).test()
    if is_main_process():
        write_text(folder / METRICS_FILE, json.dumps(metrics, indent=2))
    return metrics
