"""ReDB with SECOND-IoU."""

_base_ = ['pointpillars_redb.py', '../_base_/second_iou.py']

model = _base_.second.model
train_dataloader = _base_.second.train_dataloader
# The hybrid score came with ST3D++.
stages = dict(self_train=dict(model=dict(iou_head=dict(class_share=0.0))))
