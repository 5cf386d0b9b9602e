"""CenterNet behind a separately trained RetinexNet."""

_base_ = ['centernet.py', '../_base_/relighting.py']

model = dict(relighter=dict(type='RetinexNeck'))
stages = _base_.cascade_stages
