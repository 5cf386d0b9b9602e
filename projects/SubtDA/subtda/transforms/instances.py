"""Pasting source instances: GT sampling for pre-training, and the paper's instance transfer."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmengine.registry import TRANSFORMS
from numpy import ndarray

from darkped_core.engine.sampler import sample_rng
from darkped_core.errors import DarkpedError
from darkped_core.ops.boxes import bev_intersection

from ..annotations import Annotations, State
from ..datasets.instance_bank import InstanceBank
from ..geometry import bottom_centres, points_of
from .scene import Results, read_scene, write_scene


def clear_and_paste(points: ndarray, cleared: ndarray, clouds: Sequence[ndarray]) -> ndarray:
    """Remove the points ``(N, C)`` in boxes ``(M, 7)``, then add clouds ``(N_i, 3)``.

    Pasted points get zeros for any field after xyz, and come first, so that a full voxel does
    not drop them.
    """
    keep = np.ones(len(points), bool)
    for rows in points_of(points, cleared):
        keep[rows] = False
    pasted = np.concatenate([points[:0, :3], *clouds], dtype=points.dtype)
    pasted = np.pad(pasted, ((0, 0), (0, points.shape[1] - 3)))
    return np.concatenate([pasted, points.compress(keep, axis=0)])


def transfer_instances(
    points: ndarray, labels: Annotations, boxes: ndarray, clouds: Sequence[ndarray]
) -> tuple[ndarray, Annotations]:
    """Replace each uncertain label and its points with a source instance (section 3.2).

    An instance is moved, not turned, so that it stands where the uncertain box stood. It keeps
    its own size and heading, and takes that box's confidence.

    Args:
        points: ``(N, 3+)``.
        labels: ``K`` of them are ``UNCERTAIN``.
        boxes: ``(K, 7)`` the instances' boxes.
        clouds: The points of each, in the same frame as its box.
    """
    uncertain = labels.states == State.UNCERTAIN
    replaced = labels[uncertain]
    shifts = bottom_centres(replaced.boxes) - bottom_centres(boxes)
    moved = boxes + np.pad(shifts, ((0, 0), (0, 4)))
    clouds = [cloud + shift for cloud, shift in zip(clouds, shifts, strict=True)]
    points = clear_and_paste(points, np.concatenate([replaced.boxes, moved]), clouds)
    return points, labels[~uncertain] + Annotations.of(moved, replaced.scores, State.TRANSFERRED)


def _bank(source: Mapping[str, Any], min_points: int) -> InstanceBank:
    bank = InstanceBank.of(source)
    most = max(map(len, bank.points), default=0)
    if most <= min_points:
        raise DarkpedError(
            f'No pedestrian of {source["data_root"]} has more than {min_points} points in their '
            f'box; the most is {most}. Lower min_points (δ), or check that the boxes fit the scans.'
        )
    return bank.with_more_than(min_points)


@TRANSFORMS.register_module()
class InstanceTransferTransform(BaseTransform):
    """ITSUS: put a labelled source instance in the place of each uncertain pseudo label.

    It reads ``gt_states_3d`` and ``gt_scores_3d`` beside the boxes, and works on the scan as it
    was loaded, so updates never accumulate.

    Args:
        source: ``data_root``, ``split`` and ``sensor_height`` of the source, as a data set's.
        min_points: δ; only instances with more points than this are transferred.
    """

    def __init__(self, source: Mapping[str, Any], min_points: int = 100) -> None:
        self.bank = _bank(source, min_points)

    def transform(self, results: Results) -> Results:
        points, labels = read_scene(results)
        rows = sample_rng().integers(len(self.bank), size=(labels.states == State.UNCERTAIN).sum())
        clouds = [self.bank.points[row] for row in rows]
        return write_scene(
            results, *transfer_instances(points, labels, self.bank.boxes[rows], clouds)
        )


@TRANSFORMS.register_module()
class InstanceSample(BaseTransform):
    """GT sampling: add source instances where they stood, unless a labelled box is in the way.

    MMDetection3D's ``ObjectSample`` does the same from a database that must be converted first.

    Args:
        source: As for ``InstanceTransferTransform``.
        count: Fill each scan up to this many people.
        min_points: Only instances with more points than this are used.
    """

    def __init__(self, source: Mapping[str, Any], count: int = 15, min_points: int = 4) -> None:
        self.bank, self.count = _bank(source, min_points), count

    def transform(self, results: Results) -> Results:
        points, labels = read_scene(results)
        wanted = min(max(self.count - len(labels), 0), len(self.bank))
        rows = sample_rng().choice(len(self.bank), wanted, replace=False)
        boxes = self.bank.boxes[rows]
        taken = np.concatenate([boxes, labels.boxes, results.get('other_boxes', boxes[:0])])
        collides = bev_intersection(boxes[:, None], taken[None]) > 0
        free = ~collides[:, wanted:].any(1)
        for k in range(wanted):
            free[k] &= not (collides[k, :k] & free[:k]).any()
        points = clear_and_paste(points, boxes[free], [self.bank.points[row] for row in rows[free]])
        return write_scene(results, points, labels + Annotations.of(boxes[free]))
