"""SPMF on CityPersons × 0.8: each subnetwork alone, then both together. The paper used 3 GPUs."""

_base_ = ['../_base_/citypersons.py', '../_base_/relighting.py']

model = dict(
    type='RelitDetector',
    relighter=dict(type='RetinexNeck'),
    detector=dict(
        type='CornerNetSaccade',
        backbone=dict(type='SCSABHourglass', num_stacks=3, width=0.585, with_levels=True),
        bbox_head=dict(
            type='SaccadeHead',
            num_feat_levels=3,
            pool_reach=64,
            loss_weights=dict(pull=0.1, push=0.1, offset=1.0),  # δ, η, γ
        ),
        test_cfg=dict(mode='saccade'),
    ),
    fusion=dict(
        type='FeatureFusion',
        reading='previous batch',
        sites=dict(
            # Enhance-Net's first 3 × 3 convolution, and the second last SCSAB
            F1=dict(
                relighter='enhance.first', detector='backbone.stacks.2.back.1', channels=[64, 384]
            ),
            # Its third last one, and the first SCSAB
            F2=dict(relighter='enhance.up.1', detector='backbone.stem.1', channels=[64, 256]),
        ),
    ),
    relighting_weight=0.05,  # ζ
)
custom_hooks = [dict(type='FeatureFusionHook')]

# The paper gives Adam and the joint stage's 100 epochs. The rates are CornerNet-Saccade's.
train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=100)
optim_wrapper = dict(type='OptimWrapper', optimizer=dict(type='Adam', lr=0.00025, foreach=True))
param_scheduler = dict(type='MultiStepLR', milestones=[90], gamma=0.1)

stages = dict(
    decompose=_base_.relighting_stages.decompose,
    enhance=_base_.relighting_stages.enhance,
    detect=dict(
        model=dict(phase='detect', relighter=None, fusion=None),
        load_parts=dict(),
        # Undarkened, as the relighter will show them; and ten crops of each image an epoch,
        # since one crop shows one or two of its people.
        domains=dict(train_light=dict(prob=0)),
        train_dataloader=dict(sampler=dict(epoch_size=29750)),
    ),
    joint=dict(load_parts=dict(relighter='enhance', detector='detect')),
)
