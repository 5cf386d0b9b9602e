"""Each detector through its Python class, ``darkped detect``, and ONNX Runtime."""

import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from .inputs import Inputs
from .timing import apart, command, median_ms

HEADER = '', 'Class, ms', 'Command, ms', 'Its share of the rate, %', 'First result, s', 'ONNX, ms'
# Each name's model or config, whether it can be exported, and what it is given.
_SMALL, _LARGE = (640, 480), (2048, 1024)
_MODELS: dict[str, tuple[str, bool, list[Any]]] = {
    'LiDAR builtin': ('builtin', True, ['16 beams', '64 beams']),
    'PointPillars': ('subt/pointpillars_source.py', True, ['road', '64 beams']),
    'SECOND-IoU': ('subt/second_source.py', False, ['road', '64 beams']),
    'Night recipe': ('spmf/spmf_night.py', True, [_SMALL, _LARGE]),
    'Camera builtin': ('builtin', False, [_SMALL]),
}
_SECONDS = 5


def _arrays(root: str, kind: Any) -> list[np.ndarray]:
    if isinstance(kind, str):
        return list(islice(Inputs(root).scans(kind), 50))
    from spmf.io.images import read_image

    return [read_image(file)[..., ::-1].copy() for file in Inputs(root).images(kind, 8).iterdir()]


def time_class(model: str, root: str, kind: Any) -> float:
    """Return the milliseconds from an array in memory to boxes."""
    if isinstance(kind, str):
        from subtda import PedestrianDetector as Detector
    else:
        from spmf import ImageDetector as Detector
    return median_ms(Detector(model), _arrays(root, kind), 3)


def time_onnx(file: str, root: str, kind: Any) -> float:
    """Return the same in ONNX Runtime, with its default settings."""
    import onnxruntime

    session = onnxruntime.InferenceSession(file)
    name = session.get_inputs()[0].name
    return median_ms(lambda array: session.run(None, {name: array}), _arrays(root, kind), 3)


def _time_command(model: str, data: Path, count: int, out: Path) -> tuple[float, float]:
    """Return the milliseconds for each further input, and the seconds until the first result."""
    start = time.time()
    command('detect', model, data, '--out', out)
    if written := sorted(file.stat().st_mtime for file in out.glob('*.txt')):
        return 1e3 * (written[-1] - written[0]) / (count - 1), written[0] - start
    # Images share one file of results, so the first is timed by a run of its own.
    whole, start = max(file.stat().st_mtime for file in out.iterdir()) - start, time.time()
    command('detect', model, min(data.iterdir()), '--out', out)
    first = max(file.stat().st_mtime for file in out.iterdir()) - start
    return 1e3 * (whole - first) / (count - 1), first


def rows(inputs: Inputs, only: str = '') -> Iterator[list[str | float]]:
    """Yield a row for each input of each model whose name starts with ``only``."""
    for name, (config, exports, kinds) in _MODELS.items():
        for kind in kinds * name.startswith(only):
            model = config if config == 'builtin' else str(inputs.model(config))
            camera = not isinstance(kind, str)
            _arrays(str(inputs.root), kind)
            in_memory = apart(time_class, model, inputs.root, kind)
            count = max(1 << round(np.log2(1e3 * _SECONDS / in_memory)), 8)
            data = inputs.images(kind, count) if camera else inputs.bag(kind, count)
            with tempfile.TemporaryDirectory() as out:
                each, first = _time_command(model, data, count, Path(out))
                onnx: str | float = ''
                if exports:
                    file = Path(out, 'model.onnx')
                    command('export', model, '--out', file, *['--image-size', *kind] * camera)
                    onnx = apart(time_onnx, file, inputs.root, kind)
            label = '{} × {}'.format(*kind) if camera else kind
            yield [f'{name}, {label}', in_memory, each, 100 * in_memory / each, first, onnx]
