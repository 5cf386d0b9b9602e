"""A quarter of the night recipe, for ablations."""

_base_ = ['spmf_night.py']

train_cfg = dict(max_epochs=2)
