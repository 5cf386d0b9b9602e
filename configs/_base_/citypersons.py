"""CityPersons, darkened as in the paper, and how it is scored."""

_base_ = ['runtime.py']
custom_imports = dict(imports=['spmf.plugin'])
default_scope = 'mmdet'

train_set = dict(
    type='PedestrianImages', domain='train', ann_file='data/citypersons/annotations/anno_train.mat'
)
darken_and_pack = [dict(type='Darken', domain='train_light', factor=0.8), dict(type='PackImage')]
train_dataloader = dict(
    batch_size=8,
    num_workers=4,
    sampler=dict(type='SeededSampler'),
    dataset=dict(
        **train_set,
        pipeline=[
            dict(type='SaccadeCrop', domain='crop', size=255),
            dict(type='RandomFlip', prob=0.5),
            dict(type='ColourJitter', domain='colour', spread=0.4, lighting=0.1),
            *darken_and_pack,
        ],
    ),
)

test_dataloader = dict(
    batch_size=1,
    sampler=dict(type='SeededSampler', shuffle=False),
    dataset=dict(
        type='PedestrianImages',
        domain='test',
        ann_file='data/citypersons/annotations/anno_val.mat',
        test_mode=True,
        pipeline=[dict(type='Darken', domain='test_light', factor=0.8), dict(type='PackImage')],
    ),
)
test_evaluator = dict(type='MissRateMetric')
test_cfg = dict(type='TestLoop')
# `darkped detect` reports the boxes that reach this score.
inference = dict(score_thr=0.3)
