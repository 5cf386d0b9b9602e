"""SN (Wang et al., 2020): fine-tune on source people resized to the target's mean size.

It is weakly supervised. The size here is the simulated mine's; set your own target's.
"""

_base_ = ['pointpillars_source.py']

domains = dict(sn=dict(target_size=(0.89, 0.61, 1.37)))
sample, *rest = _base_.train_dataloader.dataset.pipeline
resize = dict(type='NormaliseSizes', domain='sn', source=_base_.source)
stages = dict(
    pretrain=dict(pretraining=True),
    fine_tune=dict(
        train_dataloader=dict(dataset=dict(pipeline=[sample, resize, *rest])),
        train_cfg=dict(max_epochs=30),
        param_scheduler=dict(eta_max=0.0015),
    ),
)
del sample, rest, resize
