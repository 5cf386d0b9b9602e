"""The oracle with SECOND-IoU."""

_base_ = ['pointpillars_oracle.py', '../_base_/second_iou.py']

model = _base_.second.model
train_dataloader = _base_.second.train_dataloader
