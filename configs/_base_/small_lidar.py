"""What shrinks the LiDAR configs to two CPU cores: networks that see 25.6 m ahead and 9.6 m aside.

It is kept under a name of its own, because mmengine lets no two bases set the same entry.
"""

norm = dict(type='BN', eps=1e-3, momentum=0.05)
head = dict(
    in_channels=64,
    feat_channels=64,
    anchor_generator=dict(ranges=[[0, -9.6, -1.73, 25.6, 9.6, -1.73]]),
)
adapt = dict(train_cfg=dict(max_epochs=8), param_scheduler=dict(eta_max=0.001))
# So weak a source needs guards on its labels. The budget is KITTI's 0.6 pedestrians a scan.
labeller = dict(positive=0.4, negative=0.2, budget=(0.6, 0.6), fixture_share=0.5)
small = dict(
    pointpillars=dict(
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
        bbox_head=head,
    ),
    second=dict(
        voxel_size=[0.1, 0.1, 0.2],
        point_cloud_range=[0, -9.6, -3, 25.6, 9.6, 1],
        middle_encoder=dict(
            sparse_shape=[21, 192, 256],
            channels=[[8], [16, 16], [32]],
            out_channels=32,
            momentum=0.05,
        ),
        backbone=dict(in_channels=64, layer_nums=[1, 2], out_channels=[48, 64], norm_cfg=norm),
        neck=dict(in_channels=[48, 64], out_channels=[32, 32], norm_cfg=norm),
        bbox_head=head,
        iou_head=dict(
            in_channels=64,
            grid=3,
            channels=64,
            train_cfg=dict(nms_pre=96, nms_post=64, samples=32),
        ),
    ),
    # Epochs of a fixed size take the same time on any data set.
    train_dataloader=dict(batch_size=4, num_workers=4, sampler=dict(epoch_size=200)),
    train_cfg=dict(max_epochs=32),
    # Every method adapts for the same number of steps, with the same thresholds.
    fine_tune=adapt,
    self_train={**adapt, 'train_cfg': dict(max_epochs=8, relabel_every=1, labeller=labeller)},
)
del norm, head, adapt, labeller
