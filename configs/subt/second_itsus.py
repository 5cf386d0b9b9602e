"""The paper's method with SECOND-IoU."""

_base_ = ['pointpillars_itsus.py', '../_base_/second_iou.py']

model = _base_.second.model
train_dataloader = _base_.second.train_dataloader
stages = dict(self_train=dict(model=_base_.second.weighted_iou))
