"""The camera demo: SPMF's whole schedule on generated scenes."""

import math
from pathlib import Path

from darkped_core.console import say
from darkped_core.engine.config import read_config, unfold
from darkped_core.engine.stages import run_stages
from darkped_core.files import write_text

from .evaluation.report import metrics_table
from .scenes import write_scenes
from .side_by_side import draw_test_set

# Far darker than the paper's 0.8, so that there is something to relight.
_DARKNESS = 0.25
_EPOCHS = {'decompose': 2, 'enhance': 3, 'detect': 6, 'joint': 2}


def run_demo(out: Path, scale: float = 1.0) -> None:
    """Write ``camera.md`` and ``scenes.png`` into ``out``. What is finished there is reused.

    Args:
        scale: Multiplies the amount of data, and of training.
    """
    say('1/3  Generate street scenes')
    data = (out / 'data' / 'scenes').absolute()
    write_scenes(data, math.ceil(300 * scale), max(4, math.ceil(60 * scale)))

    say('2/3  Train Decom-Net, Enhance-Net and the detector, each alone and then together')
    options = {
        'domains.train.ann_file': str(data / 'train.json'),
        'domains.test.ann_file': str(data / 'val.json'),
        'domains.train_light.factor': _DARKNESS,
        'domains.test_light.factor': _DARKNESS,
        'train_dataloader.sampler.epoch_size': math.ceil(2400 * scale),
        **{f'stages.{k}.train_cfg.max_epochs': math.ceil(n * scale) for k, n in _EPOCHS.items()},
    }
    stages = unfold(read_config('spmf/spmf_small.py'), options)
    metrics = run_stages(stages, out / 'spmf', resume=True)
    names = {'enhance': 'RetinexNet', 'detect': 'Daylight detector', 'joint': 'SPMF'}
    text = metrics_table({title: metrics[stage] for stage, title in names.items()})

    say('3/3  Draw')
    models = {names[stage]: out / 'spmf' / stage for stage in ('detect', 'joint')}
    draw_test_set(models, stages['joint'].test_dataloader.dataset, out / 'scenes.png')
    write_text(out / 'camera.md', text + '\n')
    say(f'\n{text}\n\nThe picture is {out / "scenes.png"}')
