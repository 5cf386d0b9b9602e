"""PointPillars for pedestrians at the paper's range, with OpenPCDet's sizes and thresholds."""

model = dict(
    type='PillarDetector',
    data_preprocessor=dict(type='ScanPreprocessor'),
    voxel_size=[0.16, 0.16, 4],
    point_cloud_range=[0, -20, -3, 35.2, 20, 1],
    max_num_points=32,
    voxel_encoder=dict(type='PackedPillarEncoder', in_channels=3, feat_channels=[64], legacy=False),
    # 250 × 220 pillars do not halve three times, so the canvas and the anchors are padded.
    middle_encoder=dict(type='BatchedPillarScatter', in_channels=64, output_shape=[256, 224]),
    backbone=dict(
        type='SECOND',
        in_channels=64,
        layer_nums=[3, 5, 5],
        layer_strides=[2, 2, 2],
        out_channels=[64, 128, 256],
    ),
    neck=dict(
        type='SECONDFPN',
        in_channels=[64, 128, 256],
        upsample_strides=[1, 2, 4],
        out_channels=[128, 128, 128],
    ),
    bbox_head=dict(
        type='PedestrianAnchorHead',
        in_channels=384,
        feat_channels=384,
        anchor_generator=dict(
            type='AlignedAnchor3DRangeGenerator',
            # They stand on the levelled floor.
            ranges=[[0, -20, -1.73, 35.84, 20.96, -1.73]],
            sizes=[[0.8, 0.6, 1.73]],
            rotations=[0, 1.57],
        ),
        loss_cls=dict(type='mmdet.FocalLoss', gamma=2.0, alpha=0.25, loss_weight=1.0),
        loss_bbox=dict(type='mmdet.SmoothL1Loss', beta=1 / 9, loss_weight=2.0),
        loss_dir=dict(type='mmdet.CrossEntropyLoss', loss_weight=0.2),
    ),
    train_cfg=dict(pos_iou_thr=0.5, neg_iou_thr=0.35, min_pos_iou=0.0),
    test_cfg=dict(score_thr=0.1, nms_thr=0.01, nms_pre=4096),
)
# How `darkped detect` prepares a scan for this model, and which boxes it reports.
inference = dict(levelling='shift', score_thr=0.4)
