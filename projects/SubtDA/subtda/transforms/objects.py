"""Resizing and turning labelled people within a scan: SN, and ST3D's augmentation."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmengine.registry import TRANSFORMS
from numpy import ndarray

from darkped_core.engine.sampler import sample_rng
from darkped_core.ops.boxes import bev_intersection

from ..annotations import Annotations, State
from ..datasets.instance_bank import InstanceBank
from ..geometry import bottom_centres, points_of, rotation
from .scene import Results, read_scene, write_scene

# isort: split
from mmdet3d.datasets import GlobalRotScaleTrans

_DRAWS = 50


def resized(boxes: ndarray, sizes: ndarray) -> ndarray:
    """Return boxes ``(..., 7)`` with new sizes, standing where they stood."""
    boxes = np.broadcast_to(boxes, (*sizes.shape[:-1], 7)).copy()
    boxes[..., 2] += (sizes[..., 2] - boxes[..., 5]) / 2
    boxes[..., 3:6] = sizes
    return boxes


def carry_points(points: ndarray, before: ndarray, after: ndarray) -> ndarray:
    """Stretch and turn each box's points with it, and clear the background that it then covers."""
    moved, free = points.copy(), np.ones(len(points), bool)
    bases = bottom_centres(before), bottom_centres(after)
    for rows, old, new, start, end in zip(
        points_of(points, before), before, after, *bases, strict=True
    ):
        rows = rows[free[rows]]
        turn = rotation(yaw=old[6]) * (new[3:6] / old[3:6]) @ rotation(yaw=new[6]).T
        moved[rows, :3], free[rows] = (points[rows, :3] - start) @ turn + end, False
    keep = np.ones(len(points), bool)
    for rows in points_of(points, after):
        keep[rows] = ~free[rows]
    return moved.compress(keep, axis=0)


def _replace_boxes(results: Results, boxes: ndarray) -> Results:
    points, labels = read_scene(results)
    changed = (boxes != labels.boxes).any(1)
    points = carry_points(points, labels.boxes[changed], boxes[changed])
    return write_scene(results, points, Annotations.of(boxes, labels.scores, labels.states))


@TRANSFORMS.register_module()
class NormaliseSizes(BaseTransform):
    """SN: add (the target's mean size − the source's) to every box, and stretch its points.

    The target's mean size comes from its labels or a tape measure, so SN is weakly supervised.

    Args:
        source: As for ``InstanceSample``.
        target_size: Length, width and height in metres.
    """

    def __init__(
        self, source: Mapping[str, Any], target_size: Sequence[float], domain: str | None = None
    ) -> None:
        self.change = np.array(target_size) - InstanceBank.of(source).boxes[:, 3:6].mean(0)

    def transform(self, results: Results) -> Results:
        boxes = read_scene(results)[1].boxes
        sizes = np.maximum(boxes[:, 3:6] + self.change, boxes[:, 3:6] / 4)
        return _replace_boxes(results, resized(boxes, sizes))


@TRANSFORMS.register_module()
class ObjectJitter(BaseTransform):
    """ST3D's random object scaling and rotation. Ignored boxes stay as they are.

    Each person takes the first of 50 draws that overlaps no other box from above.

    Args:
        scale: The range of the factor on all three sides.
        turn: The most rotation, in radians.
        turn_prob: The share of people who are turned.
    """

    def __init__(
        self, scale: Sequence[float] = (0.9, 1.05), turn: float = 0.0, turn_prob: float = 0.8
    ) -> None:
        self.scale, self.turn, self.turn_prob = scale, turn, turn_prob

    def transform(self, results: Results) -> Results:
        labels, rng = read_scene(results)[1], sample_rng()
        boxes = np.concatenate([labels.boxes, results.get('other_boxes', labels.boxes[:0])])
        for k in np.flatnonzero(labels.states != State.IGNORED):
            draws = resized(
                boxes[k], boxes[k, 3:6] * rng.uniform(self.scale[0], self.scale[1], (_DRAWS, 1))
            )
            draws[:, 6] += rng.uniform(-self.turn, self.turn, _DRAWS) * (
                rng.random() < self.turn_prob
            )
            reach = (np.hypot(*boxes[:, 3:5].T) + np.hypot(*draws[:, 3:5].max(0))) / 2
            near = np.hypot(*(boxes[:, :2] - boxes[k, :2]).T) < reach
            near[k] = False
            if near.any():
                draws = draws[~(bev_intersection(draws[:, None], boxes[near][None]) > 0).any(1)]
            boxes[k] = draws[0] if len(draws) else boxes[k]
        return _replace_boxes(results, boxes[: len(labels)].astype(np.float32))


@TRANSFORMS.register_module()
class CurriculumAugment(BaseTransform):
    """ST3D's curriculum: augmentation of objects and of the world that widens as training goes on.

    Args:
        object_scale: People are scaled by 1 ± this.
        object_turn: And turned by ± this, in radians.
        world_scale: Likewise for the whole scan.
        world_turn: Likewise.
        widen: All four are multiplied by this ...
        at: ... from each of these epochs on, counted from 0.
    """

    def __init__(
        self,
        object_scale: float = 0.05,
        object_turn: float = 0.385,
        world_scale: float = 0.03,
        world_turn: float = 0.7854,
        widen: float = 1.1,
        at: Sequence[int] = (5, 10, 20, 25),
        domain: str | None = None,
    ) -> None:
        self.start = np.array([object_scale, object_turn, world_scale, world_turn])
        self.widen, self.at = widen, at

    def ranges(self, epoch: int) -> list[float]:
        """Return the four half-widths in an epoch."""
        return (self.start * self.widen ** sum(epoch >= start for start in self.at)).tolist()

    def transform(self, results: Results) -> Results:
        size, turn, zoom, swing = self.ranges(results.get('epoch', 0))
        results = ObjectJitter((1 - size, 1 + size), turn)(results)
        return GlobalRotScaleTrans([-swing, swing], [1 - zoom, 1 + zoom])(results)
