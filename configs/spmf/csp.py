"""CSP (Liu et al., 2019) from ImageNet, with its authors' schedule and averaged weights."""

_base_ = ['../_base_/baseline.py']

model = dict(
    detector=dict(
        type='SingleStageDetector',
        backbone=dict(**_base_.resnet, strides=(1, 2, 2, 1), dilations=(1, 1, 1, 2)),
        neck=dict(type='CSPNeck', in_channels=[512, 1024, 2048]),
        bbox_head=dict(type='CSPHead', aspect=0.41, min_height=50, test_cfg=dict(score_thr=0.1)),
    )
)
domains = dict(crop=dict(size=(1280, 640), bands=None, scales=(0.4, 1.5)))
train_dataloader = dict(batch_size=8, sampler=dict(epoch_size=2000))
stages = dict(detect=dict(custom_hooks=[dict(type='EMAHook', momentum=0.001)]))
