"""CenterNet (Zhou et al., 2019) from ImageNet: MMDetection's ResNet-18 form, without DCN."""

_base_ = ['../_base_/baseline.py']

model = dict(
    detector=dict(
        type='SingleStageDetector',
        backbone={**_base_.resnet, 'depth': 18, 'out_indices': (3,)},
        neck=dict(
            type='CTResNetNeck',
            in_channels=512,
            num_deconv_filters=(256, 128, 64),
            num_deconv_kernels=(4, 4, 4),
            use_dcn=False,
        ),
        bbox_head=dict(type='PedestrianCenterNetHead', test_cfg=dict(nms_thr=1.0)),
    )
)
domains = dict(
    crop=dict(size=512, bands=None, scales=(0.7, 1.6)), weights=dict(name='timm/resnet18.a1_in1k')
)
train_dataloader = dict(batch_size=32)
train_cfg = dict(max_epochs=140)
optim_wrapper = dict(optimizer=dict(lr=0.000125))
param_scheduler = dict(type='MultiStepLR', milestones=[90, 120], gamma=0.1)
