"""A quarter of ``spmf_night_unlit.py``."""

_base_ = ['spmf_night_unlit.py']

train_cfg = dict(max_epochs=2)
