"""Without ITSUS and without PLCLM."""

_base_ = ['second_itsus_small.py']

domains = dict(plclm=dict(alpha=0.0))
stages = dict(self_train=dict(train_cfg=dict(labeller=dict(uncertain='keep'))))
