"""The blocks of an hourglass: SCSAB, and the plain residual block that it replaces."""

from typing import Any

import torch
from mmcv.cnn import ConvModule
from torch import Tensor, nn
from torch.nn import functional as F

from darkped_core.ops.folding import Folding, convolve


def conv_norm(
    inputs: int, outputs: int, size: int, stride: int = 1, relu: bool = True
) -> nn.Module:
    """Return a convolution with batch norm that keeps the size, but for its stride."""
    activation = {'type': 'ReLU'} if relu else None
    return ConvModule(
        inputs, outputs, size, stride, size // 2, norm_cfg={'type': 'BN'}, act_cfg=activation
    )


class _Residual(Folding):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        same = inputs == outputs and stride == 1
        self.skip = nn.Identity() if same else conv_norm(inputs, outputs, 1, stride, relu=False)

    def finish(self, last: Any, inner: Tensor, x: Tensor) -> Tensor:
        """Apply the branch's last ``conv_norm`` to ``inner``, and add the block's input."""
        return convolve(inner, last.conv, last.norm, relu=True, plus=self.skip(x))


class ResidualBlock(_Residual):
    """Two 3 × 3 convolutions and a skip connection, as in Hourglass-54."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__(inputs, outputs, stride)
        self.first = conv_norm(inputs, outputs, 3, stride)
        self.second = conv_norm(outputs, outputs, 3, relu=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.finish(self.second, self.first(x), x)


class SelfCalibratedConv(Folding):
    """The self-calibrated convolution of Liu et al. (2020): K4(K3(x) · σ(x + up(K2(pool(x))))).

    The pooled map may be one cell of one image, of which batch norm would leave nothing, so K2 is
    normalised over its channels.
    """

    def __init__(self, channels: int, stride: int = 1, pooling: int = 4) -> None:
        super().__init__()
        self.pooling = pooling
        self.k2 = nn.Conv2d(channels, channels, 3, padding=1, bias=False)
        self.k2_norm = nn.LayerNorm(channels)
        self.k3 = conv_norm(channels, channels, 3, relu=False)
        self.k4 = conv_norm(channels, channels, 3, stride)

    def forward(self, x: Tensor) -> Tensor:
        context = convolve(F.avg_pool2d(x, self.pooling, ceil_mode=True), self.k2)
        context = self.k2_norm(context.permute(0, 2, 3, 1)).permute(0, 3, 1, 2).to(x.dtype)
        return self.k4(self.k3(x) * (x + F.interpolate(context, x.shape[2:])).sigmoid_())


class SplitAttention(nn.Module):
    """The split attention of Zhang et al. (2020) at radix 2: a softmax over two maps, by channel.

    Layer norm stands in for the batch norm of the pooled vector, which fails on one image.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = max(channels // 2, 32)
        self.logits = nn.Sequential(
            nn.Linear(channels, hidden),
            nn.LayerNorm(hidden),
            nn.ReLU(),
            nn.Linear(hidden, 2 * channels),
        )

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        pooled = F.adaptive_avg_pool2d(first + second, 1).flatten(1)
        weights = self.logits(pooled).unflatten(1, (2, -1)).softmax(1).to(first.dtype)
        return torch.addcmul(second, first - second, weights[:, 0, :, None, None])


class SCSAB(_Residual):
    """The self-calibrated split attention block.

    Two 1 × 1 convolutions make two splits. One passes a plain 3 × 3 convolution and the other a
    self-calibrated one. Split attention blends them, and a 1 × 1 convolution leads to the sum
    with the skip connection.

    Args:
        width: Each split's channels, as a share of the mean of ``inputs`` and ``outputs``.
    """

    def __init__(self, inputs: int, outputs: int, stride: int = 1, width: float = 0.5) -> None:
        super().__init__(inputs, outputs, stride)
        inner = max(8, round(width * (inputs + outputs) / 16) * 8)
        self.plain = nn.Sequential(conv_norm(inputs, inner, 1), conv_norm(inner, inner, 3, stride))
        self.calibrated = nn.Sequential(
            conv_norm(inputs, inner, 1), SelfCalibratedConv(inner, stride)
        )
        self.attention = SplitAttention(inner)
        self.expand = conv_norm(inner, outputs, 1, relu=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.finish(self.expand, self.attention(self.plain(x), self.calibrated(x)), x)
