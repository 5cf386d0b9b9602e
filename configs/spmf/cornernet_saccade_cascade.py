"""CornerNet-Saccade behind a separately trained RetinexNet."""

_base_ = ['cornernet_saccade.py', '../_base_/relighting.py']

model = dict(relighter=dict(type='RetinexNeck'))
stages = _base_.cascade_stages
