import copy
import pickle

import pytest
import torch
from mmcv.cnn import ConvWS2d
from mmengine.model import ExponentialMovingAverage
from torch import nn

from darkped_core.ops import folding
from darkped_core.ops.folding import convolve, fold_layers


def networks(*layers):
    """Return the layers as they are, and a folded copy."""
    torch.manual_seed(0)
    plain = nn.Sequential(*layers or (nn.Conv2d(4, 8, 3, 1, 1), nn.BatchNorm2d(8), nn.ReLU()))
    for name, value in plain.state_dict().items():
        if value.ndim == 1:
            value.uniform_(0.5 if 'var' in name else -1, 1)
    fold_layers(folded := copy.deepcopy(plain))
    return plain.eval(), folded.eval()


@torch.no_grad()
def assert_agree(plain, folded, shape=(2, 4, 9, 14)):
    x = torch.randn(shape)
    torch.testing.assert_close(folded(x), plain(x), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize('onednn', [True, False])
@pytest.mark.parametrize(
    'conv',
    [
        nn.Conv2d(4, 8, 3, 2, 1, bias=False),
        nn.Conv2d(4, 8, (1, 3), (2, 1), (0, 2), 2, groups=2),
        nn.Conv2d(4, 8, 3, padding='same'),
        nn.Conv2d(4, 8, 3, padding=1, padding_mode='reflect'),
        nn.ConvTranspose2d(4, 8, 3, 2, 1, 1),
        ConvWS2d(4, 8, 3),
    ],
)
def test_any_convolution_gives_its_own_result(conv, onednn, monkeypatch):
    if not onednn:
        monkeypatch.setattr(folding, 'has_onednn', lambda: False)
    pair = networks(conv, nn.BatchNorm2d(8), nn.ReLU(), nn.Conv2d(8, 3, 1), nn.GroupNorm(1, 3))
    for side in (5, 6, 7, 30, 5):
        assert_agree(*pair, (2, 4, side, 11))


@torch.no_grad()
@pytest.mark.parametrize('relu', [True, False])
def test_a_skip_connection_is_added_before_the_relu_and_left_unchanged(relu):
    (conv, norm, _), x, skip = networks()[0], torch.randn(2, 4, 5, 6), torch.randn(2, 8, 5, 6)
    expected, before = norm(conv(x)) + skip, skip.clone()
    result = convolve(x, conv, norm, relu, skip)
    torch.testing.assert_close(result, expected.relu() if relu else expected, atol=1e-5, rtol=1e-5)
    assert skip.equal(before)


def test_the_norm_does_not_run_apart(monkeypatch):
    monkeypatch.delattr('torch.nn.functional.batch_norm')
    with torch.no_grad():
        assert networks()[1](torch.rand(1, 4, 3, 3)).shape == (1, 8, 3, 3)


def test_folded_weights_follow_every_kind_of_update():
    plain, folded = networks()
    x = torch.randn(4, 4, 6, 6)

    def step(model):
        model.train()(x).square().mean().backward()
        torch.optim.SGD(model.parameters(), 0.5).step()
        model.eval()

    def load(model):
        model.load_state_dict({name: 2 * value for name, value in model.state_dict().items()})

    def refresh_statistics(model):
        model[1].training = True
        with torch.no_grad():
            model(x + 3)
        model[1].training = False

    def swap_in_an_average(model):
        model[0].weight.data.neg_()
        model.eval()

    assert_agree(plain, folded)
    for update in (step, load, refresh_statistics, swap_in_an_average):
        update(plain), update(folded)
        assert_agree(plain, folded)


def test_a_model_that_has_predicted_can_be_copied_averaged_and_trained():
    plain, folded = networks()
    with torch.inference_mode():
        assert_agree(plain, folded)
    assert_agree(plain, pickle.loads(pickle.dumps(folded)))
    assert_agree(plain, ExponentialMovingAverage(folded))
    # Frozen layers pass gradients on, and feed those that learn.
    x, head = torch.rand(2, 4, 9, 14), nn.Conv2d(8, 1, 1)
    head(folded.requires_grad_(False)(x)).sum().backward()
    gradients = [torch.autograd.grad(m(x.requires_grad_()).sum(), x) for m in (plain, folded)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize('layer', [0, 1, 2])
def test_a_hook_on_any_layer_still_runs(layer):
    pair = networks()
    for model in pair:
        model[layer].register_forward_hook(lambda _, __, output: 1 - output)
    assert_agree(*pair)


@pytest.mark.parametrize('inputs', [3, 8, 12])
def test_a_thin_strided_convolution_has_the_right_gradient(inputs):
    plain, folded = networks(nn.Conv2d(inputs, 16, 1, 2))
    x = torch.rand(16, inputs, 64, 63)
    plain.double()(x.double()).square().mean().backward()
    folded(x.contiguous(memory_format=torch.channels_last)).square().mean().backward()
    expected = plain[0].weight.grad.float()
    torch.testing.assert_close(folded[0].weight.grad, expected, atol=1e-4, rtol=1e-4)
