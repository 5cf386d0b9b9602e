"""ALFNet behind a separately trained RetinexNet."""

_base_ = ['alfnet.py', '../_base_/relighting.py']

model = dict(relighter=dict(type='RetinexNeck'))
stages = _base_.cascade_stages
