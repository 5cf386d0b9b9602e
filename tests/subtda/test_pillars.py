"""Our PointPillars against MMDetection3D's, with the same weights."""

import numpy as np
import pytest
import torch
from mmengine import ConfigDict
from mmengine.registry import MODELS, init_default_scope

from benchmarks.stock import stock_voxelnet
from darkped_core.engine.config import read_config, unfold
from subtda.annotations import Annotations, State
from subtda.io.scan_set import ScanSet
from subtda.transforms.scene import PackScan, write_scene
from tests.helpers import person

pytestmark = pytest.mark.usefixtures('fp32')


def build(stage='pretrain', stock=False, **options):
    config = unfold(read_config('subt/pointpillars_itsus_small.py'), options)[stage].to_dict()[
        'model'
    ]
    init_default_scope('mmdet3d')
    torch.manual_seed(0)
    model = MODELS.build(ConfigDict(stock_voxelnet(config) if stock else config))
    model.init_weights()
    return model


def batch(*scenes):
    packed = [PackScan()(write_scene({}, points.copy(), labels)) for points, labels in scenes]
    return dict(
        inputs=dict(points=[p['inputs']['points'] for p in packed]),
        data_samples=[p['data_samples'] for p in packed],
    )


def losses(model, *scenes):
    found = model(**model.data_preprocessor(batch(*scenes), True), mode='loss')
    return {name: sum(value) if isinstance(value, list) else value for name, value in found.items()}


@pytest.fixture
def scenes(simulated):
    scans = ScanSet(simulated / 'kitti', 'train')
    crowd = [person(5 + 0.3 * k, 0.1 * k, yaw=k) for k in range(6)] + [
        [9, 3, -1.5, 1.9, 0.5, 0.3, 1]
    ]
    labels = [scans.labels('000000').boxes, [], [*crowd, person(0.05, -9.5), person(40, 0)]]
    return [
        (scans.points(name), Annotations.of(boxes))
        for name, boxes in zip(scans.files, labels, strict=False)
    ]


@pytest.mark.parametrize('legacy', [False, True])
def test_losses_gradients_and_statistics_are_stocks(legacy, scenes, device):
    ours, stock = (
        build(stock=s, **{'model.voxel_encoder.legacy': legacy}).to(device) for s in (False, True)
    )
    stock.load_state_dict(ours.state_dict())
    results = [losses(model, *scenes) for model in (ours, stock)]
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-4)
    torch.testing.assert_close(ours.state_dict(), stock.state_dict(), rtol=1e-3, atol=1e-4)
    for result in results:
        sum(result.values()).backward()
    for mine, theirs in zip(ours.parameters(), stock.parameters(), strict=True):
        assert (mine.grad - theirs.grad).norm() <= 0.03 * theirs.grad.norm()


def test_predictions_are_stocks(scenes):
    options = {'model.test_cfg.score_thr': 0.0, 'model.test_cfg.nms_pre': 60}
    ours, stock = build(**options), build(stock=True, **options)
    with torch.no_grad():
        for _ in range(30):  # so that the statistics fit, and the scores differ
            ours.extract_feat(batch(scenes[0])['inputs'])
        stock.load_state_dict(ours.state_dict())
        for mine, theirs in zip(
            *(model.eval().test_step(batch(*scenes)) for model in (ours, stock)), strict=True
        ):
            mine, theirs = mine.pred_instances_3d, theirs.pred_instances_3d
            assert len(mine) > 3
            torch.testing.assert_close(mine.scores_3d, theirs.scores_3d)
            torch.testing.assert_close(
                mine.bboxes_3d.tensor, theirs.bboxes_3d.tensor, atol=1e-4, rtol=0
            )


def test_confidences_reach_the_heads_losses(scenes):
    model, points = build('self_train'), scenes[0][0]

    def summed(boxes, scores):
        """Undo the division by the positives: here each person has as many as the other."""
        result = losses(model, (points, Annotations.of(boxes, scores)))
        return len(boxes) * np.array([result['loss_bbox'].item(), result['loss_dir'].item()])

    a, b = person(5.1, 0.1), person(9.1, 2.1)
    weights = np.array([0.9, 0.4]) ** 0.1 / np.mean(np.array([0.9, 0.4]) ** 0.1)
    expected = weights[0] * summed([a], 1) + weights[1] * summed([b], 1)
    np.testing.assert_allclose(summed([a, b], [0.9, 0.4]), expected, rtol=1e-4)


def test_an_ignored_box_is_neither_person_nor_background(scenes):
    model, points = build(), scenes[0][0]
    background, ignored = (
        losses(model, (points, Annotations.of(b, 1, State.IGNORED))) for b in ([], [person(5, 0)])
    )
    assert ignored['loss_bbox'] == 0 and ignored['loss_cls'] < background['loss_cls']


@pytest.mark.parametrize('count', [0, 1])
def test_an_almost_empty_scan_trains_every_weight_and_predicts(count):
    model, scene = build('self_train'), (np.full((count, 3), 0.5, 'f4'), Annotations.of())
    sum(losses(model, scene).values()).backward()
    assert all(weight.grad.isfinite().all() for weight in model.parameters())
    assert len(model.eval().test_step(batch(scene))[0].pred_instances_3d) == 0
