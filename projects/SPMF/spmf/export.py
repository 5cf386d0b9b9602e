"""A camera detector as one ONNX graph, from pixels to final boxes."""

from pathlib import Path

import torch
from torch import Tensor

from darkped_core.errors import DarkpedError
from darkped_core.onnx_file import write_onnx

from .detector import ImageDetector
from .io.images import check_size
from .models.dense_head import PedestrianHead


def export(detector: ImageDetector, path: Path, width: int, height: int) -> str:
    """Write what calling the detector on images of one size does, and return the description."""
    model = detector.model.cpu()
    if not isinstance(getattr(model.detector, 'bbox_head', None), PedestrianHead):
        raise DarkpedError(
            'Models of spmf_night, CSP, ALFNet and CenterNet can be exported; corner detectors and '
            "DETR cannot. Train 'spmf/spmf_night.py'."
        )
    try:
        check_size(width, height)
        if min(width, height) < 1:
            raise ValueError('both sides must be positive')
    except ValueError as error:
        raise DarkpedError(f'No model can be exported for this image size: {error}.') from error

    def detect(image: Tensor) -> tuple[Tensor, Tensor]:
        boxes, scores = model.detect(image.permute(2, 0, 1).float() / 255)
        return boxes[scores >= detector.score_thr], scores[scores >= detector.score_thr]

    description = (
        f'image: uint8 ({height}, {width}, 3) RGB. boxes: (K, 4) x0, y0, x1, y1 in its pixels. '
        'scores: (K,), best first.'
    )
    example = torch.full((height, width, 3), 40, dtype=torch.uint8)
    write_onnx(model, detect, example, path, 'image', {}, description)
    return description
