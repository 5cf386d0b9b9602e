"""Source Only for two CPU cores: a narrower network that sees 25.6 m ahead and 9.6 m aside."""

_base_ = ['pointpillars_source.py', '../_base_/small_pointpillars.py']

model = _base_.small.model
train_dataloader = _base_.small.train_dataloader
train_cfg = _base_.small.train_cfg
