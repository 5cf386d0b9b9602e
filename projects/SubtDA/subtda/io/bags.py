"""Point clouds streamed from ROS 1 and ROS 2 bags, without ROS."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy import ndarray
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from darkped_core.errors import DarkpedError

from .formats import INTENSITY, check_count, xyz_of
from .points import valid_points
from .recording import Stamp

_CLOUD = 'sensor_msgs/msg/PointCloud2'
_FIELD_TYPES = dict(enumerate(['i1', 'u1', 'i2', 'u2', 'i4', 'u4', 'f4', 'f8'], 1))


def cloud_points(message: Any, intensity: bool = False) -> ndarray:
    """Return the ``valid_points`` of a ``PointCloud2``, from a bag or a live topic."""
    check_count(message.height * message.width)
    if not message.height * message.width:
        return np.zeros((0, 3 + intensity), np.float32)
    order = '>' if message.is_bigendian else '<'
    wanted = ('x', 'y', 'z', *INTENSITY * intensity)
    fields = [field for field in message.fields if field.name.lower() in wanted]
    record = np.dtype(
        {
            'names': [field.name for field in fields],
            'formats': [order + _FIELD_TYPES[field.datatype] for field in fields],
            'offsets': [field.offset for field in fields],
            'itemsize': message.point_step,
        }
    )
    # Rows may be padded. Drivers often leave row_step wrong, so the data's length is used.
    strides = len(message.data) // message.height, message.point_step
    shape = message.height, message.width
    return valid_points(xyz_of(np.ndarray(shape, record, message.data, strides=strides)), intensity)


class Bag:
    """One point-cloud topic of a bag.

    Args:
        path: A ROS 1 ``.bag``, or a ROS 2 bag's folder or its ``.mcap`` or ``.db3`` file.
        topic: It may be left out if the bag has only one.

    Attributes:
        count: The number of scans.
        stamp: Of the scan that was read last.
    """

    def __init__(self, path: Path, topic: str | None = None) -> None:
        self.path, self.stamp = path, Stamp(0, 0)
        with self._reader() as reader:
            topics = {
                name: t.msgcount
                for name, t in reader.topics.items()
                if t.msgtype == _CLOUD and t.msgcount
            }
            others = ', '.join(f'{name} ({t.msgtype})' for name, t in reader.topics.items())
        if not topics:
            raise DarkpedError(
                f'{path} has no PointCloud2 messages, only: {others or "nothing"}. Record the '
                "LiDAR driver's point-cloud topic."
            )
        chosen = [name for name in topics if topic is None or name.strip('/') == topic.strip('/')]
        if len(chosen) != 1:
            listed = ', '.join(f'{name} ({count} scans)' for name, count in topics.items())
            raise DarkpedError(f'{path} has point clouds on {listed}. Choose one with --topic.')
        self.topic, self.count = chosen[0], topics[chosen[0]]

    @contextmanager
    def _reader(self) -> Iterator[AnyReader]:
        try:
            with AnyReader([self.path], default_typestore=get_typestore(Stores.LATEST)) as reader:
                yield reader
        except Exception as error:  # rosbags, sqlite and each decompressor have their own kinds
            raise DarkpedError(
                f'{self.path} cannot be read as a bag: {error}. If recording was cut short, '
                'run `rosbag reindex` or `ros2 bag reindex` on it.'
            ) from error

    def entries(self) -> Iterator[tuple[str, Callable[..., ndarray]]]:
        """Yield each scan's name, ``INDEX_TIME`` with the time it was recorded, and its reader."""
        with self._reader() as reader:
            messages = reader.messages([c for c in reader.connections if c.topic == self.topic])
            for index, (_, time, data) in enumerate(messages):
                name = f'{index:06d}_{time // 10**9}.{time % 10**9:09d}'
                yield name, partial(self._points, reader, name, time, data)

    def _points(
        self, reader: AnyReader, name: str, time: int, data: bytes, intensity: bool = False
    ) -> ndarray:
        try:
            message: Any = reader.deserialize(data, _CLOUD)
            taken = message.header.stamp.sec * 10**9 + message.header.stamp.nanosec
            self.stamp = Stamp(taken, time, message.header.frame_id)
            return cloud_points(message, intensity)
        except Exception as error:  # as above
            raise DarkpedError(f'Scan {name} of {self.path} is damaged: {error}.') from error
