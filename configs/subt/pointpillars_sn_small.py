"""SN with PointPillars, for two CPU cores."""

_base_ = ['pointpillars_sn.py', '../_base_/small_lidar.py']

model = _base_.small.pointpillars
train_dataloader = _base_.small.train_dataloader
train_cfg = _base_.small.train_cfg
stages = dict(fine_tune=_base_.small.fine_tune)
