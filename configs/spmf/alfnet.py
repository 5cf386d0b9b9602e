"""ALFNet (Liu et al., 2018) from ImageNet, with its authors' schedule."""

_base_ = ['../_base_/baseline.py']

model = dict(
    detector=dict(
        type='SingleStageDetector',
        backbone=_base_.resnet,
        neck=dict(type='ALFNeck', in_channels=[512, 1024, 2048]),
        bbox_head=dict(
            type='ALFHead', in_channels=[512, 1024, 2048, 256], test_cfg=dict(score_thr=0.1)
        ),
    )
)
# A crop is 0.3 to 1 of the image's width.
domains = dict(crop=dict(size=(1280, 640), bands=None, scales=(0.625, 2.08)))
train_dataloader = dict(batch_size=20, sampler=dict(epoch_size=2000))
optim_wrapper = dict(optimizer=dict(lr=0.0001))
