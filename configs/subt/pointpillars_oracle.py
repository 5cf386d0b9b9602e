"""The oracle: trained on the target's own labels. It is what adaptation may hope to reach."""

_base_ = ['pointpillars_source.py']

train_dataloader = dict(
    dataset=dict(
        **_base_.target,
        pipeline=[
            dict(type='InstanceSample', source=_base_.target, count=15),
            *_base_.augment_and_pack,
        ],
    )
)
