"""KITTI's calibration: what the camera sees, and where its labels lie in the scan."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy import ndarray
from PIL import Image

from darkped_core.errors import DarkpedError
from darkped_core.files import read_text

from ..geometry import corners, move_boxes
from .labels import Labels

# Each recording day has its own focal length and image size, so the one tells the other.
_IMAGE_SIZES = {
    721.5: (1242, 375),
    707.0: (1224, 370),
    718.3: (1238, 374),
    718.9: (1241, 376),
    707.1: (1226, 370),
}
_TO_CAMERA_AXES = np.array([[0.0, -1, 0], [0, 0, -1], [1, 0, 0]])


@dataclass(frozen=True)
class Calibration:
    """One frame's camera.

    Attributes:
        to_camera: ``(3, 4)`` from the LiDAR to the rectified camera.
        to_image: ``(3, 4)`` from the LiDAR to homogeneous pixels.
        size: The image's width and height.
    """

    to_camera: ndarray
    to_image: ndarray
    size: tuple[int, int]

    @classmethod
    def read(cls, path: Path, image: Path) -> 'Calibration':
        """Read a ``calib`` file. The image, if it exists, only gives its size."""
        try:
            lines = (line.replace(':', ' ').split() for line in read_text(path).splitlines())
            entries = {line[0]: line[1:] for line in lines if line}
            projection, rectify, mount = (
                np.array(entries[key], float).reshape(3, -1)
                for key in ('P2', 'R0_rect', 'Tr_velo_to_cam')
            )
            to_camera = rectify @ mount
            to_image = projection @ np.vstack([to_camera, [0, 0, 0, 1]])
        except (FileNotFoundError, KeyError, ValueError):
            raise DarkpedError(
                f"{path} is missing or lacks P2, R0_rect and Tr_velo_to_cam. Unpack KITTI's "
                'calibration files beside velodyne/.'
            ) from None
        if image.is_file():
            with Image.open(image) as picture:
                return cls(to_camera, to_image, picture.size)
        focal, cx, cy = projection[0, 0], projection[0, 2], projection[1, 2]
        size = _IMAGE_SIZES.get(round(focal, 1), (round(2 * cx), round(2 * cy)))
        return cls(to_camera, to_image, size)

    def _project(self, points: ndarray) -> tuple[ndarray, ndarray, ndarray]:
        matrix = self.to_image.astype(points.dtype)
        u, v, depth = sum((matrix[:, k, None] * points[:, k] for k in range(3)), matrix[:, 3:])
        return u / depth.clip(min=1e-3), v / depth.clip(min=1e-3), depth

    def sees(self, points: ndarray) -> ndarray:
        """Mask the LiDAR points ``(N, 3)`` that fall in the image; only those were labelled."""
        u, v, depth = self._project(points)
        return (depth > 0) & (u >= 0) & (u < self.size[0]) & (v >= 0) & (v < self.size[1])

    def to_lidar(self, labels: Labels) -> Labels:
        """Move boxes that ``read_labels`` read from a KITTI file into the LiDAR's frame."""
        back = np.linalg.inv(self.to_camera[:, :3])
        boxes = move_boxes(labels.boxes, back @ _TO_CAMERA_AXES, -back @ self.to_camera[:, 3])
        return replace(labels, boxes=boxes)

    def as_seen(self, found: Labels) -> Labels:
        """Keep the LiDAR-frame detections that reach into the image, with their height in it."""
        u, v, depth = (a.reshape(-1, 8) for a in self._project(corners(found.boxes).reshape(-1, 3)))
        u, v = u.clip(0, self.size[0] - 1), v.clip(0, self.size[1] - 1)
        camera = np.pad(np.ptp(v, axis=1)[:, None], ((0, 0), (0, 2)))
        return replace(found, camera=camera)[(depth.mean(1) > 0) & (np.ptp(u, axis=1) > 0)]
