"""The night recipe without relighting."""

_base_ = ['spmf_night.py']

model = dict(relighter=None)
