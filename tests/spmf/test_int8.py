import copy
import os
import subprocess
import sys

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from darkped_core.ops.folding import Kernel
from darkped_core.ops.int8 import ByteKernel, ByteMap, has_int8
from spmf.models.int8_resnet import Int8ResNet

# isort: split
from mmdet.models import ResNet

pytestmark = pytest.mark.skipif(
    not has_int8(torch.device('cpu')), reason='this PyTorch has no 8-bit convolutions here'
)


def test_rounding_a_map_by_hand():
    rounded = ByteMap.of(torch.tensor([0, 0.029, 0.031, 5.1, 9]).view(1, 5, 1, 1), peak=5.1)
    assert rounded.codes.flatten().tolist() == [0, 1, 2, 255, 255]
    assert rounded.values(torch.float32).flatten() == pytest.approx([0, 0.02, 0.04, 5.1, 5.1])


@torch.no_grad()
@pytest.mark.parametrize(('size', 'stride'), [(1, 1), (1, 2), (3, 1), (3, 2)])
@pytest.mark.parametrize('kind', ['relu', 'signed', 'plus', 'plus signed'])
def test_a_convolution_is_exact_to_half_a_step(size, stride, kind):
    torch.manual_seed(size + stride)
    conv = nn.Conv2d(24, 16, size, stride, size // 2)
    conv.weight.copy_(torch.randint(-63, 64, conv.weight.shape) / 500)[:, 0] = 63 / 500
    kernel, peak, relu = ByteKernel(Kernel(conv, None, torch.float32, None)), 3, kind != 'signed'
    for shape in ((2, 24, 9, 14), (1, 24, 1, 1), (1, 24, 33, 5)):
        x, plus = ByteMap.of(torch.rand(shape) * 2, 2), None
        expected = F.conv2d(x.values(torch.float32), conv.weight, conv.bias, stride, size // 2)
        if 'plus' in kind:
            plus = ByteMap.of(torch.rand(expected.shape), 1)._replace(zero=128 * ('signed' in kind))
            expected += plus.values(torch.float32)
        result = kernel(x, peak, relu, plus)
        expected = expected.clamp(0 if relu else -128 * result.step, peak)
        assert (result.values(torch.float32) - expected).abs().max() <= 0.501 * result.step


def test_the_largest_products_do_not_overflow_on_a_cpu_without_vnni():
    program = """
import torch
from darkped_core.ops.folding import Kernel
from darkped_core.ops.int8 import ByteKernel, ByteMap
conv = torch.nn.Conv2d(64, 16, 1, bias=False)
conv.weight.data.fill_(1)
kernel = ByteKernel(Kernel(conv, None, torch.float32, None))
print(kernel(ByteMap.of(torch.ones(1, 64, 4, 4), 1), 255, True).codes.unique().tolist())
"""
    env = {**os.environ, 'ONEDNN_MAX_CPU_ISA': 'AVX2'}
    assert subprocess.check_output([sys.executable, '-c', program], env=env, text=True) == '[64]\n'


def networks(depth=18, **options):
    """Return a stock ResNet, and ours with the same weights."""
    torch.manual_seed(0)
    options = dict(depth=depth, base_channels=16, frozen_stages=4, out_indices=(1, 3)) | options
    stock, ours = ResNet(**options), Int8ResNet(calibration_batches=2, **options)
    ours.load_state_dict(stock.state_dict(), strict=False)
    stock.eval()
    return stock, ours


def calibrated(depth=18, **options):
    stock, ours = networks(depth, **options)
    ours.train()
    for _ in range(2):
        ours(torch.randn(4, 3, 64, 64))
    ours.eval()
    return stock, ours


def error(stock, ours):
    x = torch.randn(1, 3, 64, 96)
    return max((a - b).norm() / b.norm() for a, b in zip(ours(x), stock(x), strict=True))


@pytest.mark.parametrize('depth', [18, 50])
def test_features_are_near_the_stock_ones_and_exact_in_fp32(depth, monkeypatch):
    pair = calibrated(depth)
    assert 1e-3 < error(*pair) < 0.08
    monkeypatch.setenv('DARKPED_PRECISION', 'fp32')
    assert error(*pair) < 1e-5


def test_ranges_come_from_the_first_training_batches_alone():
    stock, ours = networks()
    ours.eval()
    assert error(stock, ours) < 1e-5 and not ours.peaks.any()
    ours.train()
    batches = [scale * torch.randn(2, 3, 32, 32) for scale in (1, 3, 100)]
    for batch in batches:
        ours(batch)
    # A stage's map is the last of its layers', and the last stage's is the last of all.
    torch.testing.assert_close(ours.peaks[-1], sum(stock(b)[-1].max() for b in batches[:2]) / 2)


def test_a_saved_network_gives_the_same_and_new_weights_take_effect():
    stock, ours = calibrated()
    x, loaded = torch.randn(1, 3, 64, 64), networks()[1]
    loaded.load_state_dict(ours.state_dict())
    assert loaded(x)[1].equal(ours(x)[1]) and copy.deepcopy(ours)(x)[1].equal(ours(x)[1])
    for network in (stock, ours):
        network.layer4[1].conv2.weight.mul_(-1)
    assert error(stock, ours) < 0.08


def test_an_image_s_features_do_not_depend_on_its_batch():
    ours, x = calibrated()[1], torch.randn(3, 3, 32, 64)
    x[1:] *= 20
    torch.testing.assert_close(ours(x)[1][:1], ours(x[:1])[1], atol=0.02, rtol=0)


def test_what_learns_or_is_tapped_is_not_rounded():
    stock, ours = calibrated(frozen_stages=3)
    assert error(stock, ours) < 1e-5
    stock, ours = calibrated()
    ours(x := torch.randn(1, 3, 32, 32, requires_grad=True))[1].sum().backward()
    assert x.grad.any()
    for network in (stock, ours):
        network.layer1.register_forward_hook(lambda module, inputs, out: out / 2)
    assert error(stock, ours) < 1e-5
