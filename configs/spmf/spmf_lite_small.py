"""SPMF-Lite for two CPU cores. There is one stack already, so only the blocks narrow."""

_base_ = ['spmf_small.py']

model = dict(detector=dict(backbone=dict(width=0.46)))
