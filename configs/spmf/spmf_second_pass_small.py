"""Fusion's other reading: gates from a first pass over the same image, for two CPU cores."""

_base_ = ['spmf_small.py']

stages = dict(joint=dict(model=dict(fusion=dict(reading='second pass'))))
