"""SPMF on plain residual blocks, for two CPU cores."""

_base_ = ['spmf_small.py']

model = dict(detector=dict(backbone=dict(block='residual')))
