"""ALFNet on ResNet-18 for two CPU cores."""

_base_ = ['alfnet.py', '../_base_/small_camera.py']

model = dict(
    **_base_.small.pyramid,
    detector=dict(
        backbone=_base_.small.resnet,
        neck=dict(in_channels=[128, 256, 512], first=64, last=32),
        bbox_head=dict(
            in_channels=[64, 256, 512, 32],
            channels=32,
            widths=((11, 16), (22, 30), (40, 52), (64, 80)),
            min_side=4,
            test_cfg=dict(score_thr=0.02),
        ),
    ),
)
domains = _base_.small.domains
train_dataloader = _base_.small.train_dataloader
param_scheduler = {**_base_.small.param_scheduler, 'eta_max': 0.001}
train_cfg = dict(max_epochs=_base_.small.epochs)
