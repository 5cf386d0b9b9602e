"""The paper's method with PointPillars: all of Algorithm 1, from KITTI to Edgar."""

_base_ = ['pointpillars_source.py']

domains = dict(plclm=dict(alpha=0.1), itsus=dict(min_points=100))  # α and δ
weighted = dict(_delete_=True, type='ConfidenceWeightedLoss', domain='plclm')
self_train = dict(
    model=dict(
        bbox_head=dict(
            loss_cls=dict(**weighted, loss=_base_.model.bbox_head.loss_cls),
            loss_bbox=dict(**weighted, loss=_base_.model.bbox_head.loss_bbox),
            loss_dir=dict(**weighted, loss=_base_.model.bbox_head.loss_dir),
        )
    ),
    train_dataloader=dict(
        dataset=dict(
            **_base_.target,
            labelled=False,
            pipeline=[
                dict(type='InstanceTransferTransform', domain='itsus', source=_base_.source),
                *_base_.augment_and_pack,
            ],
        )
    ),
    train_cfg=dict(
        type='SelfTrainingLoop',
        max_epochs=30,
        labeller=dict(type='ThresholdLabeller', positive=0.4, negative=0.2, uncertain='replace'),
        source=_base_.train_dataloader.dataset,
        per_domain_norm=True,
    ),
    param_scheduler=dict(eta_max=0.0015),
)
stages = dict(pretrain=dict(pretraining=True), self_train=self_train)
del weighted, self_train
