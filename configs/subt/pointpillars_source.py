"""Source Only: PointPillars pre-trained on KITTI, and tested in the mine as it is."""

_base_ = ['../_base_/pointpillars.py', '../_base_/one_cycle.py', '../_base_/runtime.py']
custom_imports = dict(imports=['subtda.plugin'])
default_scope = 'mmdet3d'

extent = [0, -20, 35.2, 20]
source = dict(domain='source', data_root='data/kitti', split='train')
target = dict(domain='target', data_root='data/edgar', split='train')
augment_and_pack = [
    dict(type='RandomFlip3D', sync_2d=False, flip_ratio_bev_horizontal=0.5),
    dict(type='GlobalRotScaleTrans', rot_range=[-0.7854, 0.7854], scale_ratio_range=[0.95, 1.05]),
    dict(type='PackScan', extent=extent),
]

train_dataloader = dict(
    batch_size=4,
    num_workers=4,
    sampler=dict(type='SeededSampler'),
    dataset=dict(
        type='EdgarDataset',
        **source,
        pipeline=[dict(type='InstanceSample', source=source, count=15), *augment_and_pack],
    ),
)
train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=80)

test_dataloader = dict(
    batch_size=4,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(
        type='EdgarDataset',
        **{**target, 'split': 'val'},
        test_mode=True,
        pipeline=[dict(type='PackScan')],
    ),
)
test_evaluator = dict(type='PedestrianMetric', extent=extent)
test_cfg = dict(type='TestLoop')
