"""Writing scans to a bag, for benchmarks and tests to read."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

CLOUD = 'sensor_msgs/msg/PointCloud2'


def write_bag(path: Path, topics: Mapping[str, Iterable[np.ndarray]]) -> Path:
    """Write each topic's float32 scans ``(N, 3)`` at 10 Hz: to ROS 1 if the name ends in .bag."""
    ros1 = path.suffix == '.bag'
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.LATEST)
    types, serialise = store.types, store.serialize_ros1 if ros1 else store.serialize_cdr
    header = types['std_msgs/msg/Header'](
        *[0] * ros1, types['builtin_interfaces/msg/Time'](0, 0), 'lidar'
    )
    fields = [
        types['sensor_msgs/msg/PointField'](axis, 4 + 4 * k, 7, 1) for k, axis in enumerate('xyz')
    ]
    with rosbag1.Writer(path) if ros1 else rosbag2.Writer(path, version=8) as writer:
        for topic, clouds in topics.items():
            connection = writer.add_connection(topic, CLOUD, typestore=store)
            for k, points in enumerate(clouds):
                data = np.pad(points, ((0, 0), (1, 1)), constant_values=9).view(np.uint8).ravel()
                message = types[CLOUD](
                    header, 1, len(points), fields, False, 20, len(data), data, True
                )
                writer.write(connection, 10**8 * (k + 1), serialise(message, CLOUD))
    return path
