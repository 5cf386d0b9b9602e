"""Sparse convolution, SECOND-IoU, and weights from MMDetection3D."""

import math

import numpy as np
import pytest
import torch
from mmengine.registry import MODELS, init_default_scope
from torch.nn import functional as F

import subtda.plugin  # noqa: F401
from darkped_core.errors import DarkpedError
from darkped_core.model_file import load_weights
from darkped_core.ops.sparse3d import SparseVolume
from subtda.annotations import State
from subtda.models.batch import BatchLabels, Candidates
from subtda.models.iou_head import IoUHead, footprint_grid, sample_proposals
from subtda.models.second import SparseMiddleEncoder, _Kernel
from tests.helpers import last_stage, person

STRIDED = [
    {},
    dict(stride=(2, 2, 2)),
    dict(stride=(2, 2, 2), padding=(0, 1, 1)),
    dict(kernel=(3, 1, 1), stride=(2, 1, 1), padding=(0, 0, 0)),
]


@pytest.mark.parametrize('geometry', STRIDED)
@pytest.mark.parametrize('share', [0, 0.05, 0.5, 1])
def test_outputs_and_gradients_are_a_dense_convolutions(geometry, share, device):
    torch.manual_seed(0)
    layer, occupied = (
        _Kernel(3, 5, **geometry).to(device).double(),
        torch.rand(2, 7, 6, 9, device=device) < share,
    )
    x = torch.randn(int(occupied.sum()), 3, device=device, dtype=torch.double, requires_grad=True)
    ours, volume = layer(x, SparseVolume(occupied.nonzero(), (7, 6, 9)))

    dense = x.new_zeros(2, 7, 6, 9, 3).index_put((occupied,), x).movedim(4, 1)
    settings = dict(stride=layer.stride or 1, padding=layer.padding)
    reached = (
        F.conv3d(occupied[:, None].double(), x.new_ones(1, 1, *layer.kernel), **settings)[:, 0] > 0
    )
    active = reached if layer.stride else occupied
    expected = F.conv3d(dense, layer.weight.movedim(4, 1), **settings).movedim(1, 4)[active]
    assert volume.coords.equal(active.nonzero())
    torch.testing.assert_close(ours, expected)
    weights = torch.randn_like(ours)
    torch.testing.assert_close(
        *(torch.autograd.grad(y, (x, layer.weight), weights) for y in (ours, expected))
    )


def voxels():
    torch.manual_seed(0)
    coords = (torch.rand(1, 41, 32, 24) < 0.03).nonzero()
    return torch.randn(len(coords), 3), coords, 1


def test_checkpoints_move_between_torch_and_spconv():
    pytest.importorskip('spconv.pytorch', reason='needs spconv; see docs/install.md')
    ours, theirs = (
        SparseMiddleEncoder([41, 32, 24], backend=name, momentum=1) for name in ('torch', 'spconv')
    )
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # spconv's CPU build races with more
    with torch.no_grad():
        for source, target in ((ours, theirs), (theirs, ours)):
            source.conv_out[0].weight.normal_()
            source.train()(*voxels())
            load_weights(target, source.state_dict(), 'the other')
            torch.testing.assert_close(
                ours.eval()(*voxels()), theirs.eval()(*voxels()), atol=1e-3, rtol=1e-3
            )
    torch.set_num_threads(threads)


def test_spconv_on_a_cpu_is_one_message():
    with pytest.raises(DarkpedError, match="'torch'"):
        SparseMiddleEncoder([41, 32, 24], backend='spconv')(*voxels())


def test_mmcvs_layout_of_the_weights_is_adopted():
    encoder = SparseMiddleEncoder([41, 32, 24])
    theirs = {
        k: torch.rand_like(v).movedim(0, 4) if v.ndim == 5 else v
        for k, v in encoder.state_dict().items()
    }
    load_weights(encoder, theirs, 'mmcv')
    assert (
        encoder.conv_input[0].weight[5, 0, 1, 2, 1] == theirs['conv_input.0.weight'][0, 1, 2, 1, 5]
    )
    assert encoder(*voxels()).shape == (1, 256, 4, 3)


def test_the_grid_covers_a_turned_footprint():
    grid = footprint_grid(torch.tensor([[10, 5, 0, 4, 2, 1, math.pi / 2]]), 2)
    torch.testing.assert_close(grid[0], torch.tensor([[10.5, 4], [9.5, 4], [10.5, 6], [9.5, 6]]))


