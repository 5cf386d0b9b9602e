"""The small detector, and how its training scans are varied."""

_base_ = ['one_cycle.py', 'runtime.py']
custom_imports = dict(imports=['subtda.plugin'])
default_scope = 'mmdet3d'

model = dict(
    type='VotingDetector',
    widths=[48, 64, 96],
    depths=[1, 2, 2],
    reach=36.0,
    score_thr=0.08,
    min_points=5,
    look_twice=True,
    trim=0.03,
    doubt=3,
)
# How `darkped detect` prepares a scan for this model, and which boxes it reports.
inference = dict(levelling='each scan', score_thr=0.2)

pipeline = [
    dict(type='RerenderTransform', domain='sensor', people=8, look_alikes=6),
    dict(type='RandomFlip3D', sync_2d=False, flip_ratio_bev_horizontal=0.5),
    dict(
        type='GlobalRotScaleTrans',
        rot_range=[-3.1416, 3.1416],
        scale_ratio_range=[0.98, 1.02],
        translation_std=[0, 0, 0.015],
    ),
    dict(type='PackScan'),
]
train_dataloader = dict(batch_size=4, num_workers=4, sampler=dict(type='SeededSampler'))
optim_wrapper = dict(optimizer=dict(type='MuonAdamW', weight_decay=0.03))
