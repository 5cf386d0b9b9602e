"""The paper's method with δ = 50."""

_base_ = ['pointpillars_itsus_small.py']

domains = dict(itsus=dict(min_points=50))
