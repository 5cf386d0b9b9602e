"""What shrinks the camera configs to two CPU cores, and moves them to ``data/people``.

It is kept under a name of its own, because mmengine lets no two bases set the same entry.
"""

small = dict(
    domains=dict(
        train=dict(ann_file='data/people/train.json', cache_mb=1024),
        test=dict(ann_file='data/people/val.json'),
        crop=dict(
            size=128,
            bands=[(24, 48), (48, 80), (48, 80), (80, 112)],
            scales=(0.15, 2.5),
            stretch=1.25,
            background=0.1,
            min_side=20,
        ),
        colour=dict(shuffle=0.5),
    ),
    # Epochs of a fixed size take the same time on any data set.
    train_dataloader=dict(batch_size=16, num_workers=4, sampler=dict(epoch_size=3200)),
    optim_wrapper=dict(
        _delete_=True,
        type='OptimWrapper',
        optimizer=dict(type='MuonAdamW', betas=(0.95, 0.99), weight_decay=0.1, foreach=True),
    ),
    param_scheduler=dict(
        _delete_=True, type='AdamOneCycle', eta_max=0.006, pct_start=0.05, by_epoch=False
    ),
    relighting=dict(
        train_cfg=dict(max_epochs=2),
        optim_wrapper=dict(optimizer=dict(type='Adam', lr=0.003)),
        param_scheduler=dict(milestones=[1], gamma=0.2),
    ),
    # As many crops as SPMF's detector sees, alone and then jointly.
    epochs=15,
    resnet=dict(depth=18, frozen_stages=2, init_cfg=dict(name='timm/resnet18.a1_in1k')),
    pyramid=dict(test_scale=0.8, tallest=112),
    relighter=dict(channels=16, depth=2, kernel=3),
    detector=dict(
        backbone=dict(channels=[32, 48, 64, 96], num_stacks=1, width=0.75),
        bbox_head=dict(
            in_channels=32,
            num_feat_levels=1,
            attention_channels=[32, 48, 64],
            band_limits=(40, 72, 128),
            pool_channels=16,
            pool_reach=32,
            gaussian_iou=0.3,
            # They are summed over a batch, which here is twice the paper's.
            loss_weights=dict(pull=0.05, push=0.05),
        ),
        test_cfg=dict(
            crop_size=128,
            overview_scale=0.7,
            overview_step=2,
            look_height=72,
            band_heights=(32, 56, 96),
            pairing=dict(aspects=(0.2, 0.75), max_distance=0.6, distance_cost=0.3),
            overview_thr=0.0,
            mirror=True,
            votes=4,
        ),
    ),
)
