"""The paper's method, with people cast through the target's own rays in place of ITSUS."""

_base_ = ['pointpillars_itsus.py']

rerender = dict(type='RerenderTransform', domain='sensor', reach=(0.7, 25))
domains = dict(_delete_=True, plclm=_base_.domains.plclm)
stages = dict(
    self_train=dict(
        train_dataloader=dict(dataset=dict(pipeline=[rerender, *_base_.augment_and_pack])),
        train_cfg=dict(labeller=dict(uncertain='ignore')),
    )
)
del rerender
