"""CSP behind a separately trained RetinexNet."""

_base_ = ['csp.py', '../_base_/relighting.py']

model = dict(relighter=dict(type='RetinexNeck'))
stages = _base_.cascade_stages