def iou_head(**options):
    init_default_scope('mmdet3d')
    loss = dict(
        type='ConfidenceWeightedLoss',
        alpha=1,
        loss=dict(type='mmdet.CrossEntropyLoss', use_sigmoid=True),
    )
    head = IoUHead([0, -4, -3, 16, 4, 1], loss, in_channels=2, grid=3, channels=4, **options)
    torch.nn.init.zeros_(head.output.weight)
    torch.nn.init.constant_(head.output.bias, math.log(3))  # an IoU of 0.75, whatever it sees
    return head


def test_pooling_is_bilinear_sampling():
    features = torch.randn(2, 2, 8, 16)
    boxes = torch.tensor([person(3.3, 1.2, yaw=0.4), person(0.1, -3.9), person(30, 0)])
    grid = (footprint_grid(boxes, 3) - torch.tensor([8, 0])) / torch.tensor([8, 4])
    expected = F.grid_sample(features[1:], grid[None], align_corners=False)[0].permute(1, 2, 0)
    torch.testing.assert_close(
        iou_head().pool(features, boxes, torch.ones(3).long()), expected.flatten(1)
    )


@pytest.mark.parametrize(
    ('have', 'expected'),
    [
        ((99, 99, 99), (64, 51, 13)),
        ((8, 300, 300), (8, 96, 24)),
        ((0, 5, 300), (0, 5, 123)),
        ((0, 300, 0), (0, 128, 0)),
    ],
)
def test_proposals_are_sampled_by_their_iou(have, expected):
    levels = torch.tensor([0.55, 0.1, 0.09])
    iou = levels.repeat_interleave(torch.tensor(have))
    assert tuple((iou[sample_proposals(iou, 128), None] == levels).sum(0).tolist()) == expected


def test_the_iou_loss_is_weighted_by_confidence_and_spares_ignored_boxes():
    boxes = torch.tensor([person(x, 0) for x in (2, 5, 8, 11)])
    truth = boxes[:3] - torch.tensor([0, 0, 0.85, 0, 0, 0, 0])
    truth[1, 0] += 0.2  # an IoU of 0.5
    states = torch.tensor([State.LABEL, State.LABEL, State.IGNORED])
    labels = BatchLabels(truth, torch.zeros(3).long(), torch.tensor([0.9, 0.3, 0.2]), states)
    loss = iou_head().loss(
        torch.randn(1, 2, 8, 16), Candidates(boxes, torch.ones(4), torch.zeros(4).long()), labels
    )
    entropy = [-t * math.log(0.75) - (1 - t) * math.log(0.25) for t in (1, 0.5, 0)]
    assert loss['loss_iou'].item() == pytest.approx(np.dot([1.5, 0.5, 1], entropy) / 3, rel=1e-4)


@pytest.mark.parametrize(('share', 'score'), [(0, 0.75), (0.5, 0.5)])
def test_the_hybrid_score_and_an_unmoved_box(share, score):
    found = Candidates(torch.tensor([person(2, 0)]), torch.tensor([0.25]), torch.zeros(1).long())
    result = iou_head(class_share=share).eval().rescore(torch.randn(1, 2, 8, 16), found)
    assert result.boxes.equal(found.boxes) and result.scores.item() == pytest.approx(score)


def test_the_paper_config_weighs_all_four_losses_at_batch_32():
    stage = last_stage('subt/second_itsus.py')
    assert stage.train_dataloader.batch_size == 32
    assert stage.model.iou_head.loss_iou.alpha == stage.model.bbox_head.loss_dir.alpha == 0.1


@pytest.mark.parametrize('count', [0, 1])
def test_second_trains_and_detects_with_hardly_a_point(count):
    from subtda.transforms.scene import data_sample, instances

    init_default_scope('mmdet3d')
    model, sample = MODELS.build(last_stage('subt/second_source_small.py').model), data_sample()
    sample.gt_instances_3d, clouds = (
        instances(torch.zeros(0, 7), torch.zeros(0)),
        [torch.full((count, 3), 0.5)],
    )
    sum(model.loss({'points': clouds}, [sample]).values()).backward()
    assert all(weight.grad.isfinite().all() for weight in model.parameters())
    assert model.eval().detect(clouds)[0][0].isfinite().all()
