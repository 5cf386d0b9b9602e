"""Tracing a detector into one ONNX file."""

import io
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path

import torch
from torch import Tensor, nn

from . import __version__
from .compat.onnx_operators import TRANSLATIONS, ExportableOperators
from .errors import DarkpedError
from .files import atomic

OPSET = 18


class _Traced(nn.Module):
    def __init__(self, model: nn.Module, detect: Callable[[Tensor], tuple[Tensor, Tensor]]) -> None:
        super().__init__()
        self.model, self.detect = model, detect

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        with ExportableOperators():
            return self.detect(x)


def write_onnx(
    model: nn.Module,
    detect: Callable[[Tensor], tuple[Tensor, Tensor]],
    example: Tensor,
    path: Path,
    name: str,
    free_axes: Mapping[int, str],
    description: str,
) -> None:
    """Write a graph from the input ``name`` to ``boxes`` and ``scores``, in float32.

    Args:
        model: It holds the weights that ``detect`` uses.
        free_axes: The names of the input's axes that may have any length.
    """
    import onnx

    if torch.__version__ < '2.6':
        raise DarkpedError(
            f'PyTorch {torch.__version__} cannot write opset {OPSET}. Export the same model file '
            "where darkped has PyTorch 2.6 or later, such as tools/install.sh's .venv."
        )
    for operator, translation in TRANSLATIONS.items():
        torch.onnx.register_custom_op_symbolic(operator, translation, OPSET)  # type: ignore[arg-type]
    axes = {name: dict(free_axes), 'boxes': {0: 'people'}, 'scores': {0: 'people'}}
    written = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter('ignore')  # the tracer warns of every constant
        torch.onnx.export(
            _Traced(model, detect).eval(),
            (example,),
            written,  # type: ignore[arg-type]
            input_names=[name],
            output_names=['boxes', 'scores'],
            dynamic_axes=axes,
            opset_version=OPSET,
            # The newer exporter cannot yet follow sizes that depend on the data.
            dynamo=False,
        )
    graph = onnx.load_from_string(written.getvalue())
    graph.doc_string, graph.producer_name, graph.producer_version = (
        description,
        'darkped',
        __version__,
    )
    with atomic(path) as partial:
        partial.write_bytes(graph.SerializeToString())
