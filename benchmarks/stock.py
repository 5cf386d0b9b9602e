"""Our PointPillars config, rewritten for MMDetection3D's own modules. The weights are the same."""

import copy
from typing import Any


def stock_pointpillars(model: dict[str, Any]) -> dict[str, Any]:
    """Return the stock config of the same network, losses and thresholds."""
    model = copy.deepcopy(model)
    grid = {key: model.pop(key) for key in ('voxel_size', 'point_cloud_range')}
    layer = dict(grid, max_num_points=model.pop('max_num_points'), max_voxels=(16000, 40000))
    assigner = dict(
        model['train_cfg'],
        type='Max3DIoUAssigner',
        iou_calculator=dict(type='mmdet3d.BboxOverlapsNearest3D'),
        # At 0, the stock assigner gives a label without any overlap all the anchors.
        min_pos_iou=max(model['train_cfg']['min_pos_iou'], 1e-6),
    )
    model.update(
        type='VoxelNet',
        data_preprocessor=dict(type='Det3DDataPreprocessor', voxel=True, voxel_layer=layer),
        train_cfg=dict(assigner=assigner, pos_weight=-1),
    )
    model['voxel_encoder'].update(grid, type='PillarFeatureNet')
    model['middle_encoder'].update(type='PointPillarsScatter')
    model['bbox_head'].update(type='Anchor3DHead', num_classes=1)
    model['bbox_head']['loss_cls'].update(use_sigmoid=True)
    model['test_cfg'].update(use_rotate_nms=True, max_num=500)
    return model
