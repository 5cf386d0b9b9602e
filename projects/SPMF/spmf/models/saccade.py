"""Saccades: glance at a reduced image, then look closely wherever somebody may be."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from darkped_core.errors import DarkpedError
from darkped_core.ops.nms import merge_votes
from darkped_core.ops.soft_nms import soft_nms

from ..window import Window
from .corner_head import Glance
from .corner_pairs import Pairing
from .corner_targets import STRIDE
from .heatmaps import peaks

# Takes views (B, 3, H, W), the most corners of a kind in each, and whether attention is wanted.
Network = Callable[[Tensor, int, bool], list[Glance]]
_COARSEST_STRIDE, _LARGEST_VIEW, _SAME_SCALE = 32, 2048, 1.25
_SURE = 0.3
_CROWD = 'A view has more confident corners than test_cfg.corners, so people may be dropped.'


class View(NamedTuple):
    """A window on the image: ``left``, ``top``, ``width`` and ``height`` count rescaled pixels."""

    scale: float
    left: int
    top: int
    width: int
    height: int

    def pixels(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Cut the view from ``(3, H, W)``, with zeros beyond the image.

        Returns:
            The view, and the factor and shift ``(2,)`` that take its points back to the image.
        """
        size = np.array(self[3:])
        low, high, extent, before = Window.of(image.shape[:0:-1], self.scale, self[1:3], size)
        part = image[None, :, low[1] : high[1], low[0] : high[0]]
        if (extent != high - low).any():
            part = F.interpolate(part, extent[::-1].tolist(), mode='bilinear', antialias=True)
        after, factor = size - before - extent, (high - low) / extent
        view = F.pad(part[0], [int(side[k]) for k in (0, 1) for side in (before, after)])
        return view, torch.tensor(factor).float(), torch.tensor(low - before * factor).float()


