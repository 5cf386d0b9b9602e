"""ReDB with SECOND-IoU, for two CPU cores."""

_base_ = ['second_redb.py', '../_base_/small_lidar.py']

model = _base_.small.second
train_dataloader = _base_.small.train_dataloader
train_cfg = _base_.small.train_cfg
stages = dict(self_train=_base_.small.self_train)
stages['self_train'].train_cfg.relabel_every = 2
