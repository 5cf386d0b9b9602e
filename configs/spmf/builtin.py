"""``darkped detect builtin`` on images: Facebook's COCO-trained DETR in MMDetection's own modules.

Class 0 is people. It is not trained: ``darkped train`` only saves it as a model file and scores it.
"""

_base_ = ['../_base_/citypersons.py']

attention = dict(embed_dims=256, num_heads=8, batch_first=True)
layer = dict(self_attn_cfg=attention, ffn_cfg=dict(embed_dims=256, feedforward_channels=2048))
model = dict(
    type='RelitDetector',
    # Gently, since this detector has not learnt the noise that relighting brings up.
    relighter=dict(type='ClassicRetinex', strength=0.4, reach=256),
    detector=dict(
        type='DETR',
        init_cfg=dict(type='PublicWeights', domain='weights', name='facebook/detr-resnet-50'),
        backbone=dict(type='ResNet', depth=50, out_indices=(3,)),
        neck=dict(
            type='ChannelMapper', in_channels=[2048], out_channels=256, kernel_size=1, act_cfg=None
        ),
        encoder=dict(num_layers=6, layer_cfg=layer),
        decoder=dict(num_layers=6, layer_cfg=dict(**layer, cross_attn_cfg=attention)),
        positional_encoding=dict(num_feats=128, normalize=True),
        # Spelt out, because DETRHead spoils its default loss for any second model.
        bbox_head=dict(type='DETRHead', num_classes=91, loss_cls=dict(type='CrossEntropyLoss')),
        test_cfg=dict(max_per_img=100),
    ),
    test_size=(800, 1333),
)
domains = dict(test=dict(ann_file='data/people/val.json'))
train_cfg = train_dataloader = None
inference = dict(score_thr=0.8)
del attention, layer
