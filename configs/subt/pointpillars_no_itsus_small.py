"""Without ITSUS: boxes between the two thresholds are kept as labels."""

_base_ = ['pointpillars_itsus_small.py']

stages = dict(self_train=dict(train_cfg=dict(labeller=dict(uncertain='keep'))))
