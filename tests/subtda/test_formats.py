"""Text tables, LAS, intensity and map coordinates."""

import laspy
import numpy as np
import pytest

from darkped_core.errors import DarkpedError
from subtda.io.labels import read_labels
from subtda.io.points import read_points
from subtda.io.scan_set import ScanSet

POINTS = [[1.5, -2, 0.25], [4, 5, 6]]


@pytest.mark.parametrize(
    'text',
    [
        '1.5 -2 0.25\n4 5 6',
        '1.5,-2,0.25,9\r\n\r\n4,5,6,9\r\n,,,\r\n',
        '\ufeffX;Y;Z\n1,5;-2;0,25\n4;5;6\n',
        'My scan, taken today\n\nx (m)\ty (m)\tz (m)\n1.5\t-2\t0.25\n4\t5\t6\n',
        '//X,Y,Z,Scalar field\n2\n1.5, -2, 0.25, 7\n4, 5, 6, 7\n',
        '"time","Points:0","Points:1","Points:2"\n"9","1.5","-2","0.25"\n"9","4","5","6"\n',
        '# z y x\n0.25 -2 1.5 # a remark\n6 5 4\nnan nan nan\n0 0 0\n',
        '2\n1.5e0 −2 .25\n+4 5 6\n',
        ';x;y;z;remark\n;1,5;-2;0,25;a wall\n;4;5;6;\n;;;;\n',
    ],
)
def test_text_scans_read_as_people_save_them(text, tmp_path):
    (tmp_path / 'a.CSV').write_bytes(text.encode())
    assert read_points(tmp_path / 'a.CSV').tolist() == POINTS


@pytest.mark.parametrize(
    ('text', 'cause'),
    [
        ('1 2\n3 4\n', 'no row of three numbers'),
        ('1,2,3,4\n5,,7,8\n', "could not convert string ''"),
        ('x,y,z\nn/a,2,3\n4,5,6\n', "'n/a'"),
        ('1 2 3 0.6 0.6 1.7 0 Pedestrian\n', 'Pedestrian'),
        ('time,ring,east,north,up\n1,2,3,4,5\n', 'names no x, y and z'),
    ],
)
def test_an_unclear_table_is_named(text, cause, tmp_path):
    (tmp_path / 'a.txt').write_text(text)
    with pytest.raises(DarkpedError, match=f'a.txt cannot be read: .*{cause}'):
        read_points(tmp_path / 'a.txt')


def test_notes_beside_binary_scans_are_no_scans(tmp_path):
    np.save(tmp_path / 'a.npy', POINTS)
    (tmp_path / 'a.txt').write_text('a remark')
    assert [path.suffix for path in ScanSet(tmp_path).files.values()] == ['.npy']


def test_intensity_is_brought_to_kittis_scale(tmp_path):
    (tmp_path / 'a.csv').write_text('intensity,x,y,z\n51,1,2,3\n999,4,5,6\n')
    np.testing.assert_allclose(read_points(tmp_path / 'a.csv', intensity=True)[:, 3], [0.2, 1])
    (tmp_path / 'a.csv').write_text('1,2,3\n')
    with pytest.raises(DarkpedError, match='needs intensity'):
        read_points(tmp_path / 'a.csv', intensity=True)


@pytest.mark.parametrize('name', ['simple.las', 'simple.laz'])
def test_real_las_files_keep_their_centimetres(name, shared):
    points = read_points(shared / 'formats' / name)
    assert len(points) == 1065 and points[:, 0].min() == pytest.approx(635619.85, abs=1e-6)


def test_map_coordinates_are_refused_until_the_sensor_is_placed(simulated, darkped, tmp_path, fp32):
    scans, origin = ScanSet(simulated / 'edgar', 'val'), np.array([512_345.678, 5_412_345.678, 300])
    name = next(iter(scans.files))
    cloud = laspy.create()
    cloud.header.offsets, cloud.header.scales = origin, np.full(3, 1e-6)
    cloud.xyz = scans.points(name) + origin
    cloud.write(tmp_path / f'{name}.laz')
    status, _, error = darkped(
        'detect', 'builtin', tmp_path / f'{name}.laz', '--out', tmp_path / 'a'
    )
    assert status == 2 and '--origin' in error
    darkped(
        'detect', 'builtin', tmp_path / f'{name}.laz', '--out', tmp_path / 'a', '--origin', *origin
    )
    darkped('detect', 'builtin', scans.files[name], '--out', tmp_path / 'b')
    mapped, own = (read_labels(tmp_path / k / f'{name}.txt', scored=True).boxes for k in 'ab')
    # float32 would have steps of 0.5 m here.
    np.testing.assert_allclose(
        np.sort(mapped[:, :3] - origin, 0), np.sort(own[:, :3], 0), atol=0.03
    )
    assert len(own)
