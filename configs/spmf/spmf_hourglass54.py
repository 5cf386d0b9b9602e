"""SPMF on plain residual blocks: Hourglass-54."""

_base_ = ['spmf.py']

model = dict(detector=dict(backbone=dict(block='residual')))
