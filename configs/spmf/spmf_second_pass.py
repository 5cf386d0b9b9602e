"""Fusion's other reading: gates from a first pass over the same image."""

_base_ = ['spmf.py']

stages = dict(joint=dict(model=dict(fusion=dict(reading='second pass'))))
