"""CornerNet (Law and Deng, 2018): Hourglass-104, no attention, and the whole image at once."""

_base_ = ['cornernet_saccade.py']

model = dict(
    detector=dict(
        backbone=dict(
            num_stacks=2, channels=[256, 256, 384, 384, 384, 512], depths=[2, 2, 2, 2, 2, 4]
        ),
        bbox_head=dict(num_feat_levels=2, attention_channels=[], pool_reach=128, gaussian_iou=0.3),
        test_cfg=dict(
            mode='whole',
            crop_size=511,
            overview_scale=1.0,
            corners=100,
            pairing=dict(max_distance=0.5),
            mirror=True,
            sigma=0.5,
        ),
    )
)
domains = dict(crop=dict(size=511, bands=None, scales=(0.7, 1.6)))
train_dataloader = dict(batch_size=3)
