"""Pasting source instances: GT sampling for pre-training, and the paper's instance transfer."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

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
    """Remove the points ``(N, C)`` in boxes ``(M, 7)``, then add clouds ``(N_i, 3+)``.

    Pasted points get zeros for any field that they lack, and come first, so that a full voxel does
    not drop them.
    """
    if not len(cleared) and not clouds:
        return points
    keep = np.ones(len(points), bool)
    for rows in points_of(points, cleared):
        keep[rows] = False
    pasted = np.concatenate(clouds or [points[:0]], dtype=points.dtype)[:, : points.shape[1]]
    pasted = np.pad(pasted, ((0, 0), (0, points.shape[1] - pasted.shape[1])))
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
    clouds = [c + np.pad(s, (0, c.shape[1] - 3)) for c, s in zip(clouds, shifts, strict=True)]
    points = clear_and_paste(points, np.concatenate([replaced.boxes, moved]), clouds)
    return points, labels[~uncertain] + Annotations.of(moved, replaced.scores, State.TRANSFERRED)


def paste_where_free(results: Results, added: Annotations, clouds: Sequence[ndarray]) -> Results:
    """Add instances to a sample where they stood, unless a box or an earlier one is in the way."""
    points, labels = read_scene(results)
    taken = np.concatenate([added.boxes, labels.boxes, results.get('other_boxes', added.boxes[:0])])
    collides = bev_intersection(added.boxes[:, None], taken[None]) > 0
    free = ~collides[:, len(added) :].any(1)
    for k in range(len(added)):
        free[k] &= not (collides[k, :k] & free[:k]).any()
    points = clear_and_paste(points, added.boxes[free], [clouds[k] for k in np.flatnonzero(free)])
    return write_scene(results, points, labels + added[free])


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

    def __init__(
        self, source: Mapping[str, Any], min_points: int = 100, domain: str | None = None
    ) -> None:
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

    def draw(self, count: int) -> tuple[Annotations, list[ndarray]]:
        """Return up to ``count`` different instances."""
        rows = sample_rng().choice(
            len(self.bank), min(max(count, 0), len(self.bank)), replace=False
        )
        return Annotations.of(self.bank.boxes[rows]), [self.bank.points[row] for row in rows]

    def transform(self, results: Results) -> Results:
        return paste_where_free(results, *self.draw(self.count - len(results['gt_bboxes_3d'])))


class Injection(NamedTuple):
    """Pool objects for one scan, with the points of each, and how many source objects to add."""

    labels: Annotations
    clouds: list[ndarray]
    from_source: int


@TRANSFORMS.register_module()
class InjectInstances(InstanceSample):
    """ReDB's balanced injection: paste what ``ReliablePool`` drew, then source objects."""

    def transform(self, results: Results) -> Results:
        pooled = results.get('injection') or Injection(Annotations.of(), [], self.count)
        labels, clouds = self.draw(pooled.from_source)
        labels = Annotations.of(labels.boxes, states=State.TRANSFERRED)
        return paste_where_free(results, pooled.labels + labels, pooled.clouds + clouds)
