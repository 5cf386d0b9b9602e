"""Our model configs, rewritten for OpenMMLab's own modules: the same layers and thresholds."""

import copy
from typing import Any


def stock_voxelnet(model: dict[str, Any]) -> dict[str, Any]:
    """Return the stock config of PointPillars, or of SECOND without an IoU head."""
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
    if model['type'] == 'SecondDetector':
        del model['iou_head']
        model['voxel_encoder'] = dict(type='HardSimpleVFE', num_features=3)
        model['middle_encoder'].update(type='SparseEncoder', in_channels=3)
    else:
        model['voxel_encoder'].update(grid, type='PillarFeatureNet')
        model['middle_encoder'].update(type='PointPillarsScatter')
    model.update(
        type='VoxelNet',
        data_preprocessor=dict(type='Det3DDataPreprocessor', voxel=True, voxel_layer=layer),
        train_cfg=dict(assigner=assigner, pos_weight=-1),
    )
    model['bbox_head'].update(type='Anchor3DHead', num_classes=1)
    model['bbox_head']['loss_cls'].update(use_sigmoid=True)
    model['test_cfg'].update(use_rotate_nms=True, max_num=500)
    return model


def stock_cornernet(model: dict[str, Any]) -> dict[str, Any]:
    """Return the stock config of a residual hourglass with corner heads, and no attention."""
    backbone = model['detector']['backbone']
    channels, stacks = backbone.get('channels', (256, 384, 384, 512)), backbone['num_stacks']
    return dict(
        type='CornerNet',
        data_preprocessor=dict(type='DetDataPreprocessor', mean=[115] * 3, std=[58] * 3),
        backbone=dict(
            type='HourglassNet',
            downsample_times=len(channels) - 1,
            num_stacks=stacks,
            stage_channels=channels,
            stage_blocks=backbone.get('depths') or [1] * len(channels),
            feat_channel=channels[0],
        ),
        neck=None,
        bbox_head=dict(
            type='CornerHead', num_classes=1, in_channels=channels[0], num_feat_levels=stacks
        ),
        test_cfg=dict(
            corner_topk=100,
            local_maximum_kernel=3,
            distance_threshold=0.5,
            score_thr=0.05,
            max_per_img=100,
            nms=dict(type='nms', iou_threshold=0.5),  # soft-NMS would need compiled mmcv
        ),
    )
