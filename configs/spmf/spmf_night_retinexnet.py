"""The night recipe behind a narrow RetinexNet, trained first alone and then jointly."""

_base_ = ['spmf_night.py', '../_base_/relighting.py']

model = dict(relighter=dict(type='RetinexNeck', channels=16, depth=2, kernel=3))
stages = dict(
    detect=None,
    **_base_.relighting_stages,
    joint=dict(load_parts=dict(relighter='enhance'), param_scheduler=dict(eta_max=0.003)),
)
for name in ('decompose', 'enhance'):
    stages[name].train_dataloader.dataset.pipeline[:2] = [
        dict(type='RandomPatch', size=64),
        dict(type='NightDarken', domain='train_light', prob=0.7, lamps=0.1, unevenness=0.2),
    ]
    stages[name].train_cfg.max_epochs = 3
