"""A LiDAR detector as one ONNX graph, from raw points to final boxes."""

from pathlib import Path

import torch
from torch import Tensor

from darkped_core.errors import DarkpedError
from darkped_core.onnx_file import write_onnx

from .detector import PedestrianDetector
from .geometry import FLOOR_Z
from .site.floor import sample_maps

_DESCRIPTION = (
    'points: float32 (N, {fields}) {names}, in metres around the sensor. boxes: (K, 7) x, y, z, '
    'dx, dy, dz, yaw in the same frame, with z at the centre. scores: (K,), best first.'
)


def export(detector: PedestrianDetector, path: Path) -> str:
    """Write what calling the detector does, and return the description of the graph."""
    model, fields = detector.model.cpu(), 3 + detector.intensity
    if type(model).__name__ == 'SecondDetector':
        raise DarkpedError('SECOND cannot be exported. Use PointPillars, or a model from `adapt`.')

    def detect(points: Tensor) -> tuple[Tensor, Tensor]:
        size = points[:, :3].abs().sum(1)
        points = points[(size > 0) & (size < torch.inf)]
        points = points[~detector.own_body.holds(points[:, :3])]
        turn, height, relief, _ = detector.leveller.fit(points[:, :3])
        if detector.shift_only:
            turn, relief = torch.eye(3), None
            height = torch.tensor(detector.leveller.height) if detector.leveller.height else height

        def lift(upright: Tensor) -> Tensor:
            rise = 0 if relief is None else sample_maps(relief[None], upright[:, :2])[0][:, None]
            return (FLOOR_Z + height - rise) * torch.tensor([0.0, 0.0, 1.0])

        upright = points[:, :3] @ turn.T
        ((boxes, scores),) = model.detect([torch.cat([upright + lift(upright), points[:, 3:]], 1)])
        boxes, scores = boxes[scores >= detector.score_thr], scores[scores >= detector.score_thr]
        heading = torch.stack([boxes[:, 6].cos(), boxes[:, 6].sin()], 1) @ turn[:2, :2]
        yaw = torch.atan2(heading[:, 1:], heading[:, :1])
        return torch.cat([(boxes[:, :3] - lift(boxes)) @ turn, boxes[:, 3:6], yaw], 1), scores

    names = 'x, y, z' + ' and intensity from 0 to 1' * detector.intensity
    description = _DESCRIPTION.format(fields=fields, names=names)
    example = torch.rand(500, fields, generator=torch.Generator().manual_seed(0)) * 4 - 2
    write_onnx(model, detect, example, path, 'points', {0: 'points'}, description)
    return description
