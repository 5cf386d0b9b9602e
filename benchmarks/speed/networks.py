"""The same networks on the same input, here and in the classic stack.

Each side has its own process, and is timed through mmengine's ``train_step`` and ``test_step``:
voxelisation, targets, loss, optimiser and NMS included, loading not. Weights are untrained.
"""

import importlib.util
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..stock import stock_cornernet, stock_voxelnet
from .timing import apart, median_ms

HEADER = 'Milliseconds', 'Classic', 'darkped', 'Ratio'
_FINE = {
    'model.voxel_size': [0.2, 0.2, 4],
    'model.middle_encoder.output_shape': [200, 176],
    'model.backbone.layer_strides': [1, 2, 2],
    'model.bbox_head.anchor_generator.ranges': [[0, -20, -1.73, 35.2, 20, -1.73]],
}
# What MMDetection's CornerNet does: no attention, and one look at the whole frame.
_WHOLE = {
    'model.detector.bbox_head.attention_channels': [],
    'model.detector.bbox_head.pool_reach': None,
    'model.detector.test_cfg': dict(mode='whole', overview_sides=[2048], corners=4),
}
NETWORKS = {
    'PointPillars': ('subt/pointpillars_source.py', _FINE),
    "PointPillars, the paper's config": ('subt/pointpillars_source.py', {}),
    'SECOND': ('subt/second_source.py', {'model.iou_head': None}),
    'Hourglass-54': ('spmf/cornernet_saccade.py', _WHOLE),
}


def both_configs(name: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return our config of one of ``NETWORKS``, and the stock one."""
    from darkped_core.engine.config import read_config, unfold

    config, options = NETWORKS[name]
    ours = list(unfold(read_config(config), options).values())[-1].to_dict()['model']
    return ours, (stock_cornernet if 'detector' in ours else stock_voxelnet)(ours)


def _scans(scan: Path, size: int) -> dict[str, Any]:
    import numpy as np
    import torch
    from mmdet3d.structures import Det3DDataSample, LiDARInstance3DBoxes
    from mmengine.structures import InstanceData

    points = torch.from_numpy(np.fromfile(scan, np.float32).reshape(-1, 4)[:, :3].copy())
    people = [[4 + 2 * k, 6 - k, -1.7, 0.8, 0.6, 1.75, 0.5 * k] for k in range(15)]
    samples = [
        Det3DDataSample(metainfo=dict(box_type_3d=LiDARInstance3DBoxes)) for _ in range(size or 1)
    ]
    for sample in samples:
        sample.gt_instances_3d = InstanceData(
            bboxes_3d=LiDARInstance3DBoxes(people), labels_3d=torch.zeros(len(people)).long()
        )
    return dict(inputs=dict(points=[points] * len(samples)), data_samples=samples)


def _images(size: int) -> dict[str, Any]:
    import numpy as np
    import torch
    from mmdet.structures import DetDataSample
    from mmengine.structures import InstanceData

    shape = (255, 255) if size else (1024, 2048)
    meta = dict(img_shape=shape, ori_shape=shape, border=np.zeros(4, np.float32))
    people = torch.tensor([[20 + 70 * k, 30, 60 + 70 * k, 130 + 30 * k] for k in range(3)])
    samples = [DetDataSample(metainfo=meta) for _ in range(size or 1)]
    for sample in samples:
        sample.gt_instances = InstanceData(bboxes=people.float(), labels=torch.zeros(3).long())
    pixels = torch.randint(256, (len(samples), 3, *shape), dtype=torch.uint8)
    return dict(inputs=list(pixels), data_samples=samples)


def time_jobs(config: dict[str, Any], sizes: list[int], scan: Path) -> list[float]:
    """Return the milliseconds of a training step at each batch size; 0 means one prediction."""
    import torch

    camera = 'voxel_encoder' not in config
    stock, gpu = config['type'] in ('VoxelNet', 'CornerNet'), torch.cuda.is_available()
    if not stock:
        from darkped_core.hardware import keep_freed_memory

        importlib.import_module('spmf.plugin' if camera else 'subtda.plugin')
        keep_freed_memory()
    if not importlib.util.find_spec('mmcv._ext'):
        importlib.import_module('darkped_core.compat')
    from mmengine import MODELS, ConfigDict, init_default_scope
    from mmengine.optim import build_optim_wrapper

    init_default_scope('mmdet' if camera else 'mmdet3d')
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    optimiser = dict(optimizer=dict(type='AdamW', lr=1e-6), clip_grad=dict(max_norm=10))
    if stock and gpu and not camera:  # stock's fastest settings
        config['data_preprocessor']['voxel_layer']['deterministic'] = False
        if config['voxel_encoder']['type'] == 'PillarFeatureNet':
            optimiser['type'] = 'AmpOptimWrapper'
    model = MODELS.build(ConfigDict(config)).to('cuda' if gpu else 'cpu')
    model.init_weights()
    wrapper, times = build_optim_wrapper(model, optimiser), []
    for size in sizes:
        batch = _images(size) if camera else _scans(scan, size)
        model.train(size > 0)
        with torch.set_grad_enabled(size > 0):
            step = (lambda b: model.train_step(b, wrapper)) if size else model.test_step
            times.append(median_ms(step, [batch]))
    return times


def rows(scan: Path, classic: str | None, only: str = '') -> Iterator[list[str | float]]:
    """Yield a row for each job of each network whose name starts with ``only``."""
    import torch

    gpu = torch.cuda.is_available()
    for name in NETWORKS:
        if not name.startswith(only):
            continue
        ours, stock = both_configs(name)
        camera = 'detector' in ours
        batch = 8 if camera else 32 if gpu and name == 'SECOND' else 4
        jobs = {
            0: 'one 2048 × 1024 frame' if camera else 'one scan',
            batch: f'training step, {batch} {"crops of 255²" if camera else "scans"}',
        }
        # spconv and mmcv have no backward pass for a CPU.
        shared = [size for size in jobs if gpu or not size or name != 'SECOND']
        # MMDetection's hourglass needs nothing compiled, so it can run beside ours here too.
        python = classic or (sys.executable if camera else None)
        theirs = apart(time_jobs, stock, shared, scan, python=python) if python else []
        for k, ms in enumerate(apart(time_jobs, ours, list(jobs), scan)):
            beside = [theirs[k], ms, theirs[k] / ms] if k < len(theirs) else ['', ms, '']
            yield [f'{name}, {list(jobs.values())[k]}', *beside]
