"""Detections as ``vision_msgs/Detection3DArray`` in a ROS bag, without ROS."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy import ndarray
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from darkped_core.errors import DarkpedError
from darkped_core.files import atomic, atomic_folder

from .recording import Stamp

TOPIC, ARRAY = '/darkped/detections', 'vision_msgs/msg/Detection3DArray'
_HEAD = 'std_msgs/Header header\nObjectHypothesisWithPose[] results\nBoundingBox3D bbox\n'
_POSE = 'geometry_msgs/PoseWithCovariance pose'
_BOTH = {
    'BoundingBox3D': 'geometry_msgs/Pose center\ngeometry_msgs/Vector3 size',
    'Detection3DArray': 'std_msgs/Header header\nDetection3D[] detections',
}
# The fields of vision_msgs in ROS 1 Noetic, and in ROS 2 from Humble on.
_ROS1 = {
    'ObjectHypothesisWithPose': f'int64 id\nfloat64 score\n{_POSE}',
    'Detection3D': f'{_HEAD}sensor_msgs/PointCloud2 source_cloud',
}
_ROS2 = {
    'ObjectHypothesis': 'string class_id\nfloat64 score',
    'ObjectHypothesisWithPose': f'ObjectHypothesis hypothesis\n{_POSE}',
    'Detection3D': f'{_HEAD}string id',
}


class _Messages:
    def __init__(self, ros1: bool) -> None:
        self.ros1, self.store = (
            ros1,
            get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE),
        )
        types: dict[str, Any] = {}
        for name, fields in (_BOTH | (_ROS1 if ros1 else _ROS2)).items():
            types |= get_types_from_msg(fields, f'vision_msgs/msg/{name}')
        self.store.register(types)

    def make(self, name: str, *fields: Any) -> Any:
        return self.store.types[name.replace('/', '/msg/')](*fields)

    def detection(self, header: Any, box: list[float], score: float, person: str) -> Any:
        make = self.make
        turn = make(
            'geometry_msgs/Quaternion', 0.0, 0.0, math.sin(box[6] / 2), math.cos(box[6] / 2)
        )
        pose = make('geometry_msgs/Pose', make('geometry_msgs/Point', *box[:3]), turn)
        guess = (
            (0, score) if self.ros1 else (make('vision_msgs/ObjectHypothesis', 'person', score),)
        )
        placed = make('geometry_msgs/PoseWithCovariance', pose, np.zeros(36))
        results = [make('vision_msgs/ObjectHypothesisWithPose', *guess, placed)]
        bbox = make('vision_msgs/BoundingBox3D', pose, make('geometry_msgs/Vector3', *box[3:6]))
        no_cloud: Any = header, 0, 0, [], False, 0, 0, np.zeros(0, np.uint8), True
        last = make('sensor_msgs/PointCloud2', *no_cloud) if self.ros1 else person
        return make('vision_msgs/Detection3D', header, results, bbox, last)

    def serialised(self, stamp: Stamp, boxes: ndarray, scores: ndarray, ids: ndarray | None) -> Any:
        time = self.make('builtin_interfaces/Time', *divmod(stamp.taken, 10**9))
        header = self.make('std_msgs/Header', *[0] * self.ros1, time, stamp.frame)
        people = [''] * len(boxes) if ids is None else map(str, ids)
        rows = zip(boxes.tolist(), scores.tolist(), people, strict=True)
        array = self.make(
            'vision_msgs/Detection3DArray', header, [self.detection(header, *r) for r in rows]
        )
        return (self.store.serialize_ros1 if self.ros1 else self.store.serialize_cdr)(array, ARRAY)


@contextmanager
def detection_bag(
    path: Path,
) -> Iterator[Callable[[Stamp, ndarray, ndarray, ndarray | None], None]]:
    """Yield a function that writes one scan's boxes, scores and any ids.

    A path that ends in ``.bag`` becomes a ROS 1 bag, and any other the folder of a ROS 2 bag.
    """
    if path.exists():
        raise DarkpedError(f'{path} exists, and a bag is never overwritten. Choose another name.')
    messages = _Messages(path.suffix.lower() == '.bag')
    with ExitStack() as stack:
        writer: Any
        if messages.ros1:
            writer = stack.enter_context(rosbag1.Writer(stack.enter_context(atomic(path))))
        else:
            # The writer makes the folder itself, and names its file after it.
            outer = stack.enter_context(atomic_folder(path))
            stack.callback(_unwrap, outer / path.name)
            writer = stack.enter_context(rosbag2.Writer(outer / path.name, version=8))
        connection = writer.add_connection(TOPIC, ARRAY, typestore=messages.store)
        yield lambda stamp, *found: writer.write(
            connection, stamp.recorded, messages.serialised(stamp, *found)
        )


def _unwrap(folder: Path) -> None:
    for file in list(folder.iterdir()):
        file.rename(folder.parent / file.name)
    folder.rmdir()
