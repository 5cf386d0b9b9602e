"""CornerNet for two CPU cores."""

_base_ = ['cornernet.py', '../_base_/small_camera.py']

model = dict(detector=_base_.small.detector)
model['detector'].backbone.depths = None
model['detector'].bbox_head.attention_channels = []
domains = _base_.small.domains
train_dataloader = _base_.small.train_dataloader
optim_wrapper = _base_.small.optim_wrapper
param_scheduler = _base_.small.param_scheduler
train_cfg = dict(max_epochs=_base_.small.epochs)
