"""From an array of points to boxes and scores."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy import ndarray
from numpy.typing import ArrayLike

from darkped_core.errors import DarkpedError
from darkped_core.files import PathLike
from darkped_core.hardware import default_device
from darkped_core.model_file import ModelFile, model_path, score_threshold

from .io.points import around_sensor, valid_points
from .site.floor import Floor, Leveller
from .site.own_body import OwnBody

BUILTIN = Path(__file__).with_name('builtin.pth')
# The only types that a model file may build, each with the module that registers it.
ALLOWED_TYPES: dict[str, str | None] = {
    'VotingDetector': 'subtda.models.voting',
    'ScanPreprocessor': 'subtda.models.batch',
    'ConfidenceWeightedLoss': 'subtda.models.losses',
    'PedestrianAnchorHead': 'subtda.models.anchor_head',
    **dict.fromkeys(
        ['PillarDetector', 'PackedPillarEncoder', 'BatchedPillarScatter'], 'subtda.models.pillars'
    ),
    **dict.fromkeys(['SecondDetector', 'SparseMiddleEncoder'], 'subtda.models.second'),
    'IoUHead': 'subtda.models.iou_head',
    **dict.fromkeys(['SECOND', 'SECONDFPN', 'DeltaXYZWLHRBBoxCoder']),
    **dict.fromkeys(['Anchor3DRangeGenerator', 'AlignedAnchor3DRangeGenerator']),
    **dict.fromkeys(['mmdet.FocalLoss', 'mmdet.SmoothL1Loss', 'mmdet.CrossEntropyLoss']),
    **dict.fromkeys(['BN', 'BN1d', 'Conv2d', 'deconv']),
}


def find_model(model: PathLike) -> Path:
    """Return the file that ``'builtin'``, a run's folder or a file's path stands for."""
    return BUILTIN if str(model) == 'builtin' else model_path(model)


class Detections(NamedTuple):
    """The people in one scan, best first.

    Attributes:
        boxes: ``(N, 7)`` x, y, z, dx, dy, dz, yaw in the frame of the points, z at the centre.
        scores: ``(N,)`` from 0 to 1.
    """

    boxes: ndarray
    scores: ndarray


class PedestrianDetector:
    """Finds people in LiDAR scans. A scan's result depends on no other scan.

    >>> boxes, scores = PedestrianDetector('builtin')(points)

    Args:
        model: A model file, a run's folder or ``'builtin'``.
        score_thr: The least score to report; by default, the model's own.
        sensor_height: Metres above the floor; by default it is estimated from each scan.
        tilt: The sensor's roll and pitch in degrees. It is needed only beyond 35°.
        device: By default, the GPU if there is one.
        origin: Where the sensor was, for points in map coordinates; boxes are then in those too.

    Attributes:
        intensity: Whether the model needs it as the points' fourth field.
    """

    def __init__(
        self,
        model: PathLike = 'builtin',
        score_thr: float | None = None,
        sensor_height: float | None = None,
        tilt: tuple[float, float] | None = None,
        device: str | torch.device | None = None,
        origin: ArrayLike | None = None,
    ) -> None:
        file = ModelFile.read(find_model(model))
        if file.for_camera:
            raise DarkpedError(f'{file.origin} is a camera model, and cannot take scans.')
        self.device = torch.device(device or default_device())
        self.model: Any = file.build(ALLOWED_TYPES).to(self.device)
        settings = file.inference
        self.score_thr = score_threshold(settings, score_thr)
        self.intensity = getattr(self.model, 'point_fields', 3) > 3
        self.origin = None if origin is None else np.array(origin, float)
        self.shift_only = settings.get('levelling') == 'shift'
        try:
            self.own_body = OwnBody(settings.get('own_body', ()))
            self.leveller = Leveller(**settings.get('leveller', {}))
        except (TypeError, ValueError) as error:
            raise DarkpedError(f'{file.origin} is damaged ({error!r}). Copy it again.') from error
        if sensor_height is not None:
            self.leveller = replace(self.leveller, height=sensor_height)
        if tilt is not None:
            self.leveller = replace(self.leveller, roll=tilt[0], pitch=tilt[1])

    def floor(self, points: ndarray) -> Floor:
        """Return the floor by which valid points ``(N, 3)`` are levelled for this model."""
        if self.shift_only:
            return Floor.flat(self.leveller.height or self.leveller(points).height)
        return self.leveller(points)

    @torch.inference_mode()
    def __call__(self, points: ArrayLike) -> Detections:
        """Detect in points ``(..., 3+)``: x, y, z in metres around the sensor, with z up.

        Other fields, non-finite points and points at the origin are ignored. With no points
        left, there are no boxes.
        """
        points = np.asarray(points)
        if points.ndim < 2 or not 3 <= points.shape[-1] <= 16:
            raise DarkpedError(
                f'Points must have the shape (N, 3), or up to 16 columns; not {points.shape}.'
            )
        points = valid_points(points, self.intensity)
        if self.origin is not None:
            points = points - np.pad(self.origin, (0, points.shape[1] - 3))
        points = self.own_body.remove(around_sensor(points).astype(np.float32, copy=False))
        floor = self.floor(points[:, :3])
        ((boxes, scores),) = self.model.detect(
            [torch.from_numpy(floor.level(points)).to(self.device)]
        )
        kept = scores >= self.score_thr
        boxes = floor.restore(boxes[kept].cpu().numpy())
        if self.origin is not None:
            boxes = boxes + np.pad(self.origin, (0, 4))
        return Detections(boxes, scores[kept].cpu().numpy())
