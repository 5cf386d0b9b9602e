"""Time the paper-size PointPillars here and in the classic stack, side by side.

usage: python -m benchmarks.pointpillars_speed SCAN.bin CLASSIC_PYTHON

Both sides get the same network and scan, and are timed through mmengine's ``train_step`` and
``test_step``: voxelisation, targets, loss, optimiser and NMS included, loading not. They take
turns, in processes of their own. ``DARKPED_PRECISION=fp32`` shows a CPU without bf16.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

# The same detector with finer output, which is four times the work.
FINE = {
    'model.voxel_size': [0.2, 0.2, 4],
    'model.middle_encoder.output_shape': [200, 176],
    'model.backbone.layer_strides': [1, 2, 2],
    'model.bbox_head.anchor_generator.ranges': [[0, -20, -1.73, 35.2, 20, -1.73]],
}


def time_model(config: dict[str, Any], scan_path: str) -> dict[str, float]:
    """Return the median milliseconds of a training step at batch 4, and of predicting one scan."""
    if config['type'] != 'VoxelNet':
        import subtda.plugin  # noqa: F401
        from darkped_core.hardware import keep_freed_memory

        keep_freed_memory()
    import numpy as np
    import torch
    from mmdet3d.registry import MODELS
    from mmdet3d.structures import Det3DDataSample, LiDARInstance3DBoxes
    from mmengine import ConfigDict, init_default_scope
    from mmengine.optim import OptimWrapper
    from mmengine.structures import InstanceData

    init_default_scope('mmdet3d')
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    gpu = torch.cuda.is_available()
    model = MODELS.build(ConfigDict(config)).to('cuda' if gpu else 'cpu')
    model.init_weights()
    adam = torch.optim.AdamW(model.parameters(), 1e-5, foreach=True)
    optimiser = OptimWrapper(adam, clip_grad=dict(max_norm=10))
    scan = torch.from_numpy(np.fromfile(scan_path, np.float32).reshape(-1, 4)[:, :3].copy())
    people = [[4 + 2 * k, 6 - k, -1.7, 0.8, 0.6, 1.75, 0.5 * k] for k in range(15)]

    def batch(size: int) -> dict[str, Any]:
        samples = [
            Det3DDataSample(metainfo=dict(box_type_3d=LiDARInstance3DBoxes)) for _ in range(size)
        ]
        for sample in samples:
            boxes, classes = (
                LiDARInstance3DBoxes(people),
                torch.zeros(len(people), dtype=torch.long),
            )
            sample.gt_instances_3d = InstanceData(bboxes_3d=boxes, labels_3d=classes)
        return dict(inputs=dict(points=[scan] * size), data_samples=samples)

    def median_ms(step: Callable[[], object], repeats: int) -> float:
        times = []
        for _ in range(repeats * (10 if gpu else 1) + 2):
            start = time.perf_counter()
            step()
            if gpu:
                torch.cuda.synchronize()
            times.append(time.perf_counter() - start)
        return 1e3 * statistics.median(times[2:])

    train = median_ms(lambda: model.train_step(batch(4), optimiser), 5)
    model.eval()
    with torch.no_grad():
        return {'train': train, 'predict': median_ms(lambda: model.test_step(batch(1)), 15)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('scan')
    parser.add_argument('classic', nargs='?', help='left out in the timed processes')
    args = parser.parse_args()
    if args.classic is None:
        print(json.dumps(time_model(json.load(sys.stdin), args.scan)))
        return

    from benchmarks.stock import stock_pointpillars
    from darkped_core.console import table
    from darkped_core.engine.config import read_config, unfold

    rows = []
    for name, options in {'paper config': {}, '0.2 m output': FINE}.items():
        ours = unfold(read_config('subt/pointpillars_source.py'), options)['train'].to_dict()[
            'model'
        ]
        times = []
        for python, config in ((args.classic, stock_pointpillars(ours)), (sys.executable, ours)):
            output = subprocess.check_output(
                [python, '-W', 'ignore', '-m', __spec__.name, args.scan],
                input=json.dumps(config),
                text=True,
            )
            times.append(json.loads(output.splitlines()[-1]))
        rows += [
            [f'{name}, {job}', ms, times[1][job], ms / times[1][job]]
            for job, ms in times[0].items()
        ]
    print(table(['', 'classic, ms', 'darkped, ms', 'ratio'], rows))


if __name__ == '__main__':
    main()
