"""What shrinks PointPillars and its epochs to two CPU cores.

It is kept under a name of its own, because mmengine lets no two bases set the same entry.
"""

norm = dict(type='BN', eps=1e-3, momentum=0.05)
small = dict(
    model=dict(
        voxel_size=[0.2, 0.2, 4],
        point_cloud_range=[0, -9.6, -3, 25.6, 9.6, 1],
        voxel_encoder=dict(feat_channels=[32], norm_cfg={**norm, 'type': 'BN1d'}),
        middle_encoder=dict(in_channels=32, output_shape=[96, 128]),
        backbone=dict(
            in_channels=32,
            layer_nums=[1, 2, 2],
            layer_strides=[1, 2, 2],
            out_channels=[32, 48, 64],
            norm_cfg=norm,
        ),
        neck=dict(in_channels=[32, 48, 64], out_channels=[32, 16, 16], norm_cfg=norm),
        bbox_head=dict(
            in_channels=64,
            feat_channels=64,
            anchor_generator=dict(ranges=[[0, -9.6, -1.73, 25.6, 9.6, -1.73]]),
        ),
    ),
    # Epochs of a fixed size take the same time on any data set.
    train_dataloader=dict(num_workers=0, sampler=dict(epoch_size=200)),
    train_cfg=dict(max_epochs=40),
)
del norm
