"""RetinexNet's two stages, with its authors' settings, for a config to put into its ``stages``."""

relighting = dict(
    train_dataloader=dict(
        batch_size=16,
        dataset=dict(
            pipeline=[
                dict(type='RandomPatch', size=48),
                dict(type='Darken', domain='train_light', factor=0.8),
                dict(type='PackImage'),
            ]
        ),
    ),
    train_cfg=dict(type='EpochBasedTrainLoop', max_epochs=100),
    optim_wrapper=dict(_delete_=True, type='OptimWrapper', optimizer=dict(type='Adam', lr=0.001)),
    param_scheduler=dict(_delete_=True, type='MultiStepLR', milestones=[20], gamma=0.1),
)
# Without the other parts, so that `darkped table` shares these stages between detectors.
alone = dict(detector=None, fusion=None)
relighting_stages = dict(
    decompose=dict(
        **relighting,
        model=dict(phase='decompose', **alone),
        load_parts=dict(),
        test_dataloader=None,
        test_evaluator=None,
        test_cfg=None,
    ),
    enhance=dict(
        **relighting,
        model=dict(phase='enhance', **alone),
        test_evaluator=dict(type='RelightingMetric'),
    ),
)
# The cascade mode: RetinexNet is trained apart, and then put before the trained detector.
cascade_stages = dict(
    **relighting_stages,
    cascade=dict(load_parts=dict(relighter='enhance', detector='detect'), train_cfg=None),
)
del alone, relighting
