"""A sample's pixels and boxes in MMDetection's keys, and the last step of a pipeline."""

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
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import HorizontalBoxes

Results = dict[str, Any]
_META = (
    'name',
    'img_id',
    'sample_idx',
    'ori_shape',
    'img_shape',
    'scale_factor',
    'simulated',
    'truth',
)


def read_picture(results: Results) -> tuple[ndarray, ndarray, ndarray]:
    """Return the pixels, the boxes ``(N, 4)``, and which of them are ignore regions."""
    boxes = results['gt_bboxes']
    boxes = boxes if isinstance(boxes, ndarray) else boxes.numpy()
    return results['img'], boxes, results['gt_ignore_flags'].astype(bool)


def write_picture(results: Results, pixels: ndarray, boxes: ndarray, ignored: ndarray) -> Results:
    """Store what ``read_picture`` returns."""
    results.update(img=pixels, img_shape=pixels.shape[:2], gt_ignore_flags=ignored)
    results['gt_bboxes'] = HorizontalBoxes(torch.from_numpy(boxes.astype(np.float32)), clone=False)
    results['gt_bboxes_labels'] = np.zeros(len(boxes), np.int64)
    return results


def _tensor(pixels: ndarray) -> torch.Tensor:
    return torch.from_numpy(np.ascontiguousarray(pixels)).permute(2, 0, 1)


@TRANSFORMS.register_module()
class PackImage(BaseTransform):
    """Pack as ``PackDetInputs`` does, with the bright half of a pair as the sample's ``bright``."""

    def transform(self, results: Results) -> Results:
        pixels, boxes, ignored = read_picture(results)
        sample = DetDataSample(metainfo={key: results[key] for key in _META if key in results})
        for field, rows in (('gt_instances', ~ignored), ('ignored_instances', ignored)):
            own = torch.from_numpy(boxes[rows])
            labels = torch.zeros(len(own), dtype=torch.long)
            setattr(sample, field, InstanceData(bboxes=own, labels=labels))
        if 'pair' in results:
            if results['pair'][0] is not pixels:
                raise DarkpedError(
                    'A transform changed the dark image but not its bright twin. Put the '
                    'darkening last in the pipeline, just before PackImage.'
                )
            sample.bright = _tensor(results['pair'][1])
        return {'inputs': _tensor(pixels), 'data_samples': sample}
