"""SPMF for two CPU cores: one narrow hourglass on crops of 128 px, from nothing."""

_base_ = ['spmf.py', '../_base_/small_camera.py']

model = dict(
    relighter=_base_.small.relighter,
    detector=_base_.small.detector,
    fusion=dict(
        sites=dict(
            F1=dict(detector='backbone.stacks.0.back.1', channels=[16, 48]),
            F2=dict(channels=[16, 32]),
        )
    ),
)
domains = _base_.small.domains
train_dataloader = _base_.small.train_dataloader
optim_wrapper = _base_.small.optim_wrapper
param_scheduler = _base_.small.param_scheduler
stages = dict(
    decompose=_base_.small.relighting,
    enhance=_base_.small.relighting,
    detect=dict(train_cfg=dict(max_epochs=12), train_dataloader=_base_.small.train_dataloader),
    joint=dict(train_cfg=dict(max_epochs=3), param_scheduler=dict(eta_max=0.002)),
)
