import pytest
import torch
from torch import nn
from torch.nn import functional as F

from spmf.models.blocks import SCSAB, SelfCalibratedConv, SplitAttention
from spmf.models.corner_pool import corner_pool
from spmf.models.corner_targets import attention_map, gaussian_radius
from spmf.models.heatmaps import BatchBoxes
from spmf.models.retinex import EnhanceNet, RetinexNeck
from tests.helpers import build, image_sample, last_stage


def count(module):
    return sum(weight.numel() for weight in module.parameters())


def test_retinexnet_has_its_authors_parameters():
    neck = RetinexNeck()
    assert (count(neck.decom), count(neck.enhance)) == (207_748, 236_865)


@pytest.mark.parametrize(
    ('config', 'expected', 'share'),
    [
        ('spmf_hourglass54', 116_969_339, 0),
        ('spmf', 100.74e6, 0.02),
        ('spmf_lite', 50.18e6, 0.02),
        ('cornernet', 201.04e6, 0.001),
    ],
)
def test_detectors_have_the_papers_parameters_with_80_classes(config, expected, share):
    model = last_stage(f'spmf/{config}.py', **{'model.detector.bbox_head.num_classes': 80}).model
    with torch.device('meta'):
        assert abs(count(build(model.detector)) - expected) <= share * expected


def test_enhance_net_is_the_published_concatenation():
    net, x = EnhanceNet(8), torch.rand(2, 4, 24, 40)
    encoded = [net.first(x)]
    for layer in net.down:
        encoded.append(layer(encoded[-1]))
    decoded = [encoded.pop()]
    for layer, skip in zip(net.up, reversed(encoded), strict=True):
        decoded.append(layer(F.interpolate(decoded[-1], skip.shape[2:])) + skip)
    joined = torch.cat([F.interpolate(level, (24, 40)) for level in decoded[1:]], 1)
    torch.testing.assert_close(net(x[:, :3], x[:, 3:]), net.last(net.merge(joined)))


def test_the_calibrated_convolution_sees_farther_than_three_plain_ones():
    x = torch.randn(1, 8, 32, 32, requires_grad=True)
    SelfCalibratedConv(8).eval()(x)[0, :, 16, 16].sum().backward()
    assert x.grad[0, :, 16, 9].any() and not x.grad[0, :, 16, 2].any()


def test_split_attention_is_a_softmax_over_the_splits():
    attention = SplitAttention(1)
    nn.init.zeros_(attention.logits[-1].weight)
    attention.logits[-1].bias.data = torch.tensor([3.0, 1.0]).log()
    assert attention(
        torch.full((1, 1, 2, 2), 8.0), torch.full((1, 1, 2, 2), 4.0)
    ).mean().item() == pytest.approx(7)


def test_scsab_learns_from_single_images():
    torch.manual_seed(0)
    block, x = SCSAB(16, 16), torch.randn(1, 16, 4, 4)
    target, optimiser = (x + 1).relu(), torch.optim.Adam(block.parameters(), 0.02)
    for step in range(150):
        optimiser.zero_grad()
        F.mse_loss(block(x), target).backward()
        # Batch norm on one pooled cell would cut these off.
        assert step or all(weight.grad.abs().max() > 1e-9 for weight in block.parameters())
        optimiser.step()
    assert F.mse_loss(block.eval()(x), target) < 0.05 * target.square().mean()


@pytest.mark.parametrize('block', ['scsab', 'residual'])
def test_an_hourglass_trains_on_one_image_and_feeds_the_stock_head(block):
    backbone = build(dict(type='SCSABHourglass', block=block, channels=[16] * 4, num_stacks=2))
    maps = backbone(torch.rand(1, 3, 63, 63))
    assert [tuple(level.shape) for level in maps] == [(1, 16, 16, 16)] * 2
    build(dict(type='CornerHead', num_classes=1, in_channels=16))(maps)[0][1].sum().backward()
    assert backbone.stem[0].conv.weight.grad.isfinite().all()


@pytest.mark.parametrize('direction', ['top', 'left', 'bottom', 'right'])
def test_corner_pooling_and_its_gradient_are_mmcvs(direction, device):
    build(dict(type='ClassicRetinex'))
    from mmcv.ops import CornerPool

    x = torch.randn(2, 3, 7, 9, device=device, requires_grad=True)
    ours, theirs, weights = corner_pool(x, direction), CornerPool(direction)(x), torch.randn_like(x)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(y, x, weights)[0] for y in (ours, theirs)))
    pad = {'top': (0, 0, 0, 4), 'left': (0, 4), 'bottom': (0, 0, 4, 0), 'right': (4, 0)}[direction]
    window = F.max_pool2d(F.pad(x, pad, value=-9), (5, 1) if len(pad) == 4 else (1, 5), 1)
    torch.testing.assert_close(corner_pool(x, direction, reach=5), window)


def head_and_maps():
    torch.manual_seed(0)
    head = build(
        dict(
            type='SaccadeHead',
            in_channels=8,
            num_feat_levels=1,
            attention_channels=[8] * 3,
            pool_channels=8,
        )
    )
    return head.eval(), [
        [torch.randn(2, 8, side, side, requires_grad=True) for side in (32, 32, 16, 8)]
    ]


