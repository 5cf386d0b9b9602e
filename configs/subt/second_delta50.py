"""The paper's method with δ = 50."""

_base_ = ['second_itsus.py']

domains = dict(itsus=dict(min_points=50))
