"""ST3D++ with SECOND-IoU."""

_base_ = ['pointpillars_st3dpp.py', '../_base_/second_iou.py']

model = _base_.second.model
train_dataloader = _base_.second.train_dataloader
