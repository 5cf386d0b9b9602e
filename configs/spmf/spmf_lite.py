"""SPMF-Lite: two stacks of narrower SCSABs."""

_base_ = ['spmf.py']

model = dict(
    detector=dict(backbone=dict(num_stacks=2, width=0.46), bbox_head=dict(num_feat_levels=2)),
    fusion=dict(sites=dict(F1=dict(detector='backbone.stacks.1.back.1'))),
)