def test_the_corner_losses_are_those_of_mmdetections_dense_head():
    head, maps = head_and_maps()
    head.train().gaussian_iou = 0.3
    samples = [image_sample([[3, 5, 50, 120], [70, 9, 100, 77]]), image_sample([[41, 2, 90, 101]])]
    ours = head.loss(maps, samples)
    metas = [dict(batch_input_shape=(128, 128))] * 2
    head.loss_embedding.pull_weight = head.loss_embedding.push_weight = 0.1
    stock = head.loss_by_feat(*head([maps[0][0]]), [s.gt_instances for s in samples], metas)
    # It averages the two corners, where the paper's detector adds them.
    torch.testing.assert_close(ours['loss_heatmap'], 2 * stock['det_loss'][0], rtol=1e-3, atol=0)
    torch.testing.assert_close(ours['loss_offset'], 2 * stock['off_loss'][0])
    torch.testing.assert_close(ours['loss_pull'], stock['pull_loss'][0])
    torch.testing.assert_close(ours['loss_push'], stock['push_loss'][0])


def test_ignore_regions_get_no_loss():
    head, maps = head_and_maps()
    assert sum(head.loss(maps, [image_sample([], [[0, 0, 128, 128]])] * 2).values()) == 0
    sum(head.loss(maps, [image_sample([], [[0, 0, 64, 128]])] * 2).values()).backward()
    fine = maps[0][1].grad
    assert not fine[..., :15].any() and fine[..., 18:].all()


def test_attention_goes_to_the_map_of_a_persons_size():
    boxes = torch.tensor([[0.0, 0, 12, 32], [40, 0, 60, 33], [60, 10, 110, 127]])
    people = BatchBoxes(boxes, torch.zeros(3).long())
    bands = (4, (0, 32)), (8, (32, 96)), (16, (96, 256))
    cells = [
        attention_map(people, (1, 128 // s, 128 // s), s, band)[0].nonzero().tolist()
        for s, band in bands
    ]
    assert cells == [[[4, 1]], [[2, 6]], [[4, 5]]]


def test_the_gaussian_radius_keeps_the_iou():
    radius = gaussian_radius(torch.tensor([[10.0, 30]]), 0.5).item()
    assert (10 - 2 * radius) * (30 - 2 * radius) / 300 == pytest.approx(0.5)


@pytest.mark.parametrize('config', ['spmf_small', 'spmf_second_pass_small'])
def test_the_detection_loss_reaches_retinexnet_and_the_fusion(config):
    model = build(last_stage(f'spmf/{config}.py').model)
    sample = image_sample([[4, 4, 20, 50]])
    sample.bright = torch.zeros(3, 64, 64)
    for _ in range(2):
        model.zero_grad()
        model.loss(torch.rand(1, 3, 64, 64), [sample])['loss_heatmap'].backward()
        model.fusion.advance()
    for name, weight in [*model.relighter.named_parameters(), *model.fusion.named_parameters()]:
        assert weight.grad.any(), name


def test_the_switch_passes_a_lit_image_and_relights_a_dark_one():
    model = build({**last_stage('spmf/spmf_no_fusion_small.py').model, 'switch': 0.3}).eval()
    lit, dark = torch.full((3, 32, 32), 0.5), torch.full((3, 32, 32), 0.1)
    assert model.relight(lit).equal(lit) and not model.relight(dark).equal(dark)
    assert model.relight(F.pad(lit, (0, 96))).equal(F.pad(lit, (0, 96)))


def test_classic_retinex_raises_only_what_is_dark():
    relighter = build(dict(type='ClassicRetinex', target=0.4, strength=1, floor=0))
    image = torch.cat([torch.full((1, 3, 64, 256), level) for level in (0.02, 0.6)], 3)
    relit = relighter(image)
    assert relit[0, 0, 32, 20].item() == pytest.approx(0.4 / (1 + 0.4**2 - 0.02**2) ** 0.5)
    assert relit[0, 0, 32, 500].item() == pytest.approx(0.6) and relit.max() <= 1


@pytest.mark.parametrize(
    'config', ['spmf_small', 'spmf_hourglass54_small', 'centernet_small', 'csp_small', 'spmf_night']
)
def test_folded_layers_give_what_the_stock_ones_give(config, fp32, monkeypatch):
    settings, images = last_stage(f'spmf/{config}.py').model, torch.rand(2, 3, 64, 96)
    model = build(settings)
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.running_mean.uniform_(-0.2, 0.2)
            module.running_var.uniform_(1, 2)
    monkeypatch.setattr('spmf.models.relit.fold_layers', lambda *_: None)
    stock = build(settings)
    stock.load_state_dict(model.state_dict())
    expected = stock.eval().extract_feat(images.requires_grad_())
    torch.testing.assert_close(model.eval().extract_feat(images), expected, atol=1e-3, rtol=1e-3)
    with torch.no_grad():
        torch.testing.assert_close(model.extract_feat(images), expected, atol=1e-3, rtol=1e-3)


def test_an_image_that_is_fitted_to_a_size_is_not_padded():
    model = build({**last_stage('spmf/cornernet_small.py').model, 'test_size': (800, 1333)})
    ((batch, sample, _),) = model.views(torch.ones(3, 480, 640))
    assert batch.shape[2:] == sample.img_shape == (800, 1056) and batch.min() > 0.99
