"""Source Only with SECOND-IoU."""

_base_ = ['pointpillars_source.py', '../_base_/second_iou.py']

model = _base_.second.model
train_dataloader = _base_.second.train_dataloader
