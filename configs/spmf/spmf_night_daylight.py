"""The night recipe's detector, trained for daylight alone."""

_base_ = ['spmf_night.py']

model = dict(relighter=None)
domains = dict(train_light=dict(prob=0))
