"""SECOND (Yan et al., 2018): sparse 3-D convolutions before the map from above."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from mmengine.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F

from darkped_core.errors import DarkpedError
from darkped_core.hardware import full_precision, working_dtype
from darkped_core.ops.sparse import gather_conv, submanifold_conv
from darkped_core.ops.sparse3d import SparseVolume
from darkped_core.ops.voxels import Voxels

from .grid_detector import GridDetector

SCOPE = 'mmdet3d'


class _SparseBlock(nn.Sequential):
    """A sparse convolution, batch norm and ReLU; submanifold unless it has a stride."""

    def __init__(
        self, inputs: int, outputs: int, momentum: float, **geometry: Sequence[int]
    ) -> None:
        super().__init__(
            _Kernel(inputs, outputs, **geometry), nn.BatchNorm1d(outputs, 1e-3, momentum)
        )

    def finish(self, x: Tensor) -> Tensor:
        norm: Any = self[1]
        # One voxel in a whole batch has no statistics.
        learning = norm.training and len(x) > 1
        statistics = norm.running_mean, norm.running_var, norm.weight, norm.bias
        return F.batch_norm(x, *statistics, learning, norm.momentum, norm.eps).relu_()


class _Kernel(nn.Module):
    """The weight ``(C_out, z, y, x, C_in)``, as spconv 2 has it, and both ways to apply it."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: Sequence[int] = (3, 3, 3),
        stride: Sequence[int] | None = None,
        padding: Sequence[int] = (1, 1, 1),
    ) -> None:
        super().__init__()
        self.kernel, self.stride, self.padding = kernel, stride, padding
        bound = 1 / math.sqrt(inputs * math.prod(kernel))
        self.weight = nn.Parameter(torch.empty(outputs, *kernel, inputs).uniform_(-bound, bound))
        # In a list, so that it stays out of the state dict, which is the same for both back ends.
        self._spconv: list[Any] = []

    def adopt(self, weight: Tensor) -> Tensor:
        """Bring a weight in mmcv's layout, ``(z, y, x, C_in, C_out)``, into ours."""
        theirs = weight.ndim == 5 and weight.shape != self.weight.shape
        return weight.movedim(4, 0) if theirs else weight

    def forward(self, x: Tensor, volume: SparseVolume) -> tuple[Tensor, SparseVolume]:
        x, weight = (
            F.pad(x, (0, 0, 0, volume.rows - len(x))),
            self.weight.flatten(1, 3).permute(1, 2, 0),
        )
        if self.stride is None:
            x = submanifold_conv(x, volume.neighbours, weight)
        else:
            volume, forth, back = volume.strided(self.kernel, self.stride, self.padding)
            x = gather_conv(x, forth, back, weight)
        return x[: len(volume.coords)], volume

    def by_spconv(self, tensor: Any, spconv: Any) -> Any:
        """Do the same on spconv's ``SparseConvTensor``."""
        if not self._spconv:
            sizes = self.weight.shape[4], self.weight.shape[0], self.kernel
            if self.stride is None:
                key = f'subm{tensor.spatial_shape[0]}'
                self._spconv.append(
                    spconv.SubMConv3d(*sizes, padding=1, bias=False, indice_key=key)
                )
            else:
                self._spconv.append(
                    spconv.SparseConv3d(*sizes, self.stride, self.padding, bias=False)
                )
        self._spconv[0].weight = self.weight
        return self._spconv[0].train(self.training)(tensor)


