"""A quick look at all of a run's data, so that a missing folder does not end hour three."""

import logging
from collections.abc import Iterable, Sequence
from typing import Any

from mmengine.config import Config
from mmengine.dataset import Compose
from mmengine.registry import DATASETS, init_default_scope

from ..console import say
from ..errors import DarkpedError
from ..hardware import keep_freed_memory
from ..model_file import nested_dicts

_USES = ('train_dataloader', 'train_cfg', 'val_dataloader', 'test_dataloader')


def check_data(stages: Sequence[Config]) -> None:
    """Open every data set. Print what is doubtful, and raise for what would void the run."""
    keep_freed_memory()
    init_default_scope(stages[0].get('default_scope') or 'mmengine')
    datasets = {}
    for stage in stages:
        plain = stage.to_dict()
        uses = _USES if plain.get('train_cfg') else ['test_dataloader']
        for part in nested_dicts([plain.get(use) for use in uses]):
            if {'type', 'pipeline'} <= part.keys() and part['type'] in DATASETS:
                datasets[repr(sorted(part.items()))] = part, plain
    logging.disable(logging.INFO)  # each stage's log file says what its data is
    try:
        _check(datasets.values())
    finally:
        logging.disable(logging.NOTSET)


def _check(datasets: Iterable[tuple[dict[str, Any], dict[str, Any]]]) -> None:
    causes, hints, warnings = {}, {}, {}  # dicts keep the order, and drop repeats
    for config, stage_config in datasets:
        try:
            dataset = DATASETS.build({**config, 'pipeline': []})
            for path, finding in getattr(dataset, 'quick_findings', lambda _: ())(stage_config):
                if finding.fatal:
                    causes[f'{path}: {finding}'] = hints['`darkped check` tells more.'] = True
                elif not finding.minor:
                    warnings[f'Warning: {path}: {finding}'] = True
            if not causes:  # or a transform would only complain of the same thing, less clearly
                Compose(config['pipeline'])
        except DarkpedError as error:
            causes[str(error)] = hints[error.hint] = True
    for warning in warnings:
        say(warning)
    if causes:
        raise DarkpedError('\n'.join(causes), hint='\n'.join(filter(None, hints)))
