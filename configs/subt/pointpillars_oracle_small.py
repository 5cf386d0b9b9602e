"""The small network trained on the target's own labels: what adaptation may hope to reach."""

_base_ = ['pointpillars_source_small.py']

domains = dict(source=dict(data_root='data/edgar'))
