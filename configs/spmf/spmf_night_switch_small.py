"""A quarter of ``spmf_night_switch.py``."""

_base_ = ['spmf_night_switch.py']

train_cfg = dict(max_epochs=2)
