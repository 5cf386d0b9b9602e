import csv

import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from subtda.io.labels import read_labels
from subtda.io.recording import file_stamps
from subtda.tracking import Tracker


@pytest.mark.parametrize('seed', range(5))
def test_two_who_cross_keep_their_ids_through_a_gap_and_get_their_velocities(seed):
    rng, tracker = np.random.default_rng(seed), Tracker()
    start, velocity = np.array([[0, 0], [6, 0.3]]), np.array([[1.5, 0], [-1.5, 0]])
    for step in range(40):
        order = rng.permutation(2) if not 8 < step < 13 else np.array([1])
        tracks = tracker(
            (start + velocity * step / 10 + rng.normal(0, 0.04, (2, 2)))[order], step / 10
        )
        if not step:
            ids = tracks.ids[order.argsort()]
        assert tracks.ids.tolist() == ids[order].tolist()
    np.testing.assert_allclose(tracks.velocities, velocity[order], atol=0.5)


def test_an_id_is_not_given_again_after_a_long_gap_a_jump_or_a_restart():
    tracker, here = Tracker(), np.zeros((1, 7))
    steps = [(here, 0), (here[:0], 0.1), (here, 0.2), (here, 1.3), (here + 5, 1.4), (here, 0)]
    assert [tracker(*step).ids.tolist() for step in steps] == [[1], [], [1], [2], [3], [4]]


def test_files_are_timed_by_their_names_or_by_a_rate():
    for name in ('1700000000.25', 'scan_1700000000250000000', '1700000000250', '1700000000_250000'):
        assert file_stamps([name], None)[name].taken == 1_700_000_000_250_000_000
    assert file_stamps(['7', '8'], None)['8'].seconds == 0.1
    assert file_stamps(['1700000000', '1700000001'], 20)['1700000001'].seconds == 0.05


@pytest.mark.parametrize('name', ['out.bag', 'out'])
def test_the_bag_has_the_inputs_stamps_and_frame(name, shared, darkped, tmp_path):
    source = shared / 'formats' / 'ros1_luminar.bag'
    words = (
        'detect',
        'builtin',
        source,
        '--out',
        tmp_path / 'found',
        '--track',
        '--bag',
        tmp_path / name,
    )
    assert darkped(*words, '--threshold', 0.1)[0] == 0
    assert 'never overwritten' in darkped(*words)[2]

    def messages(path, kind):
        with AnyReader([path]) as reader:
            rows = reader.messages([c for c in reader.connections if kind in c.msgtype])
            return [(time, reader.deserialize(data, c.msgtype), c.digest) for c, time, data in rows]

    tracks = list(csv.DictReader((tmp_path / 'found' / 'tracks.csv').open()))
    files = sorted((tmp_path / 'found').glob('*.txt'))
    written = messages(tmp_path / name, 'vision_msgs/msg/Detection3DArray')
    for (time, cloud, _), (recorded, array, digest), file in zip(
        messages(source, 'PointCloud2'), written, files, strict=True
    ):
        headers = [
            (m.header.stamp.sec, m.header.stamp.nanosec, m.header.frame_id) for m in (cloud, array)
        ]
        assert time == recorded and headers[0] == headers[1]
        boxes = [
            [d.bbox.center.position.x, d.bbox.size.z, 2 * np.arcsin(d.bbox.center.orientation.z)]
            for d in array.detections
        ]
        np.testing.assert_allclose(
            np.reshape(boxes, (-1, 3)), read_labels(file, True).boxes[:, [0, 5, 6]], atol=1e-3
        )
        if name == 'out':
            assert [d.id for d in array.detections] == [
                row['id'] for row in tracks if row['scan'] == file.stem
            ]
        else:  # the checksum that ROS Noetic has for this type
            assert digest == '05c51d9aea1fb4cfdc8effb94f197b6f'
    assert tracks
