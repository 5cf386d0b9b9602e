"""Between MMDetection3D's pipeline entries, whose boxes stand on their z, and plain arrays."""

from typing import Any

import numpy as np
import torch
from mmcv.transforms import BaseTransform
from mmengine.registry import TRANSFORMS
from mmengine.structures import InstanceData
from numpy import ndarray

import darkped_core.compat  # noqa: F401
from darkped_core.errors import DarkpedError

# isort: split
from mmdet3d.structures import Box3DMode, Det3DDataSample, LiDARInstance3DBoxes, LiDARPoints

from ..annotations import Annotations, State
from ..geometry import in_range

Results = dict[str, Any]
_TRAIN_KEYS = ('name', 'sample_idx')
_TEST_KEYS = (*_TRAIN_KEYS, 'floor', 'truth', 'camera', 'simulated')


def centre_boxes(boxes: LiDARInstance3DBoxes) -> ndarray:
    """Return MMDetection3D's boxes as ``(N, 7)`` with z at the centre."""
    rows = boxes.tensor[:, :7].cpu().numpy().copy()
    rows[:, 2] += rows[:, 5] / 2
    return rows


def standing_boxes(boxes: ndarray | torch.Tensor) -> LiDARInstance3DBoxes:
    """Return boxes ``(N, 7)`` with z at the centre as MMDetection3D's."""
    return LiDARInstance3DBoxes(boxes, origin=(0.5, 0.5, 0.5))


def read_scene(results: Results) -> tuple[ndarray, Annotations]:
    """Return a sample's points ``(N, C)`` and annotations. Plain labels count as certain."""
    boxes = centre_boxes(results['gt_bboxes_3d'])
    scores, states = results.get('gt_scores_3d', 1.0), results.get('gt_states_3d', State.LABEL)
    if np.ndim(scores) and len(scores) != len(boxes):
        raise DarkpedError(
            'A step of the pipeline added or removed boxes without their scores. Use '
            "InstanceSample in place of ObjectSample, and PackScan's extent in place of "
            'ObjectRangeFilter.'
        )
    return results['points'].tensor.numpy(), Annotations.of(boxes, scores, states)


def write_scene(results: Results, points: ndarray, labels: Annotations) -> Results:
    """Put points ``(N, C)`` and annotations into a sample, and return it."""
    results.update(
        points=LiDARPoints(torch.from_numpy(points), points_dim=points.shape[1]),
        gt_bboxes_3d=standing_boxes(labels.boxes),
        gt_labels_3d=np.zeros(len(labels), np.int64),
        gt_scores_3d=labels.scores,
        gt_states_3d=labels.states,
    )
    return results


def instances(boxes: torch.Tensor, scores: torch.Tensor) -> InstanceData:
    """Return pedestrians ``(N, 7)``, with z at the centre, as MMDetection3D's instances."""
    classes = torch.zeros_like(scores, dtype=torch.long)
    return InstanceData(bboxes_3d=standing_boxes(boxes), scores_3d=scores, labels_3d=classes)


def data_sample(**metainfo: Any) -> Det3DDataSample:
    """Return a data sample for a LiDAR scan."""
    metainfo.update(box_type_3d=LiDARInstance3DBoxes, box_mode_3d=Box3DMode.LIDAR)
    sample = Det3DDataSample()
    for name, value in metainfo.items():  # set_metainfo would copy each value deeply
        sample.set_field(value, name, field_type='metainfo')
    return sample


@TRANSFORMS.register_module()
class PackScan(BaseTransform):
    """Pack a sample as ``Pack3DDetInputs`` does, with each box's confidence and state.

    Args:
        extent: ``(x0, y0, x1, y1)``; boxes whose centres are outside it are dropped.
    """

    def __init__(self, extent: tuple[float, ...] | None = None) -> None:
        self.extent = extent

    def transform(self, results: Results) -> Results:
        _, labels = read_scene(results)
        if (labels.states == State.UNCERTAIN).any():
            raise DarkpedError(
                "The labeller has uncertain='replace', but the target's pipeline has no "
                "InstanceTransferTransform. Add it, or choose 'keep' or 'ignore'."
            )
        if self.extent is not None:
            labels = labels[in_range(labels.boxes, self.extent)]
        keys = _TEST_KEYS if 'truth' in results else _TRAIN_KEYS
        sample = data_sample(**{key: results[key] for key in keys if key in results})
        sample.gt_instances_3d = instances(
            torch.from_numpy(labels.boxes), torch.from_numpy(labels.scores)
        )
        sample.gt_instances_3d.states_3d = torch.from_numpy(labels.states)
        return {'inputs': {'points': results['points'].tensor}, 'data_samples': sample}
