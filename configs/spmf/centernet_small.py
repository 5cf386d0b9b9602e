"""CenterNet with a narrow neck for two CPU cores."""

_base_ = ['centernet.py', '../_base_/small_camera.py']

model = dict(
    **_base_.small.pyramid,
    detector=dict(
        backbone=_base_.small.resnet,
        neck=dict(num_deconv_filters=(64, 48, 32)),
        bbox_head=dict(in_channels=32, feat_channels=32),
    ),
)
domains = _base_.small.domains
train_dataloader = _base_.small.train_dataloader
param_scheduler = {**_base_.small.param_scheduler, 'eta_max': 0.001}
train_cfg = dict(max_epochs=_base_.small.epochs)
