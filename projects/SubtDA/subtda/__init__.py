"""Pedestrian detection in LiDAR scans, and its adaptation to unlabelled sites.

Unless a docstring says otherwise, points are ``(N, 3)`` and boxes are
``(x, y, z, dx, dy, dz, yaw)`` with z at the centre, in metres and radians, x forward and z up.
"""

from typing import Any

__all__ = ['PedestrianDetector']


def __getattr__(name: str) -> Any:
    # On demand, so that reading and scoring do not import torch.
    if name == 'PedestrianDetector':
        from .detector import PedestrianDetector

        return PedestrianDetector
    raise AttributeError(name)
