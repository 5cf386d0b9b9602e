"""The recipe for real nights: a light head on DETR's ResNet-50, trained on simulated nights."""

_base_ = ['../_base_/citypersons.py', '../_base_/one_cycle.py']

model = dict(
    type='RelitDetector',
    relighter=dict(type='ClassicRetinex'),
    detector=dict(
        type='SingleStageDetector',
        backbone=dict(
            type='Int8ResNet',
            depth=50,
            out_indices=(1, 2, 3),
            frozen_stages=4,
            norm_cfg=dict(type='BN', requires_grad=False),
            init_cfg=dict(type='PublicWeights', domain='weights', name='facebook/detr-resnet-50'),
        ),
        bbox_head=dict(
            type='CentreHead', in_channels=[512, 1024, 2048], channels=128, dropout=0.15
        ),
    ),
    test_scale=0.9,
    tallest=320,
)
domains = dict(
    train=dict(ann_file='data/people/train.json', cache_mb=1024),
    test=dict(ann_file='data/people/val.json'),
)
train_dataloader = dict(
    batch_size=8,
    num_workers=4,
    sampler=dict(epoch_size=1600),
    dataset=dict(
        pipeline=[
            dict(
                type='SaccadeCrop',
                domain='crop',
                size=(224, 288),
                bands=[(28, 56), (40, 96), (64, 160), (128, 320)],
                scales=(0.25, 2.5),
                stretch=1.25,
                background=0.15,
                min_side=20,
            ),
            dict(type='RandomFlip', prob=0.5),
            dict(type='ColourJitter', domain='colour', spread=0.3, shuffle=0.3),
            dict(type='NightDarken', domain='train_light', prob=0.7),
            dict(type='PackImage'),
        ]
    ),
)
train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=8)
optim_wrapper = dict(optimizer=dict(type='MuonAdamW', weight_decay=0.1))
param_scheduler = dict(eta_max=0.006, pct_start=0.05)
inference = dict(score_thr=0.4)
stages = dict(detect=dict())
