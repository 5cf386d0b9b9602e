"""ReDB (Chen et al., 2023): four rounds that paste in reliable, diverse pseudo labels."""

_base_ = ['pointpillars_st3d.py']

inject = dict(type='InjectInstances', source=_base_.source, count=10)
stages = dict(
    self_train=dict(
        train_dataloader=dict(
            dataset=dict(
                pipeline=[inject, *_base_.stages.pretrain.train_dataloader.dataset.pipeline[1:]]
            )
        ),
        train_cfg=dict(
            max_epochs=120,
            relabel_every=30,
            labeller=dict(positive=0.6, negative=0.3),
            memory=None,
            pool=dict(type='ReliablePool', source=dict(type='EdgarDataset', **_base_.source)),
        ),
        param_scheduler=dict(cycles=4),
    )
)
del inject
