"""ST3D (Yang et al., 2021): object scaling, a memory bank that votes, and a curriculum."""

_base_ = ['pointpillars_source.py']

sample, flip, turn, pack = _base_.train_dataloader.dataset.pipeline
scaled = [sample, dict(type='ObjectJitter', scale=(0.9, 1.05)), flip, turn, pack]
curriculum = dict(type='CurriculumAugment', domain='curriculum')
stages = dict(
    pretrain=dict(pretraining=True, train_dataloader=dict(dataset=dict(pipeline=scaled))),
    self_train=dict(
        train_dataloader=dict(
            dataset=dict(**_base_.target, labelled=False, pipeline=[curriculum, flip, pack])
        ),
        train_cfg=dict(
            type='SelfTrainingLoop',
            max_epochs=30,
            relabel_every=2,
            labeller=dict(type='ThresholdLabeller', positive=0.6, negative=0.2, uncertain='ignore'),
            memory=dict(type='MergingMemoryBank', voting=True),
        ),
        param_scheduler=dict(eta_max=0.0015),
    ),
)
del sample, flip, turn, pack, scaled, curriculum