@MODELS.register_module()
class SparseMiddleEncoder(nn.Module):
    """MMDetection3D's ``SparseEncoder``, with the same weights, in torch alone.

    Args:
        sparse_shape: The grid's size along z, y and x.
        channels: Of each stage's convolutions. Each stage but the first starts by halving the grid.
        backend: ``'torch'``, or ``'spconv'``, which trains only on a GPU.
        momentum: Of the batch norms.
    """

    def __init__(
        self,
        sparse_shape: Sequence[int],
        in_channels: int = 3,
        channels: Sequence[Sequence[int]] = ((16,), (32, 32, 32), (64, 64, 64), (64, 64, 64)),
        out_channels: int = 128,
        backend: str = 'torch',
        momentum: float = 0.01,
    ) -> None:
        super().__init__()
        if backend not in ('torch', 'spconv'):
            raise DarkpedError(f"The sparse backend is 'torch' or 'spconv', not {backend!r}.")
        self.sparse_shape, self.backend, width = sparse_shape, backend, channels[0][0]
        self.conv_input, self.encoder_layers = (
            _SparseBlock(in_channels, width, momentum),
            nn.Sequential(),
        )
        for stage, widths in enumerate(channels):
            blocks = nn.Sequential()
            for outputs in widths:
                halving = {'stride': (2, 2, 2), 'padding': (int(stage < 3), 1, 1)}
                blocks.append(
                    _SparseBlock(
                        width, outputs, momentum, **(halving if stage and not blocks else {})
                    )
                )
                width = outputs
            self.encoder_layers.add_module(f'encoder_layer{stage + 1}', blocks)
        squeeze = {'kernel': (3, 1, 1), 'stride': (2, 1, 1), 'padding': (0, 0, 0)}
        self.conv_out = _SparseBlock(width, out_channels, momentum, **squeeze)

    def forward(self, features: Tensor, coords: Tensor, batch_size: int) -> Tensor:
        """Map voxels ``(N, C)`` at ascending ``coords (N, 4)`` to ``(B, C_out × depth, H, W)``."""
        blocks: Any = [module for module in self.modules() if isinstance(module, _SparseBlock)]
        volume = SparseVolume(coords, self.sparse_shape)
        dtype = working_dtype(features.device)
        if self.backend == 'spconv' and len(features):
            features, volume = self._by_spconv(blocks, features, coords, batch_size)
        else:
            for block in blocks:
                # The first layer sees positions, which bf16 would round to 25 cm at 35 m.
                with full_precision(features.device):
                    features, volume = block[0](features, volume)
                features = block.finish(features).to(dtype)
        (depth, height, width), (scan, z, y, x) = volume.shape, volume.coords.T
        canvas = features.new_zeros(batch_size * height * width * depth, features.shape[1])
        canvas = canvas.index_copy_(0, ((scan * height + y) * width + x) * depth + z, features)
        canvas = canvas.view(batch_size, height, width, depth, -1).transpose(3, 4).flatten(3)
        return canvas.permute(0, 3, 1, 2)

    def _by_spconv(
        self, blocks: Any, features: Tensor, coords: Tensor, batch_size: int
    ) -> tuple[Tensor, SparseVolume]:
        try:
            import spconv.pytorch as spconv
        except ImportError as error:
            raise DarkpedError(
                "backend='spconv' needs spconv: pip install 'darkped[spconv]'. Or use 'torch'."
            ) from error
        if self.training and torch.is_grad_enabled() and not features.is_cuda:
            raise DarkpedError("spconv trains only on a GPU. Use backend='torch'.")
        tensor = spconv.SparseConvTensor(
            features, coords.int().contiguous(), self.sparse_shape, batch_size
        )
        with full_precision(features.device):
            for block in blocks:
                tensor = block[0].by_spconv(tensor, spconv)
                tensor = tensor.replace_feature(block.finish(tensor.features))
        return tensor.features, SparseVolume(tensor.indices.long(), tensor.spatial_shape)


@MODELS.register_module()
class SecondDetector(GridDetector):
    """SECOND; with an ``iou_head``, SECOND-IoU."""

    def __init__(
        self, middle_encoder: dict[str, Any], max_num_points: int = 5, **options: Any
    ) -> None:
        super().__init__(middle_encoder=middle_encoder, max_num_points=max_num_points, **options)
        self.point_fields = middle_encoder.get('in_channels', 3)

    def encode(self, voxels: Voxels) -> Tensor:
        total = voxels.points.new_zeros(len(voxels.counts), voxels.points.shape[1])
        return total.index_add_(0, voxels.owner, voxels.points) / voxels.counts[:, None]

    def from_above(self, features: Tensor, coords: Tensor, batch_size: int) -> Tensor:
        return self.middle_encoder(features, coords, batch_size)
