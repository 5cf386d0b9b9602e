"""A quarter of ``spmf_night_fusion.py``."""

_base_ = ['spmf_night_fusion.py']

train_cfg = dict(max_epochs=2)
