"""ST3D++ (Yang et al., 2022), with its pedestrian recipe: ST3D, source batches and two norms."""

_base_ = ['pointpillars_st3d.py']

domains = dict(
    curriculum=dict(
        object_scale=0.1, object_turn=0.7854, world_scale=0.05, widen=1.05, at=(0, 5, 10, 20, 25)
    )
)
stages = dict(
    self_train=dict(
        train_cfg=dict(
            relabel_every=4,
            labeller=dict(positive=0.55),
            memory=dict(voting=False),
            source=dict(
                type='EdgarDataset',
                **_base_.source,
                **_base_.stages.pretrain.train_dataloader.dataset,
            ),
            per_domain_norm=True,
        )
    )
)