@dataclass(frozen=True)
class Saccades:
    """How CornerNet-Saccade searches an image. It is the detector's ``test_cfg``.

    Attributes:
        mode: ``'saccade'``, or ``'whole'`` for the overviews alone.
        crop_size: The side of a training crop, in pixels.
        overview_scale: Of the finest overview. At 0.5, a 50 px person is 25 px tall there.
        overview_step: Each further overview is so much smaller, until one fits a crop's height.
        overview_sides: If given, the overviews have these longer sides instead, whatever the
            image's size. CornerNet-Saccade's own are 255 and 192.
        corners: The most corners of each kind, for each crop's worth of pixels.
        corner_thr: The least score of a corner.
        pairing: The arguments of ``Pairing``.
        attention_thr: An attention peak above this gets a close look.
        revisit_thr: So does a box of an overview.
        overview_thr: A box of an overview counts as a detection above this.
        look_height: A close look makes a person about so many pixels tall, where ...
        max_scale: ... that magnifies the image no more than this.
        band_heights: The usual height on each attention map, finest first.
        max_crops: The most close looks; by default, as many as it takes.
        batch_size: Crops to run at once.
        mirror: Search the mirrored image too.
        votes: A person's score is the mean of their best so many sightings, so that what only
            one view saw loses rank.
        sigma: Of the Gaussian soft-NMS.
        score_thr: The least score of a detection.
    """

    mode: str = 'saccade'
    crop_size: int = 255
    overview_scale: float = 0.5
    overview_step: float = 4
    overview_sides: Sequence[int] = ()
    corners: int = 48
    corner_thr: float = 0.05
    pairing: dict = field(default_factory=dict)
    attention_thr: float = 0.3
    revisit_thr: float = 0.3
    overview_thr: float = 0.3
    look_height: float = 128
    max_scale: float = 1.5
    band_heights: Sequence[float] = (24, 64, 176)
    max_crops: int | None = None
    batch_size: int = 8
    mirror: bool = False
    votes: int = 1
    sigma: float = 0.7
    score_thr: float = 0.05

    def __post_init__(self) -> None:
        if self.mode not in ('saccade', 'whole') or self.overview_step <= 1:
            raise DarkpedError(
                "test_cfg needs a mode of 'saccade' or 'whole', and an overview_step above 1."
            )

    def overviews(self, width: int, height: int) -> Iterator[View]:
        """Yield views that show the whole image at each scale; a very large one takes several."""
        scales = [side / max(width, height) for side in self.overview_sides] or [
            self.overview_scale
        ]
        while not self.overview_sides and scales[-1] * height > self.crop_size:
            scales.append(scales[-1] / self.overview_step)
        for scale in scales:
            for top, tall in self._spans(round(height * scale)):
                for left, wide in self._spans(round(width * scale)):
                    yield View(scale, left, top, wide, tall)

    def _spans(self, length: int) -> list[tuple[int, int]]:
        padded = max(math.ceil(length / _COARSEST_STRIDE), 1) * _COARSEST_STRIDE
        size = min(padded, max(_LARGEST_VIEW, 4 * self.crop_size))
        # Neighbours overlap by a crop, so that one of them holds each person whole.
        count = math.ceil((padded - size) / (size - self.crop_size)) if padded > size else 0
        return [(round(start), size) for start in np.linspace(0, padded - size, count + 1)]

    def close_looks(self, spots: Tensor) -> list[View]:
        """Return crops for spots ``(N, 3)``, best first: x, y and height in the image.

        A spot needs none if an earlier crop of about the right scale holds it whole.
        """
        x, y, height = spots.double().numpy().T
        scale = np.minimum(self.look_height / height, self.max_scale)
        waiting, half = np.ones(len(spots), bool), self.crop_size / 2
        views: list[View] = []
        while waiting.any() and len(views) != self.max_crops:
            k = waiting.argmax()
            zoom = float(scale[k])
            corner = round(x[k] * zoom - half), round(y[k] * zoom - half)
            views.append(View(zoom, *corner, self.crop_size, self.crop_size))
            # The larger of the two distances: the original takes the smaller, and so one spot
            # erases everybody in its row.
            reach = (np.maximum(abs(x - x[k]), abs(y - y[k])) + 0.7 * height) * zoom
            waiting &= (reach > half) | (abs(np.log(scale / zoom)) > math.log(_SAME_SCALE))
            waiting[k] = False
        return views

    def _look(
        self, network: Network, image: Tensor, views: Sequence[View], attend: bool
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield for views of one size their boxes ``(N, 5)`` and attention spots ``(M, 4)``.

        Both are in the image's pixels, and end with the score.
        """
        cuts = [view.pixels(image) for view in views]
        size = torch.tensor(views[0][3:])
        most = self.corners * math.ceil(size.prod() / (self.crop_size + 1) ** 2)
        glances = network(torch.stack([cut[0] for cut in cuts]), most, attend)
        pairing = Pairing(**{'max_side': self.crop_size, **self.pairing})
        limit = torch.tensor([image.shape[2], image.shape[1]])
        for (_, factor, shift), glance in zip(cuts, glances, strict=True):
            # A full overview is no loss in saccade mode, where attention leads to close looks.
            if not attend and any((own.scores > _SURE).sum() == most for own in glance.corners):
                warnings.warn(_CROWD, stacklevel=1)
            boxes, scores = pairing(*glance.corners)
            # A box that ends at the view's edge is cut off, unless the image ends there too.
            cut_off = (boxes[:, :2] < STRIDE) & (shift > factor)
            cut_off |= (boxes[:, 2:] > size - STRIDE) & ((size + 1) * factor + shift < limit)
            boxes = boxes * factor.repeat(2) + shift.repeat(2)
            spots = [torch.zeros(0, 4)]
            for k, attention in enumerate(glance.attention):
                y, x = (peaks(attention[None, None])[0, 0] > self.attention_thr).nonzero().T
                centres = (torch.stack([x, y], 1) + 0.5) * (STRIDE << k) * factor + shift
                heights = factor[1].expand(len(x)) * self.band_heights[k]
                spots.append(torch.column_stack([centres, heights, attention[y, x]]))
            yield torch.column_stack([boxes, scores])[~cut_off.any(1)], torch.cat(spots)

    def _sightings(self, network: Network, image: Tensor) -> Tensor:
        saccade = self.mode == 'saccade'
        views = self.overviews(image.shape[2], image.shape[1])
        seen = [next(self._look(network, image, [view], saccade)) for view in views]
        found, spots = (torch.cat(parts) for parts in zip(*seen, strict=True))
        if saccade:
            again = _best_first(found[found[:, 4] > self.revisit_thr])
            longer = (again[:, 2:4] - again[:, :2]).amax(1)
            boxed = torch.column_stack([(again[:, :2] + again[:, 2:4]) / 2, longer])
            crops = self.close_looks(torch.cat([boxed, _best_first(spots)[:, :3]]))
            parts = [found[found[:, 4] > self.overview_thr]]
            for start in range(0, len(crops), self.batch_size):
                batch = crops[start : start + self.batch_size]
                parts += [boxes for boxes, _ in self._look(network, image, batch, False)]
            found = torch.cat(parts)
        return found

    def __call__(self, network: Network, image: Tensor) -> tuple[Tensor, Tensor]:
        """Return the boxes ``(N, 4)`` and scores in an image ``(3, H, W)``, best first."""
        found = self._sightings(network, image)
        if self.mirror:
            mirrored = self._sightings(network, image.flip(2))
            mirrored[:, [2, 0]] = image.shape[2] - mirrored[:, [0, 2]]
            found = torch.cat([found, mirrored])
        boxes, scores = found[:, :4], found[:, 4]
        if self.votes > 1:
            boxes, scores = merge_votes(boxes, scores, 0.5, self.votes)
        kept, scores = soft_nms(boxes, scores, self.sigma, self.score_thr)
        return boxes[kept], scores


def _best_first(rows: Tensor) -> Tensor:
    return rows[rows[:, -1].argsort(descending=True, stable=True)]
