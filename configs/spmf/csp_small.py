"""CSP on ResNet-18 for two CPU cores."""

_base_ = ['csp.py', '../_base_/small_camera.py']

model = dict(
    **_base_.small.pyramid,
    detector=dict(
        backbone=dict(_base_.small.resnet, strides=(1, 2, 2, 2), dilations=(1, 1, 1, 1)),
        neck=dict(in_channels=[128, 256, 512], channels=32, factors=(2, 4, 8)),
        # These boxes follow the limbs, so the width is learnt. A short run needs more on centres.
        bbox_head=dict(
            in_channels=96,
            channels=48,
            aspect=None,
            min_height=0,
            loss_weights=(0.1, 10, 0.1),
            test_cfg=dict(score_thr=0.05),
        ),
    ),
)
domains = _base_.small.domains
train_dataloader = _base_.small.train_dataloader
param_scheduler = {**_base_.small.param_scheduler, 'eta_max': 0.001}
train_cfg = dict(max_epochs=_base_.small.epochs)
stages = dict(detect=dict(custom_hooks=[]))
