"""Source Only with SECOND-IoU, for two CPU cores."""

_base_ = ['second_source.py', '../_base_/small_lidar.py']

model = _base_.small.second
train_dataloader = _base_.small.train_dataloader
train_cfg = _base_.small.train_cfg
