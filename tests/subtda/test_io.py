import numpy as np
import pytest
from PIL import Image

from darkped_core.errors import DarkpedError
from subtda.geometry import points_of
from subtda.io.labels import read_labels, write_labels
from subtda.io.points import read_points
from subtda.io.scan_set import ScanSet
from tests.helpers import random_boxes, write_set

BOX = [1.5, -2, 0.25, 0.3, 0.6, 1.7, 0.5]
CALIB = (
    'P2: 721.5377 0 600 0 0 721.5377 170 0 0 0 1 0\nR0_rect: 1 0 0 0 1 0 0 0 1\n'
    'Tr_velo_to_cam: 0 -1 0 0 0 0 -1 -0.1 1 0 0 -0.3\n'
)


@pytest.mark.parametrize(
    'text',
    [
        '1.5 -2 0.25 0.3 0.6 1.7 0.5 Pedestrian\n',
        '1.5 -2 0.25 0.3 0.6 1.7 0.5',
        '\ufeff\r\n1.5\t-2\t0.25\t0.3\t0.6\t1.7\t0.5\tperson\r\n\r\n',
        'x,y,z,dx,dy,dz,yaw,class\n1.5,-2,0.25,0.3,0.6,1.7,0.5,"PEDESTRIAN",\n,,,,\n',
        'id,Class,x,y,z,w,l,h,yaw,note\n7,Pedestrian.,1.5,-2,0.25,0.6,0.3,1.7,0.5,ok',
        '1.5, -2, 0.25, 0.3, 0.6, 1.7, 0.5, Person',
        'Labels of scan 7\n1,5;-2;0,25;0,3;0,6;1,7;0,5;Pedestrian\n',
        '# checked\n9 9 9 4 2 1 0 Parked car\n1.5 -2 .25 3e-1 0.6 1.7 0.5 Pedestrian # helmet\n',
    ],
)
def test_labels_read_as_people_write_them(text, tmp_path):
    (tmp_path / 'a.txt').write_bytes(text.encode())
    labels = read_labels(tmp_path / 'a.txt')
    assert labels.boxes[labels.people].tolist() == [BOX]


@pytest.mark.parametrize(
    ('text', 'cause'),
    [
        ('1 2 3 1 1 1 0 Pedestrian\n1 2 3 1 1 Pedestrian', 'line 2: expected'),
        ('1 2 3 1 1 1 0 1', 'line 1: expected'),  # a class number, or a score?
        ('1 2 nan 1 1 1 0 Pedestrian', 'finite'),
        ('1 2 3 1 0 1 0 Pedestrian', 'positive'),
        ('x y z w l h\n1 2 3 1 1 1 0', 'does not fit'),
        ('1 2 3 1 1 1 0 Pedestrian crossing', 'unclear'),
        ('#REF!,2,3,1,1,1,0,Pedestrian', 'line 1: expected'),
        ('the export failed', 'line 1: expected'),
        ('1 2 3 Pedestrian here\n1 2 3 1 1 1 0 Pedestrian', 'line 1: expected'),
    ],
)
def test_bad_labels_are_named(text, cause, tmp_path):
    (tmp_path / 'a.txt').write_text(text)
    with pytest.raises(DarkpedError, match=cause):
        read_labels(tmp_path / 'a.txt')


def test_written_detections_read_back(tmp_path):
    rng = np.random.default_rng(0)
    for count in (0, 5):
        boxes, scores = random_boxes(rng, count), rng.random(count)
        write_labels(tmp_path / 'a.txt', boxes, scores)
        found = read_labels(tmp_path / 'a.txt', scored=True)
        np.testing.assert_allclose(found.boxes, boxes, atol=1e-4)
        np.testing.assert_allclose(found.scores, scores, atol=1e-6)


@pytest.mark.parametrize('width', [4, 5])
def test_a_bin_files_width_is_found_when_its_length_fits_both(width, tmp_path):
    points = (
        np.random.default_rng(0).normal(0, [15, 15, 1, 0.2, 9][:width], (1000, width)).astype('f4')
    )
    points[:3, :3] = [0, 0, 0], [np.nan, 1, 1], [1, np.inf, 1]
    points.tofile(tmp_path / 'a.bin')
    np.testing.assert_array_equal(read_points(tmp_path / 'a.bin'), points[3:, :3])
    (tmp_path / 'a.bin').write_bytes(points.tobytes()[: -(20 if width == 4 else 16)])
    with pytest.raises(DarkpedError, match='whole points'):
        read_points(tmp_path / 'a.bin')


