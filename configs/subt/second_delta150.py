"""The paper's method with δ = 150."""

_base_ = ['second_itsus.py']

domains = dict(itsus=dict(min_points=150))
