"""The memory of paper-size LiDAR inference: the GPU's peak, or without one the process's.

usage: python -m benchmarks.inference_memory SCAN

The weights are untrained, and all the anchors that ``nms_pre`` allows go on: the worst case.
"""

import resource
import subprocess
import sys
from pathlib import Path


def measure(config: str, scan: str) -> None:
    import torch
    from mmengine.registry import MODELS, init_default_scope

    from darkped_core.engine.config import read_config
    from darkped_core.hardware import default_device
    from subtda.io.points import read_points

    settings, device = read_config(config).model, default_device()
    init_default_scope('mmdet3d')
    model = MODELS.build(settings).to(device).eval()
    for _ in range(3):
        model.detect([torch.from_numpy(read_points(Path(scan))).to(device)])
    if device.type == 'cuda':
        print(f'{config}: {torch.cuda.max_memory_reserved() / 2**20:,.0f} MB on the GPU')
    else:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f'{config}: {peak:,.0f} MB in the process')


if __name__ == '__main__':
    if sys.argv[2:]:
        measure(sys.argv[2], sys.argv[1])
    else:
        for name in ('subt/second_source.py', 'subt/pointpillars_source.py'):
            command = [sys.executable, '-W', 'ignore', '-m', __spec__.name, sys.argv[1], name]
            subprocess.run(command, check=True)
