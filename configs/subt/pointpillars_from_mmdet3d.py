"""The paper's method from MMDetection3D's three-class KITTI PointPillars, as ``load_from``."""

_base_ = ['pointpillars_itsus.py']

# Pedestrian, Cyclist and Car, as in pointpillars_hv_secfpn_8xb6-160e_kitti-3d-3class.py
model = dict(
    point_cloud_range=[0, -39.68, -3, 69.12, 39.68, 1],
    voxel_encoder=dict(in_channels=4, legacy=True),
    middle_encoder=dict(output_shape=[496, 432]),
    bbox_head=dict(
        num_classes=3,
        person_class=0,
        anchor_generator=dict(
            ranges=[[0, -39.68, z, 69.12, 39.68, z] for z in (-0.6, -0.6, -1.78)],
            sizes=[[0.8, 0.6, 1.73], [1.76, 0.6, 1.73], [3.9, 1.6, 1.56]],
        ),
    ),
)
# Those weights read intensity, and learnt KITTI's scans as they are.
domains = dict(source=dict(intensity=True, sensor_height=1.73), target=dict(intensity=True))
