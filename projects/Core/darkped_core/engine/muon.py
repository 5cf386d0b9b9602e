"""Muon (Jordan et al., 2024) for a network's matrices, with AdamW for the rest.

``torch.optim.Muon`` takes two-dimensional weights only, and is missing from the classic stack.
"""

from collections import defaultdict
from typing import Any

import torch
from mmengine.registry import OPTIMIZERS
from torch import Tensor

from ..hardware import fast_precision


def orthogonalised(matrices: Tensor) -> Tensor:
    """Bring the singular values of matrices ``(K, M, N)`` near 1, by five Newton-Schulz steps."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = (matrices.mT if tall else matrices) / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    with fast_precision(x.device):
        for _ in range(5):
            gram = x @ x.mT
            x = torch.baddbmm(
                x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
            )
    return (x.mT if tall else x).to(matrices.dtype)


def _matrix(weight: Tensor) -> Tensor:
    # A convolution's in the order of channels-last memory, which needs no copy.
    return weight.movedim(1, -1).flatten(1) if weight.ndim == 4 else weight.flatten(0, -2)


def _thinnest(weight: Tensor) -> int:
    return min(weight.shape[:2] if weight.ndim == 4 else weight.shape[-2:])


@OPTIMIZERS.register_module()
class MuonAdamW(torch.optim.AdamW):
    """Steps each weight matrix along its orthogonalised momentum, scaled to the size of an AdamW
    step so that one learning rate serves both.

    One side of a matrix is a 2-D convolution's outputs, or any other weight's last dimension.
    Thin ones, such as heads, go to AdamW.
    """

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        alike = defaultdict(list)
        for group in self.param_groups:
            for weight in group['params']:
                if weight.grad is not None and weight.ndim > 1 and _thinnest(weight) >= 16:
                    alike[weight.shape, group['lr'], group['weight_decay']].append(weight)
        for (_, rate, decay), weights in alike.items():
            updates = orthogonalised(torch.stack([self._look_ahead(w) for w in weights]))
            for weight, update in zip(weights, updates, strict=True):
                target = weight.movedim(1, -1) if weight.ndim == 4 else weight
                target.mul_(1 - rate * decay)
                target.sub_(
                    update.reshape(target.shape), alpha=0.2 * rate * max(update.shape) ** 0.5
                )
        super().step()

    def _look_ahead(self, weight: Any) -> Tensor:
        """Take a weight's gradient, so that AdamW passes it over, and return Nesterov's step."""
        if 'momentum' not in self.state[weight]:
            self.state[weight]['momentum'] = torch.zeros_like(weight)
        gradient, weight.grad = weight.grad, None
        return _matrix(gradient.lerp(self.state[weight]['momentum'].lerp_(gradient, 0.05), 0.95))

    def __setstate__(self, state: dict[str, Any]) -> None:
        # AdamW's own expects its step count in every weight's state.
        torch.optim.Optimizer.__setstate__(self, state)
