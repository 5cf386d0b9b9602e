"""The same RetinexNet in a few minutes on two CPU cores."""

_base_ = ['retinexnet.py']

train_dataloader = dict(sampler=dict(epoch_size=800))
quickly = dict(
    optim_wrapper=dict(optimizer=dict(type='MuonAdamW', weight_decay=0.0)),
    param_scheduler=dict(
        _delete_=True, type='AdamOneCycle', eta_max=0.002, pct_start=0.1, by_epoch=False
    ),
)
stages = dict(
    decompose=dict(**quickly, train_cfg=dict(max_epochs=6)),
    enhance=dict(**quickly, train_cfg=dict(max_epochs=20)),
)
del quickly
