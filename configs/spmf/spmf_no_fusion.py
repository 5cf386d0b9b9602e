"""Ablation: both subnetworks are trained jointly, but share no features."""

_base_ = ['spmf.py']

stages = dict(joint=dict(model=dict(fusion=None)))
