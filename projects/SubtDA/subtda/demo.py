"""The LiDAR demo: from simulated roads to a simulated mine, by the paper's method and by ours."""

import math
from pathlib import Path
from typing import Any

from darkped_core.console import say
from darkped_core.engine.config import read_config, unfold
from darkped_core.engine.stages import run_stages
from darkped_core.files import write_text

from .adaptation import adapt
from .detector import PedestrianDetector
from .evaluation.ap import Comparison
from .evaluation.report import metrics_table, summarise
from .geometry import PAPER_EXTENT
from .io.labels import Labels
from .io.recording import open_recording
from .io.scan_set import ScanSet
from .side_by_side import draw_test_set
from .simulation.data_sets import write_data_set


def run_demo(out: Path, scale: float = 1.0) -> None:
    """Write ``results.md`` and ``gallery.png`` into ``out``. What is finished there is reused.

    Args:
        scale: Multiplies the amount of data, and of training.
    """
    road, mine = out / 'data' / 'kitti', out / 'data' / 'edgar'
    say('1/4  Simulate labelled roads, and a mine whose labels only score the result')
    write_data_set('road', road, scale=scale)
    write_data_set('mine', mine, scale=scale)

    say("2/4  Pre-train PointPillars on the roads, then self-train in the mine: the paper's method")
    # Fewer epochs than the configs' own, so that all of it takes a few minutes.
    options = {
        'domains.source.data_root': str(road.absolute()),
        'domains.target.data_root': str(mine.absolute()),
        'train_dataloader.sampler.epoch_size': math.ceil(200 * scale),
        'stages.pretrain.train_cfg.max_epochs': math.ceil(32 * scale),
        'stages.self_train.train_cfg.max_epochs': math.ceil(6 * scale),
    }
    stages = unfold(read_config('subt/pointpillars_itsus_small.py'), options)
    metrics = run_stages(stages, out / 'itsus', resume=True)
    rows = {
        'PointPillars, source only': metrics['pretrain'],
        'PointPillars, adapted (SubtDA)': metrics['self_train'],
    }

    say('3/4  Adapt the built-in model to the mine: darkped adapt')
    options = {
        'train_dataloader.sampler.epoch_size': math.ceil(2000 * scale),
        'train_cfg.max_epochs': math.ceil(2 * scale),
    }
    adapt(open_recording(mine, 'train'), out / 'adapt', options=options, resume=True)

    say('4/4  Score and draw')
    scans = ScanSet(mine, 'val')
    rows['builtin'], rows['darkped adapt'] = (_score(m, scans) for m in ('builtin', out / 'adapt'))
    models = {
        'PointPillars, source only': out / 'itsus' / 'pretrain',
        'PointPillars, adapted (SubtDA)': out / 'itsus',
        'darkped adapt': out / 'adapt',
    }
    draw_test_set(models, {'data_root': str(mine.absolute()), 'split': 'val'}, out / 'gallery.png')
    write_text(out / 'results.md', metrics_table(rows) + '\n')
    say(f'\n{metrics_table(rows)}\n\nThe picture is {out / "gallery.png"}')


def _score(model: str | Path, scans: ScanSet) -> dict[str, Any]:
    # The threshold of PointPillars' test_cfg, so that all rows are scored alike.
    detect = PedestrianDetector(model, score_thr=0.1)
    frames = (
        (scans.labels(name), Labels.of_people(*detect(scans.points(name)))) for name in scans.files
    )
    return summarise(Comparison.of(frames, PAPER_EXTENT), scans.simulated)
