"""CornerNet-Saccade's heads."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from mmengine.model import bias_init_with_prob
from mmengine.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F

import darkped_core.compat  # noqa: F401
from darkped_core.hardware import full_precision

# isort: split
from mmdet.models.dense_heads.corner_head import BiCornerPool, CornerHead

from .corner_pairs import Corners
from .corner_pool import CornerPool
from .corner_targets import STRIDE, attention_map, corner_cells, corner_heatmap, pull_and_push
from .heatmaps import BatchBoxes, covered, focal_loss, peaks, pointwise

_CORNERS = {'tl': ('top', 'left'), 'br': ('bottom', 'right')}


class Glance(NamedTuple):
    """What the network sees in one view.

    Attributes:
        corners: The top-left ones, and the bottom-right ones.
        attention: ``(H, W)`` probabilities at strides 4, 8 and 16: small, medium and large people.
    """

    corners: tuple[Corners, Corners]
    attention: list[Tensor]


def _everywhere(branch: Any, x: Tensor) -> Tensor:
    return pointwise(branch[1].conv, branch[0](x))


def _patches(x: Tensor, image: Tensor, cells: Tensor) -> Tensor:
    """Return ``(K, 9 C)``: the zero-padded 3 × 3 neighbourhoods of cells ``(K, 2)``, in float32."""
    height, width = x.shape[2:]
    steps = torch.arange(-1, 2, device=x.device)
    across, down = cells[:, 0, None, None] + steps, cells[:, 1, None, None] + steps[:, None]
    inside = (across >= 0) & (across < width) & (down >= 0) & (down < height)
    index = ((image[:, None, None] * height + down) * width + across) * inside
    rows = x.permute(0, 2, 3, 1).flatten(0, 2).index_select(0, index.flatten())
    return (rows.float() * inside.view(-1, 1)).view(len(cells), 9 * x.shape[1])


def _at(branch: Any, patches: Tensor) -> Tensor:
    first, last = branch[0].conv, branch[1].conv
    with full_precision(patches.device):
        hidden = F.linear(patches, first.weight.permute(0, 2, 3, 1).flatten(1), first.bias).relu()
        return F.linear(hidden, last.weight.flatten(1), last.bias)


@MODELS.register_module()
class SaccadeHead(CornerHead):
    """``CornerHead``'s layers, with attention maps, ignore regions and CornerNet-Saccade's losses.

    Embeddings and offsets are computed only at the corners that need them, and prediction runs
    only the last stack's heads. People are class 0; more classes serve to count parameters.

    Args:
        in_channels: Of each stack's output.
        num_feat_levels: The number of stacks.
        attention_channels: Of the level sums at strides 4, 8 and 16; empty for plain CornerNet.
        band_limits: A person whose longer side is up to the first, in pixels, belongs to the
            attention map at stride 4; up to the second, to the next; and so on.
        pool_channels: Of each direction of corner pooling.
        pool_reach: The most cells that corner pooling looks over. With a training crop's width,
            a whole image is pooled as its crops were.
        gaussian_iou: Sets the radius of the Gaussians.
        loss_weights: Changes to δ (``pull``), η (``push``), γ (``offset``) and ``attention``.
    """

    takes_bf16 = True

    def __init__(
        self,
        in_channels: int = 256,
        num_feat_levels: int = 3,
        num_classes: int = 1,
        attention_channels: Sequence[int] = (256, 384, 384),
        band_limits: Sequence[float] = (32, 96, 256),
        pool_channels: int = 128,
        pool_reach: int | None = None,
        gaussian_iou: float = 0.5,
        loss_weights: dict[str, float] | None = None,
        **options: Any,
    ) -> None:
        self.attention_channels, self.pool = attention_channels, (pool_channels, pool_reach)
        super().__init__(num_classes, in_channels, num_feat_levels, **options)
        self.bands = list(zip([0, *band_limits], band_limits, strict=False))
        self.gaussian_iou = gaussian_iou
        defaults = {'heatmap': 1.0, 'pull': 0.1, 'push': 0.1, 'offset': 1.0, 'attention': 1 / 3}
        self.loss_weights = defaults | (loss_weights or {})

    def _init_layers(self) -> None:
        width, stacks = self.in_channels, range(self.num_feat_levels)
        for corner, directions in _CORNERS.items():
            pools = [BiCornerPool(width, directions, self.pool[0], width) for _ in stacks]
            for pool in pools:
                pool.direction1_pool, pool.direction2_pool = (
                    CornerPool(direction, self.pool[1]) for direction in directions
                )
            setattr(self, f'{corner}_pool', nn.ModuleList(pools))
            for name, outputs in (('heat', self.num_classes), ('off', 2), ('emb', 1)):
                branches = (self._make_layers(outputs, width, width) for _ in stacks)
                setattr(self, f'{corner}_{name}', nn.ModuleList(branches))
        self.attention = nn.ModuleList(
            nn.ModuleList(self._make_layers(1, level, width) for level in self.attention_channels)
            for _ in stacks
        )

    def init_weights(self) -> None:
        super().init_weights()
        for branch in (branch for stack in self.attention for branch in stack):  # type: ignore[attr-defined]
            branch[1].conv.reset_parameters()
            nn.init.constant_(branch[1].conv.bias, bias_init_with_prob(0.1))

    def _branches(self, corner: str, stack: int) -> list[Any]:
        return [getattr(self, f'{corner}_{name}')[stack] for name in ('pool', 'heat', 'off', 'emb')]

    def _attend(self, stack: int, levels: Sequence[Tensor]) -> list[Tensor]:
        branches: Any = self.attention[stack]
        return [_everywhere(b, level)[:, 0] for b, level in zip(branches, levels, strict=False)]

    def loss(self, x: Sequence[Sequence[Tensor]], samples: Sequence[Any]) -> dict[str, Tensor]:
        """Return the detection terms of Equation 14, and attention's, averaged over the stacks."""
        shape, device = x[0][0].shape, x[0][0].device
        people = BatchBoxes.of(samples, 'gt_instances', device)
        regions = BatchBoxes.of(samples, 'ignored_instances', device)
        cells, offsets = corner_cells(people.boxes, shape)
        heatmaps = [corner_heatmap(people, own, shape, self.gaussian_iou) for own in cells]
        # An ignored person's corners lie on the region's edge, so it grows by a cell.
        cared = 1 - covered(regions, shape, STRIDE, margin=1)
        attention = []
        for k, level in enumerate(x[0][1 : 1 + len(self.attention_channels)]):
            target = attention_map(people, level.shape, STRIDE << k, self.bands[k])
            attention.append((target, 1 - covered(regions, level.shape, STRIDE << k)))

        terms: dict[str, list[Tensor]] = defaultdict(list)
        for stack, (output, *levels) in enumerate(x):
            embeddings = []
            for k, corner in enumerate(_CORNERS):
                pool, heat, offset, embedding = self._branches(corner, stack)
                pooled = pool(output)
                terms['heatmap'].append(
                    focal_loss(_everywhere(heat, pooled)[:, 0], heatmaps[k], cared)
                )
                patches = _patches(pooled, people.image, cells[k])
                error = F.smooth_l1_loss(_at(offset, patches), offsets[k], reduction='sum')
                terms['offset'].append(error / max(len(patches), 1))
                embeddings.append(_at(embedding, patches)[:, 0])
            pull, push = pull_and_push(embeddings[0], embeddings[1], people.image)
            terms['pull'].append(pull)
            terms['push'].append(push)
            for logits, wanted in zip(self._attend(stack, levels), attention, strict=True):
                terms['attention'].append(focal_loss(logits, *wanted))
        return {
            f'loss_{name}': self.loss_weights[name] * torch.stack(parts).sum() / len(x)
            for name, parts in terms.items()
        }

    def glance(
        self, x: Sequence[Sequence[Tensor]], most: int, least_score: float, attend: bool
    ) -> list[Glance]:
        """Return for each view its best corners, and its attention maps if ``attend`` is set."""
        output, *levels = x[-1]
        kinds = []
        for corner in _CORNERS:
            pool, heat, offset, embedding = self._branches(corner, -1)
            pooled = pool(output)
            scores = peaks(_everywhere(heat, pooled)[:, :1].sigmoid()).flatten(1)
            scores, index = scores.topk(min(most, scores.shape[1]))
            image, rank = (scores >= least_score).nonzero().T
            index, width = index[image, rank], output.shape[3]
            cells = torch.stack([index % width, index // width], 1)
            patches = _patches(pooled, image, cells)
            points = (cells + _at(offset, patches)) * STRIDE
            counts = image.bincount(minlength=len(output)).tolist()
            columns = points, scores[image, rank], _at(embedding, patches)[:, 0]
            kinds.append(list(map(Corners, *(column.cpu().split(counts) for column in columns))))
        maps = [logits.sigmoid().cpu() for logits in self._attend(-1, levels)] if attend else []
        return [
            Glance(corners, [level[k] for level in maps])
            for k, corners in enumerate(zip(kinds[0], kinds[1], strict=True))
        ]
