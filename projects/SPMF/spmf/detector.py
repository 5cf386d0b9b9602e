"""From an image to boxes and scores."""

import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy import ndarray
from numpy.typing import ArrayLike
from torch import Tensor

from darkped_core.engine.config import read_config
from darkped_core.errors import DarkpedError
from darkped_core.files import PathLike
from darkped_core.hardware import default_device
from darkped_core.model_file import ModelFile, score_threshold

from .io.images import check_size, eight_bit_scale, read_image
from .models.hub import load_public
from .models.relit import unit_rgb

# The only types that a model file may build, each with the module that registers it.
ALLOWED_TYPES: dict[str, str | None] = dict.fromkeys(
    [
        *('RelitDetector', 'RetinexNeck', 'ClassicRetinex', 'FeatureFusion'),
        *('CornerNetSaccade', 'SCSABHourglass', 'SaccadeHead', 'CentreHead'),
        *('CSPNeck', 'CSPHead', 'ALFNeck', 'ALFHead', 'PedestrianCenterNetHead', 'Int8ResNet'),
        *('SingleStageDetector', 'ResNet', 'CTResNetNeck', 'FPN', 'ChannelMapper', 'BN', 'ReLU'),
        *('DETR', 'DETRHead', 'CrossEntropyLoss', 'L1Loss', 'GIoULoss'),
        *('HungarianAssigner', 'ClassificationCost', 'BBoxL1Cost', 'IoUCost'),
    ],
    'spmf.plugin',
)
_CROWD = 'This DETR sees at most 100 things an image, and misses some of so large a crowd.'


class Detections(NamedTuple):
    """The people in one image, best first.

    Attributes:
        boxes: ``(N, 4)`` x0, y0, x1, y1 in pixels.
        scores: ``(N,)`` from 0 to 1.
    """

    boxes: ndarray
    scores: ndarray


def _builtin() -> tuple[Any, dict[str, Any]]:
    from mmengine.registry import MODELS, DefaultScope

    config = read_config('spmf/builtin.py')
    public = config.model.detector.pop('init_cfg')
    with DefaultScope.overwrite_default_scope('mmdet'):
        model = MODELS.build(config.model)
    load_public(model.detector, public['name'])
    return model.eval(), config.inference


class ImageDetector:
    """Finds people in images. An image's result depends on no other image.

    >>> boxes, scores = ImageDetector('builtin')('street.jpg')

    Args:
        model: A model file, a run's folder, or ``'builtin'``: a public DETR, fetched on first use.
        score_thr: The least score to report; by default, the model's own.
        device: By default, the GPU if there is one.
    """

    def __init__(
        self,
        model: PathLike = 'builtin',
        score_thr: float | None = None,
        device: str | torch.device | None = None,
    ) -> None:
        if str(model) == 'builtin':
            self.model, settings = _builtin()
        else:
            file = ModelFile.read(model)
            if not file.for_camera:
                raise DarkpedError(f'{file.origin} is not a camera model, and cannot take images.')
            self.model, settings = file.build(ALLOWED_TYPES), file.inference
        self.score_thr = score_threshold(settings, score_thr)
        self.device = torch.device(device or default_device())
        self.model.to(self.device)

    def tensor(self, image: PathLike | ArrayLike) -> Tensor:
        """Return what ``__call__`` takes as RGB ``(3, H, W)`` from 0 to 1, on the device."""
        if isinstance(image, str | Path):
            bgr = read_image(Path(image))
        else:
            rgb = np.atleast_3d(np.asarray(image))
            try:
                if np.ndim(image) not in (2, 3) or rgb.shape[2] not in (1, 3, 4) or not rgb.size:  # type: ignore[arg-type]
                    raise ValueError(f'its shape is {np.shape(image)}, not (H, W) or (H, W, 3)')  # type: ignore[arg-type]
                check_size(*rgb.shape[1::-1])
                bgr = eight_bit_scale(np.broadcast_to(rgb[..., :3], (*rgb.shape[:2], 3))[..., ::-1])
            except ValueError as error:
                raise DarkpedError(f'This array is not an image: {error}.') from error
        return self.from_bgr(bgr)

    def from_bgr(self, pixels: ndarray) -> Tensor:
        """Do the same for what ``read_image`` returns."""
        return unit_rgb([torch.from_numpy(pixels.transpose(2, 0, 1).copy())], self.device)[0]

    @torch.inference_mode()
    def detect(self, image: Tensor) -> Detections:
        """Detect in what ``tensor`` returns."""
        if self.model.detector is None:
            raise DarkpedError('This model only relights. Give that of a stage with a detector.')
        boxes, scores = (column.cpu().numpy() for column in self.model.detect(image))
        if (scores >= 0.5).sum() > getattr(self.model.detector, 'num_queries', np.inf) / 2:
            warnings.warn(_CROWD, stacklevel=1)
        return Detections(boxes[scores >= self.score_thr], scores[scores >= self.score_thr])

    def __call__(self, image: PathLike | ArrayLike) -> Detections:
        """Detect in a file, or in an RGB, RGBA or grey array of uint8, uint16 or floats to 1."""
        return self.detect(self.tensor(image))

    @torch.inference_mode()
    def relight(self, image: PathLike | ArrayLike | Tensor) -> ndarray:
        """Return the image as the detector sees it: uint8 RGB ``(H, W, 3)``."""
        relit = self.model.relight(image if isinstance(image, Tensor) else self.tensor(image))
        return (relit.clamp(0, 1) * 255).round().byte().permute(1, 2, 0).cpu().numpy()
