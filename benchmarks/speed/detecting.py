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

HEADER = (
    *('', 'Class, ms', 'With freed memory kept', 'Command, ms', 'Share of that rate, %'),
    *('First result, s', 'ONNX, ms'),
)
# Each name's model or config, whether it can be exported, and what it is given.
_SMALL, _LARGE = (640, 480), (2048, 1024)
_MODELS: dict[str, tuple[str, bool, list[Any]]] = {
    'LiDAR builtin': ('builtin', True, ['16 beams', '64 beams']),
    'PointPillars': ('subt/pointpillars_source.py', True, ['road', '64 beams']),
    'SECOND-IoU': ('subt/second_source.py', False, ['road', '64 beams']),
    'Night recipe': ('spmf/spmf_night.py', True, [_SMALL, _LARGE]),
    'Camera builtin': ('builtin', False, [_SMALL]),
}
_SECONDS = 4  # of input for the command


def _arrays(root: str, kind: Any) -> list[np.ndarray]:
    if isinstance(kind, str):
        return list(islice(Inputs(root).scans(kind), 50))
    from spmf.io.images import read_image

    return [read_image(file)[..., ::-1].copy() for file in Inputs(root).images(kind, 8).iterdir()]


def time_class(model: str, root: str, kind: Any) -> list[float]:
    """Return the milliseconds from an array to boxes, before and after ``keep_freed_memory``."""
    from darkped_core.hardware import keep_freed_memory

    if isinstance(kind, str):
        from subtda import PedestrianDetector as Detector
    else:
        from spmf import ImageDetector as Detector
    detect, arrays = Detector(model), _arrays(root, kind)
    plain = median_ms(detect, arrays, 2)
    keep_freed_memory()
    return [plain, median_ms(detect, arrays, 2)]


def time_onnx(file: str, root: str, kind: Any) -> float:
    """Return the milliseconds from an array to boxes in ONNX Runtime, with default settings."""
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


def rows(inputs: Inputs, trained: list[Path], only: str = '') -> Iterator[list[str | float]]:
    """Yield a row for each input of each model whose name starts with ``only``.

    Args:
        trained: More models. A saccade's time depends on what it sees, so SPMF must be one of them.
    """
    from darkped_core.model_file import ModelFile

    models = dict(_MODELS)
    for path in trained:
        kinds: list[Any] = [_SMALL, _LARGE] if ModelFile.read(path).for_camera else ['64 beams']
        models[path.name] = str(path.absolute()), False, kinds
    for name, (config, exports, kinds) in models.items():
        for kind in kinds * name.startswith(only):
            model = str(inputs.model(config)) if config.endswith('.py') else config
            camera = not isinstance(kind, str)
            _arrays(str(inputs.root), kind)
            plain, in_memory = apart(time_class, model, inputs.root, kind)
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
            yield [f'{name}, {label}', plain, in_memory, each, 100 * in_memory / each, first, onnx]
