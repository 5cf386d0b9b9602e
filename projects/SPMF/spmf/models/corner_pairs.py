"""From corners to boxes."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor


class Corners(NamedTuple):
    """The corners of one kind in one view.

    Attributes:
        points: ``(N, 2)`` x and y in pixels.
        scores: ``(N,)``.
        embeddings: ``(N,)``.
    """

    points: Tensor
    scores: Tensor
    embeddings: Tensor


@dataclass(frozen=True)
class Pairing:
    """Which corners make a box.

    Attributes:
        max_distance: Between their embeddings.
        max_side: Of the box, in pixels. Embeddings are trained within one crop, so far-off
            corners agree by chance.
        aspects: The least and the most width over height.
        exclusive: Give each corner to one box at most. CornerNet keeps every pair that passes,
            and in a crowd the spare ones span two people.
        distance_cost: The score loses this much for each unit between the embeddings.
    """

    max_distance: float = 0.3
    max_side: float = 256
    aspects: tuple[float, float] = (0.0, 1e9)
    exclusive: bool = True
    distance_cost: float = 0.0

    def __call__(self, first: Corners, second: Corners) -> tuple[Tensor, Tensor]:
        """Pair top-left with bottom-right corners. Return boxes and scores, best first."""
        width, height = (second.points - first.points[:, None]).unbind(2)
        distance = (first.embeddings[:, None] - second.embeddings).abs()
        scores = (first.scores[:, None] + second.scores) / 2 - self.distance_cost * distance
        valid = (distance <= self.max_distance) & (scores > 0)
        valid &= (width.minimum(height) > 0) & (width.maximum(height) <= self.max_side)
        valid &= (width >= self.aspects[0] * height) & (width <= self.aspects[1] * height)
        i, j = valid.nonzero().T
        if self.exclusive:
            # Of two partners with like scores, the one with the nearer embedding is the right one.
            order = (scores - distance)[i, j].argsort(descending=True, stable=True)
            kept = order[_first_claims(i[order].tolist(), j[order].tolist())]
            i, j = i[kept], j[kept]
        scores, order = scores[i, j].sort(descending=True, stable=True)
        return torch.cat([first.points[i], second.points[j]], 1)[order], scores


def _first_claims(firsts: list[int], seconds: list[int]) -> list[int]:
    taken_first, taken_second, kept = set(), set(), []
    for index, (i, j) in enumerate(zip(firsts, seconds, strict=True)):
        if i not in taken_first and j not in taken_second:
            taken_first.add(i)
            taken_second.add(j)
            kept.append(index)
    return kept
