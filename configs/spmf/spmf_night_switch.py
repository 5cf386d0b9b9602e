"""The paper's future work: a well-lit image skips RetinexNet."""

_base_ = ['spmf_night_retinexnet.py']

stages = dict(switch=dict(model=dict(switch=0.25), train_cfg=None))
