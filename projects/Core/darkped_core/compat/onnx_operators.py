"""The operators that torch's ONNX exporter lacks or gets wrong, in terms of those that it has.

With them the code that predicts is also the code that is exported.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode


def _sort(x: Tensor, dim: int = -1, descending: bool = False, stable: bool = False) -> Any:
    return torch.sort(x, dim=dim, descending=descending, stable=True)


def _searchsorted(ordered: Tensor, values: Tensor, right: bool = False) -> Tensor:
    # Sort the two together, and count the members of `ordered` up to each value.
    flat, step = values.reshape(-1), 1 if right else -1
    merged = torch.cat([ordered, flat][::step])
    members = torch.cat([torch.ones_like(ordered), torch.zeros_like(flat)][::step]).long()
    order = _sort(merged)[1]
    counts = members.scatter(0, order, members[order].cumsum(0))
    return counts[members == 0].reshape_as(values)


def _repeat_interleave(counts: Tensor) -> Tensor:
    return _searchsorted(counts.cumsum(0), torch.arange(counts.sum()), right=True)  # type: ignore[call-overload]


def _unique_consecutive(keys: Tensor, **_: Any) -> tuple[Tensor, Tensor, Tensor]:
    starts = keys != torch.cat([keys[:1] - 1, keys[:-1]])
    values, owner = keys[starts], starts.long().cumsum(0) - 1
    return values, owner, torch.zeros_like(values).scatter_add(0, owner, torch.ones_like(owner))


def _index_add(x: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    # The exporter's own keeps only one of several additions to the same place.
    for axis in range(source.ndim):
        index = index if axis == dim else index.unsqueeze(axis)
    return x.scatter_add(dim, index.expand_as(source), source)


def _index_copy(x: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    assert dim == 0
    return x.index_put((index,), source)


def _solve(matrix: Tensor, vector: Tensor) -> Tensor:
    """Cramer's rule for 3 × 3, in float64."""
    a, b, c = matrix.double().unbind(1)
    adjugate = torch.stack([torch.linalg.cross(*pair) for pair in ((b, c), (c, a), (a, b))])
    return ((adjugate * vector.double()).sum(1) / (adjugate[0] * a).sum()).float()


def _column_stack(parts: list[Tensor]) -> Tensor:
    return torch.cat([part if part.ndim > 1 else part[:, None] for part in parts], 1)


_STAND_INS: dict[Any, Callable[..., Any]] = {
    Tensor.sort: _sort,
    Tensor.argsort: lambda *args, **options: _sort(*args, **options)[1],
    torch.searchsorted: _searchsorted,
    torch.repeat_interleave: _repeat_interleave,
    Tensor.unique_consecutive: _unique_consecutive,
    Tensor.index_add: _index_add,
    Tensor.index_add_: _index_add,
    Tensor.index_copy: _index_copy,
    Tensor.index_copy_: _index_copy,
    Tensor.index_fill_: lambda x, dim, at, value: x.scatter(
        dim, at, torch.full_like(at, int(value)).to(x)
    ),
    torch.linalg.solve: _solve,
    torch.column_stack: _column_stack,
    torch.hypot: lambda x, y: (x * x + y * y).sqrt(),
    Tensor.frac: lambda x: x - x.sign() * x.abs().floor(),
}


class ExportableOperators(TorchFunctionMode):
    """A context in which they stand in. An in-place one changes nothing, so use its result."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return _STAND_INS.get(func, func)(*args, **(kwargs or {}))


def _stable_sort(graph: Any, x: Any, stable: Any, dim: Any, descending: Any) -> Any:
    from torch.onnx.symbolic_opset11 import sort

    return sort(graph, x, dim, descending)  # ONNX's TopK is stable


def _antialiased_resize(graph: Any, images: Any, size: Any, *_: Any) -> Any:
    nothing = graph.op('Constant', value_t=torch.zeros(0))
    settings = {'mode_s': 'linear', 'antialias_i': 1, 'exclude_outside_i': 1, 'axes_i': [2, 3]}
    return graph.op('Resize', images, nothing, nothing, size, **settings)


def _scatter_reduce(
    graph: Any, x: Any, dim: Any, index: Any, source: Any, kind: Any, _: Any
) -> Any:
    # The exporter's own branches on the rank, and onnxruntime then warns of shapes at every run.
    reduction = kind.node().s('value').removeprefix('a')
    axis = int(dim.node().t('value'))
    return graph.op('ScatterElements', x, index, source, axis_i=axis, reduction_s=reduction)


TRANSLATIONS = {
    'aten::sort': _stable_sort,
    'aten::scatter_reduce': _scatter_reduce,
    'aten::_upsample_bilinear2d_aa': _antialiased_resize,
}