@pytest.mark.parametrize('name', ['a.bin', 'a.npy', 'a.pcd', 'a.ply'])
@pytest.mark.parametrize('content', [b'', b'not a scan at all'])
def test_a_damaged_scan_is_named(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(DarkpedError, match=name):
        read_points(tmp_path / name)


@pytest.mark.parametrize(
    ('name', 'count'),
    [
        ('ascii_xyzi.pcd', 78238),
        ('binary_compressed_ring_timestamp.pcd', 8572),
        ('binary_organised_16x1809.pcd', 16849),
        ('binary_vlp16_autoware_fields.pcd', 14831),
        ('binary_padding_fields.pcd', 68242),
        ('ouster_os1_64_organised_nan.pcd', 77708),
        ('rellis_os1_64.bin', 77708),
        ('nuscenes_lidar_top.pcd.bin', 34688),
        ('small_gicp_source.ply', 64685),
    ],
)
def test_real_files_give_their_valid_points(name, count, shared):
    assert read_points(shared / 'formats' / name).shape == (count, 3)


def test_scans_are_in_natural_order_and_splits_read_as_typed(tmp_path):
    root = write_set(tmp_path, {name: np.ones((1, 3)) for name in ('010', '002', '1.5', '1.25')})
    assert list(ScanSet(root, 'train').files) == ['1.25', '1.5', '002', '010']
    (root / 'ImageSets').mkdir()
    (root / 'ImageSets' / 'Val.txt').write_bytes(
        b'\xef\xbb\xbfname\r\n10\r\n\r\npoints\\1.5.npy,\r\n'
    )
    assert list(ScanSet(root, 'val').files) == ['010', '1.5']
    with pytest.raises(DarkpedError, match="no split 'train'"):
        ScanSet(root, 'train')
    (root / 'ImageSets' / 'Val.txt').write_text('003\n010\n')
    with pytest.raises(DarkpedError, match="lists '003'"):
        ScanSet(root, 'val')


def test_a_missing_label_file_is_not_an_empty_scene(tmp_path):
    with pytest.raises(DarkpedError, match=r'a\.txt is missing'):
        ScanSet(write_set(tmp_path, {'a': np.ones((1, 3))}, {})).labels('a')


def test_kitti_is_cropped_to_the_camera_with_or_without_images(tmp_path):
    parts = tmp_path / 'training'
    for folder in ('velodyne', 'label_2', 'calib', 'image_2'):
        (parts / folder).mkdir(parents=True)
    # They project to u = 600, behind the camera, u = 1241.4 and u = 1242.2.
    points = np.float32([[10.3, 0, 0, 0], [-10, 0, 0, 0], [10.3, -8.89, 0, 0], [10.3, -8.9, 0, 0]])
    points.tofile(parts / 'velodyne' / '0.bin')
    (parts / 'calib' / '0.txt').write_text(CALIB)
    (parts / 'label_2' / '0.txt').write_text(
        'Pedestrian 0 0 0 0 100 9 200 1.8 0.5 0.9 2 1.6 10 0\n'
        'DontCare -1 -1 -10 0 0 9 9 -1 -1 -1 -1000 -1000 -1000 -10\n'
    )
    scans = ScanSet(tmp_path)
    np.testing.assert_array_equal(scans.points('0'), points[[0, 2], :3])
    np.testing.assert_allclose(
        scans.labels('0').boxes, [[10.3, -2, -0.8, 0.9, 0.5, 1.8, -np.pi / 2]]
    )
    Image.new('L', (800, 375)).save(parts / 'image_2' / '0.png')
    np.testing.assert_array_equal(scans.points('0'), points[:1, :3])


def test_real_kitti_labels_hold_points(shared):
    scans, counts = ScanSet(shared / 'lidar' / 'kitti', 'train'), []
    for name in scans.files:
        labels = scans.labels(name)
        counts += map(len, points_of(scans.points(name), labels.boxes[labels.people]))
    assert len(counts) == 23
    assert min(counts) >= 3 and np.median(counts) > 50
