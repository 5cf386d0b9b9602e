"""Ablation: both subnetworks are trained jointly, but share no features, for two CPU cores."""

_base_ = ['spmf_small.py']

stages = dict(joint=dict(model=dict(fusion=None)))
