"""What turns a PointPillars config into SECOND-IoU, with OpenPCDet's and ST3D's sizes.

It is kept under a name of its own, because mmengine lets no two bases set the same entry.
"""

iou_loss = dict(type='mmdet.CrossEntropyLoss', use_sigmoid=True)
second = dict(
    model=dict(
        type='SecondDetector',
        voxel_size=[0.05, 0.05, 0.1],
        max_num_points=5,
        voxel_encoder=None,
        middle_encoder=dict(_delete_=True, type='SparseMiddleEncoder', sparse_shape=[41, 800, 704]),
        backbone=dict(
            in_channels=256, layer_nums=[5, 5], layer_strides=[1, 2], out_channels=[128, 256]
        ),
        neck=dict(in_channels=[128, 256], upsample_strides=[1, 2], out_channels=[256, 256]),
        bbox_head=dict(
            in_channels=512,
            feat_channels=512,
            anchor_generator=dict(ranges=[[0, -20, -1.73, 35.2, 20, -1.73]]),
        ),
        iou_head=dict(type='IoUHead', in_channels=512, class_share=0.5, loss_iou=iou_loss),
    ),
    train_dataloader=dict(batch_size=32),
    # PLCLM weighs the IoU head's loss too.
    weighted_iou=dict(
        iou_head=dict(
            loss_iou=dict(
                _delete_=True, type='ConfidenceWeightedLoss', domain='plclm', loss=iou_loss
            )
        )
    ),
)
del iou_loss
