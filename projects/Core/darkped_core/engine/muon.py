"""Muon (Jordan et al., 2024) for a network's matrices, with AdamW for the rest.

``torch.optim.Muon`` takes two-dimensional weights only, and is missing from the classic stack.
"""

from collections.abc import Iterable
from typing import Any

import torch
from mmengine.registry import OPTIMIZERS
from torch import Tensor

from ..hardware import fast_precision


def orthogonalised(matrix: Tensor) -> Tensor:
    """Bring a matrix's singular values near 1, by five Newton-Schulz steps."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = (matrix.T if tall else matrix) / (matrix.norm() + 1e-12)
    with fast_precision(x.device):
        for _ in range(5):
            gram = x @ x.T
            x = torch.addmm(
                x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
            )
    return (x.T if tall else x).to(matrix.dtype)


@OPTIMIZERS.register_module()
class MuonAdamW(torch.optim.AdamW):
    """Steps each weight matrix along its orthogonalised momentum, scaled to the size of an AdamW
    step so that one learning rate serves both.

    A weight's last dimension is one side of its matrix. Thin ones, such as heads, go to AdamW.
    """

    def __init__(self, params: Iterable[Tensor], **options: Any) -> None:
        groups: dict[bool, list[Tensor]] = {False: [], True: []}
        for weight in params:
            groups[weight.ndim > 1 and min(weight.shape[-2:]) >= 16].append(weight)
        super().__init__(
            [{'params': group, 'muon': muon} for muon, group in groups.items()], **options
        )

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in (group for group in self.param_groups if group['muon']):
            for weight in (weight for weight in group['params'] if weight.grad is not None):
                momentum = self.state[weight].setdefault('momentum', torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 0.05)
                update = orthogonalised(weight.grad.lerp(momentum, 0.95).flatten(0, -2))
                weight.mul_(1 - group['lr'] * group['weight_decay'])
                weight.sub_(
                    update.reshape(weight.shape), alpha=0.2 * group['lr'] * max(update.shape) ** 0.5
                )
                weight.grad = None  # so that AdamW passes it over
        super().step()

    def __setstate__(self, state: dict[str, Any]) -> None:
        # AdamW's own expects its step count in every weight's state.
        torch.optim.Optimizer.__setstate__(self, state)
