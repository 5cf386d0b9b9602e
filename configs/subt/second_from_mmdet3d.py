"""The paper's method from MMDetection3D's three-class KITTI SECOND. Give it as ``load_from``.

That network has no IoU head.
"""

_base_ = ['pointpillars_from_mmdet3d.py', '../_base_/second_iou.py']

# As in second_hv_secfpn_8xb6-80e_kitti-3d-3class.py
model = _base_.second.model
model.update(point_cloud_range=[0, -40, -3, 70.4, 40, 1], iou_head=None)
model.middle_encoder.update(in_channels=4, sparse_shape=[41, 1600, 1408])
model.bbox_head.anchor_generator = dict(
    type='Anchor3DRangeGenerator', ranges=[[0, -40, z, 70.4, 40, z] for z in (-0.6, -0.6, -1.78)]
)
train_dataloader = _base_.second.train_dataloader
