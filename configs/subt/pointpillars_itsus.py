"""The paper's method with PointPillars: all of Algorithm 1, from KITTI to Edgar."""

_base_ = ['pointpillars_source.py']

alpha = 0.1
head = _base_.model.bbox_head
self_train = dict(
    # PLCLM
    model=dict(
        bbox_head=dict(
            loss_cls=dict(
                _delete_=True, type='ConfidenceWeightedLoss', alpha=alpha, loss=head.loss_cls
            ),
            loss_bbox=dict(
                _delete_=True, type='ConfidenceWeightedLoss', alpha=alpha, loss=head.loss_bbox
            ),
            loss_dir=dict(
                _delete_=True, type='ConfidenceWeightedLoss', alpha=alpha, loss=head.loss_dir
            ),
        )
    ),
    # ITSUS, where min_points is δ
    train_dataloader=dict(
        dataset=dict(
            **_base_.target,
            labelled=False,
            pipeline=[
                dict(type='InstanceTransferTransform', source=_base_.source, min_points=100),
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
del alpha, head, self_train
