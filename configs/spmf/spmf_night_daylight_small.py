"""A quarter of ``spmf_night_daylight.py``."""

_base_ = ['spmf_night_daylight.py']

train_cfg = dict(max_epochs=2)
