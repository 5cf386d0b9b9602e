"""RetinexNet alone, on LOL's real pairs, with its authors' schedule."""

_base_ = ['../_base_/runtime.py', '../_base_/relighting.py']
custom_imports = dict(imports=['spmf.plugin'])
default_scope = 'mmdet'

model = dict(type='RelitDetector', relighter=dict(type='RetinexNeck'))
train_dataloader = dict(
    sampler=dict(type='SeededSampler'),
    dataset=dict(type='LowLightPairs', domain='train', data_root='data/lol/train', cache_mb=1024),
)
test_dataloader = dict(
    sampler=dict(type='SeededSampler', shuffle=False),
    dataset=dict(
        type='LowLightPairs',
        domain='test',
        data_root='data/lol/eval',
        test_mode=True,
        pipeline=[dict(type='PackImage')],
    ),
)
test_cfg = dict(type='TestLoop')

stages = _base_.relighting_stages
# The pairs are real, so nothing is darkened.
for stage in stages.values():
    stage.train_dataloader.dataset.pipeline = [dict(type='RandomPatch'), dict(type='PackImage')]
del stage
