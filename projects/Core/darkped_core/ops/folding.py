"""Folding batch norms into the convolutions before them, for a model that only predicts."""

import itertools

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_weights


@torch.no_grad()
def fold_norms(model: nn.Module) -> nn.Module:
    """Fold in place each batch norm that a module lists straight after a 2-D convolution.

    mmcv's ``fuse_conv_bn`` passes over transposed convolutions, and pairs a norm with any earlier
    convolution, whatever lies between them.
    """
    for parent in list(model.modules()):
        children = list(parent.named_children())
        for (_, conv), (name, norm) in itertools.pairwise(children):
            if isinstance(conv, nn.Conv2d | nn.ConvTranspose2d) and isinstance(
                norm, nn.BatchNorm2d
            ):
                conv.weight, conv.bias = fuse_conv_bn_weights(
                    conv.weight,
                    conv.bias,
                    norm.running_mean,  # type: ignore[arg-type]
                    norm.running_var,  # type: ignore[arg-type]
                    norm.eps,
                    norm.weight,
                    norm.bias,
                    transpose=conv.transposed,
                )
                setattr(parent, name, nn.Identity())
    return model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
