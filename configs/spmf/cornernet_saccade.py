"""CornerNet-Saccade (Law et al., 2019): SPMF's detector alone, on Hourglass-54."""

_base_ = ['../_base_/baseline.py']

model = dict(
    detector=dict(
        type='CornerNetSaccade',
        backbone=dict(type='SCSABHourglass', block='residual', num_stacks=3, with_levels=True),
        bbox_head=dict(type='SaccadeHead', num_feat_levels=3, pool_reach=64),
    )
)
train_dataloader = dict(sampler=dict(epoch_size=29750))
train_cfg = dict(max_epochs=110)
optim_wrapper = dict(optimizer=dict(lr=0.00025))
param_scheduler = dict(type='MultiStepLR', milestones=[100], gamma=0.1)
