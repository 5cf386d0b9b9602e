"""What the paper's baselines share. Each trains on dark and normal images: the end-to-end mode."""

_base_ = ['citypersons.py']

model = dict(type='RelitDetector')
train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=150)
optim_wrapper = dict(type='OptimWrapper', optimizer=dict(type='Adam', lr=0.0002, foreach=True))
stages = dict(
    detect=dict(
        model=dict(phase='detect', relighter=None), domains=dict(train_light=dict(prob=0.5))
    )
)

resnet = dict(
    type='ResNet',
    depth=50,
    out_indices=(1, 2, 3),
    frozen_stages=1,
    init_cfg=dict(type='PublicWeights', domain='weights', name='timm/resnet50.a1_in1k'),
)
