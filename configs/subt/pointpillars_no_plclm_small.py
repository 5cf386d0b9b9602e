"""Without PLCLM: with α = 0, every label weighs 1."""

_base_ = ['pointpillars_itsus_small.py']

domains = dict(plclm=dict(alpha=0.0))
