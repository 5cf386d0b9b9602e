import numpy as np
import pytest

from benchmarks.bags import write_bag
from darkped_core.errors import DarkpedError
from subtda.io.recording import open_recording
from subtda.io.scan_set import ScanSet


@pytest.mark.parametrize('name', ['ros1.bag', 'ros2'])
def test_a_bag_gives_the_detections_of_the_same_scans_as_files(name, simulated, darkped, tmp_path):
    scans = ScanSet(simulated / 'edgar', 'val')
    bag = write_bag(tmp_path / name, {'/points': map(scans.points, scans.files)})
    assert darkped('detect', 'builtin', bag, '--out', tmp_path / 'a')[0] == 0
    darkped('detect', 'builtin', scans.root, '--split', 'val', '--out', tmp_path / 'b')
    from_bag, from_files = ([p.read_text() for p in sorted((tmp_path / k).iterdir())] for k in 'ab')
    assert from_bag == from_files and any(from_bag)
    assert (tmp_path / 'a' / '000000_0.100000000.txt').exists()


def test_several_topics_are_listed(tmp_path):
    bag = write_bag(
        tmp_path / 'a.bag',
        {'/front': [np.ones((2, 3), 'f4')], '/rear': [np.ones((0, 3), 'f4')] * 2},
    )
    with pytest.raises(DarkpedError, match=r'/front \(1 scans\), /rear \(2 scans\)'):
        open_recording(bag)
    assert [len(read()) for _, read in open_recording(bag, topic='rear').entries()] == [0, 0]


def test_a_truncated_bag_is_named(tmp_path):
    bag = write_bag(tmp_path / 'a.bag', {'/points': [np.ones((900, 3), 'f4')]})
    bag.write_bytes(bag.read_bytes()[:9000])
    with pytest.raises(DarkpedError, match=r'a\.bag cannot be read'):
        open_recording(bag)


def test_a_real_bag_and_its_conversion_agree(shared):
    one, two = (
        [read() for _, read in open_recording(shared / 'formats' / name).entries()]
        for name in ('ros1_luminar.bag', 'ros2_luminar_mcap')
    )
    assert len(one) == 5 and all(map(len, one))
    np.testing.assert_array_equal(np.concatenate(one), np.concatenate(two))
