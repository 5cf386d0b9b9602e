"""The small config on real scans, from outdoors to a room. ``docs/results.md`` names the data."""

_base_ = ['pointpillars_itsus_small.py']

domains = dict(
    source=dict(data_root=['data/kitti', 'data/street', 'data/yard']),
    target=dict(data_root='data/indoor'),
)
