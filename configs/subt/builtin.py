"""The built-in model: the small detector, trained on simulated places and sensors of all kinds."""

_base_ = ['../_base_/voting.py']

source = dict(type='EdgarDataset', domain='source', data_root='data/anywhere', leveller=dict())
train_dataloader = dict(dataset=dict(**source, split='train', pipeline=_base_.pipeline))
train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=22)
param_scheduler = dict(eta_max=0.004, pct_start=0.05)

stages = dict(
    # People who stand apart first; then close company, and whose arm is whose.
    apart=dict(domains=dict(sensor=dict(companions=0)), model=dict(beside_weight=0)),
    together=dict(
        train_cfg=dict(max_epochs=6), param_scheduler=dict(eta_max=0.0015), randomness=dict(seed=1)
    ),
)

test_dataloader = dict(
    batch_size=4,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(**source, split='val', test_mode=True, pipeline=[dict(type='PackScan')]),
)
test_evaluator = dict(type='PedestrianMetric')
test_cfg = dict(type='TestLoop')
