"""The paper's fusion around a pretrained detector."""

_base_ = ['spmf_night_retinexnet.py']

sites = dict(
    F1=dict(
        relighter='enhance.first', detector='backbone.layer3', channels=[16, 1024], neutral=True
    ),
    F2=dict(relighter='enhance.up.1', detector='backbone.layer1', channels=[16, 256], neutral=True),
)
stages = dict(
    joint=dict(
        model=dict(fusion=dict(type='FeatureFusion', sites=sites)),
        custom_hooks=[dict(type='FeatureFusionHook')],
    )
)
del sites
