"""What ``darkped adapt`` runs. It fills in the scans, the survey of the site and ``load_from``."""

_base_ = ['../_base_/voting.py']

train_dataloader = dict(
    sampler=dict(epoch_size=2400),
    dataset=dict(
        type='EdgarDataset',
        domain='target',
        data_root='data/edgar',
        split='train',
        labelled=False,
        leveller=dict(),
        pipeline=_base_.pipeline,
    ),
)
train_cfg = dict(
    type='SelfTrainingLoop',
    max_epochs=3,
    labeller=dict(type='ConsensusLabeller', views=3, over_time=True),
    teacher=dict(type='ExponentialMovingAverage', momentum=0.01),
    watchdog=dict(
        type='Watchdog',
        probe=dict(
            type='RerenderTransform',
            domain='sensor',
            people=5,
            look_alikes=3,
            library_size=400,
            library_seed=1,
        ),
    ),
)
param_scheduler = dict(eta_max=0.0004, pct_start=0.1)
stages = dict(adapt=dict())
