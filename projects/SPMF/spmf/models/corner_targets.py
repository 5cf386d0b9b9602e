"""CornerNet-Saccade's targets, and its losses on embeddings, for a whole batch at once."""

from collections.abc import Sequence

from torch import Tensor

from .heatmaps import BatchBoxes, axes, cell_of, paint

STRIDE = 4


def gaussian_radius(sides: Tensor, iou: float) -> Tensor:
    """Return how far ``(K,)`` both corners of boxes with ``sides (K, 2)`` may stray at this IoU.

    Of moving, growing and shrinking the box, shrinking always loses the most.
    """
    total, area = sides.sum(1), sides.prod(1)
    return (total - (total**2 - 4 * (1 - iou) * area).sqrt()) / 4


def corner_cells(boxes: Tensor, shape: Sequence[int]) -> tuple[Tensor, Tensor]:
    """Return the cells of the top-left and bottom-right corners, and their offsets by Equation 6.

    Both are ``(2, K, 2)``: the corner, the box, then x and y.
    """
    points = boxes.view(-1, 2, 2).transpose(0, 1) / STRIDE
    cells = cell_of(points, shape)
    return cells, points - cells


def corner_heatmap(people: BatchBoxes, cells: Tensor, shape: Sequence[int], iou: float) -> Tensor:
    """Return ``(B, H, W)`` with a Gaussian at each of ``cells (K, 2)``, and 1 at its middle."""
    sides = ((people.boxes[:, 2:] - people.boxes[:, :2]) / STRIDE).ceil()
    radius = gaussian_radius(sides, iou).floor()[:, None]
    sigma = (2 * radius + 1) / 6
    away = (
        axis - cell[:, None] for axis, cell in zip(axes(shape, cells.device), cells.T, strict=True)
    )
    along_x, along_y = ((-(d**2) / (2 * sigma**2)).exp() * (d.abs() <= radius) for d in away)
    return paint(along_x, along_y, people.image, shape[0])


def attention_map(
    people: BatchBoxes, shape: Sequence[int], stride: int, band: tuple[float, float]
) -> Tensor:
    """Return ``(B, H, W)`` with 1 at the centre of each box whose longer side is in ``band``."""
    longer = (people.boxes[:, 2:] - people.boxes[:, :2]).amax(1)
    x, y = cell_of((people.boxes[:, :2] + people.boxes[:, 2:]) / (2 * stride), shape).T
    own = ((longer > band[0]) & (longer <= band[1])).float()
    target = own.new_zeros(shape[0], shape[-2], shape[-1])
    return target.index_put_((people.image, y, x), own, accumulate=True).clamp_(max=1)


def pull_and_push(first: Tensor, second: Tensor, image: Tensor) -> tuple[Tensor, Tensor]:
    """Return Equations 7 and 8, summed over the images as in CornerNet's code.

    Args:
        first: ``(K,)`` the embedding of each person's top-left corner.
        second: ``(K,)`` that of the bottom-right one.
        image: ``(K,)`` the image of each.
    """
    together = image[:, None] == image
    count, mean = together.sum(1), (first + second) / 2
    pull = ((first - mean) ** 2 + (second - mean) ** 2) / count
    others = together.fill_diagonal_(False)
    push = ((1 - (mean[:, None] - mean).abs()).relu() * others).sum(1)
    return pull.sum(), (push / (count * (count - 1)).clamp(min=1)).sum()
