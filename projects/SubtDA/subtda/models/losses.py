"""PLCLM: losses weighted by the confidence of the pseudo labels."""

from typing import Any

import torch
from mmengine.registry import MODELS
from torch import Tensor, nn

from ..annotations import State
from .batch import BatchLabels


def confidence_weights(scores: Tensor, states: Tensor, alpha: float) -> Tensor:
    """Return the weights ``(K,)`` of all of a batch's labels, by Equation 3.

    The mean includes the transferred labels, whose own weights are then set to 1. Ignored boxes
    are not labels, and stay out of it.
    """
    powers, counted = scores**alpha, states != State.IGNORED
    mean = (powers * counted).sum() / counted.sum().clamp(min=1)
    return torch.where(states == State.LABEL, powers / mean.clamp(min=1e-12), 1)


@MODELS.register_module()
class ConfidenceWeightedLoss(nn.Module):
    """Equation 4: weigh each prediction's loss by the confidence of the label it is matched to.

    Background weighs 1, and so do true labels, whose scores are all 1.

    Args:
        loss: The config of a loss with MMDetection's interface.
        alpha: α; it sets how far the weights spread, and 0 makes them all 1.
    """

    def __init__(self, loss: dict[str, Any], alpha: float = 0.1, domain: str | None = None) -> None:
        super().__init__()
        self.loss, self.alpha = MODELS.build(loss), alpha

    def forward(
        self,
        pred: Tensor,
        target: Tensor,
        weight: Tensor | None = None,
        *args: Any,
        labels: BatchLabels | None = None,
        matched: Tensor | None = None,
        **options: Any,
    ) -> Tensor:
        """Return the weighted loss; without ``labels``, the plain one.

        Args:
            pred: ``(N, ...)``; it, ``target``, ``weight`` and the rest go to the wrapped loss.
            labels: All labels of the batch.
            matched: ``(N,)`` the label of each prediction, or -1 for background.
        """
        if labels is not None:
            weights = confidence_weights(labels.scores, labels.states, self.alpha)
            weights = torch.cat([weights, weights.new_ones(1)])[matched]
            weights = weights.view(-1, *[1] * ((target if weight is None else weight).ndim - 1))
            weight = weights.expand(target.shape) if weight is None else weight * weights
        return self.loss(pred, target, weight, *args, **options)


def matched_loss(
    loss: nn.Module, labels: BatchLabels, matched: Tensor, *args: Any, **options: Any
) -> Tensor:
    """Call a loss, and tell it each prediction's label if it has a use for that."""
    if isinstance(loss, ConfidenceWeightedLoss):
        options.update(labels=labels, matched=matched)
    return loss(*args, **options)
