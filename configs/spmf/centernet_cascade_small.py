"""CenterNet behind a separately trained RetinexNet, for two CPU cores."""

_base_ = ['centernet_small.py', '../_base_/relighting.py']

model = dict(relighter=dict(type='RetinexNeck', **_base_.small.relighter))
stages = _base_.cascade_stages
for name in ('decompose', 'enhance'):
    for part, changes in _base_.small.relighting.items():
        stages[name][part].update(changes)
