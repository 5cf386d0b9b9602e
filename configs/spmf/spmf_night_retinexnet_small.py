"""A quarter of ``spmf_night_retinexnet.py``."""

_base_ = ['spmf_night_retinexnet.py']

train_cfg = dict(max_epochs=2)
