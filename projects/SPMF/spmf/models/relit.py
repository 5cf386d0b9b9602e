"""Any MMDetection detector, with a relighter before it and fusion between the two."""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from mmengine.model import BaseDataPreprocessor, stack_batch
from mmengine.registry import MODELS
from mmengine.structures import InstanceData
from mmengine.utils import apply_to
from torch import Tensor
from torch.nn import functional as F

import darkped_core.compat  # noqa: F401
from darkped_core.errors import DarkpedError
from darkped_core.hardware import fast_precision
from darkped_core.ops.folding import fold_layers
from darkped_core.ops.nms import upright_nms

# isort: split
from mmdet.models import BaseDetector
from mmdet.models.utils import samplelist_boxtype2tensor
from mmdet.structures import DetDataSample

from .folded import FOLDED
from .hub import load_public
from .retinex import Parts, decomposition_losses, enhancement_losses

PHASES = ('decompose', 'enhance', 'detect', 'joint')
NMS_IOU = 0.5
_PYRAMID_STEP, _PYRAMID_OVERLAP = 2.5, 0.7


def unit_rgb(images: Sequence[Tensor], device: torch.device) -> Tensor:
    """Stack BGR images ``(3, H, W)`` from 0 to 255 as RGB from 0 to 1, padded to one size."""
    if len({(image.shape, image.dtype) for image in images}) == 1:
        batch = torch.stack([image.contiguous() for image in images])
    else:
        batch = stack_batch([image.float() for image in images], pad_size_divisor=32)
    return batch.to(device, non_blocking=True).flip(1) / 255


class _Preprocessor(BaseDataPreprocessor):
    """Stack a training batch. Test images stay apart, so that none is padded to another's size."""

    for_stock_head = False

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        samples = data['data_samples']
        if not training:
            images = [unit_rgb([image], self.device)[0] for image in data['inputs']]
            return {'inputs': images, 'data_samples': samples}
        batch = unit_rgb(data['inputs'], self.device)
        if self.for_stock_head:  # ours gather a whole batch's boxes in one copy
            samplelist_boxtype2tensor(samples := self.cast_data(samples))
        for sample in samples:
            sample.set_field(tuple(batch.shape[2:]), 'batch_input_shape', field_type='metainfo')
            sample.set_field(tuple(batch.shape[2:]), 'pad_shape', field_type='metainfo')
        return {'inputs': batch, 'data_samples': samples}


@MODELS.register_module()
class RelitDetector(BaseDetector):
    """SPMF, its subnetworks alone, a cascade, or a plain detector; channels-last and in bf16.

    Args:
        detector: The config of an MMDetection detector whose class 0 is people. Its own
            ``data_preprocessor`` is not used.
        relighter: The config of a ``RetinexNeck``.
        fusion: The config of a ``FeatureFusion``.
        phase: What is built and trained. ``'decompose'``: Decom-Net. ``'enhance'``: Enhance-Net.
            ``'detect'``: the detector alone. ``'joint'``: everything, by Equation 14.
        relighting_weight: ζ of Equation 14.
        mean: Of RGB from 0 to 1, as the detector wants it subtracted.
        std: Likewise, divided by.
        test_scale: Test images are magnified by this first.
        test_size: Or they are fitted into this shorter and longer side, as DETR wants.
        tallest: The height in pixels up to which the detector is trained. Taller people are
            looked for in reduced copies of the image.
        switch: An image whose mean brightness, from 0 to 1, is above this skips relighting.
    """

    mean: Tensor
    std: Tensor
    relighter: Any
    detector: Any
    switch: Any

    def __init__(
        self,
        detector: dict[str, Any] | None = None,
        relighter: dict[str, Any] | None = None,
        fusion: dict[str, Any] | None = None,
        phase: str = 'joint',
        relighting_weight: float = 0.05,
        mean: Sequence[float] = (0.485, 0.456, 0.406),
        std: Sequence[float] = (0.229, 0.224, 0.225),
        test_scale: float = 1.0,
        test_size: Sequence[int] | None = None,
        tallest: float | None = None,
        switch: float | None = None,
    ) -> None:
        super().__init__(data_preprocessor=_Preprocessor())
        if phase not in PHASES:
            raise DarkpedError(f'The phase is one of {PHASES}, not {phase!r}.')
        self.phase, self.relighting_weight, self.test_scale = phase, relighting_weight, test_scale
        self.test_size, self.tallest, self.switch = test_size, tallest, switch
        self.relighter = MODELS.build(relighter) if relighter and phase != 'detect' else None
        self.detector = MODELS.build(detector) if phase in PHASES[2:] else None
        self.fusion = MODELS.build(fusion) if fusion and self.relighter and self.detector else None
        if self.detector:
            # Every detector sees its input through this method, saccades' crops included.
            self.detector.extract_feat = self.extract_feat
        else:
            self.relighter.decom.requires_grad_(phase == 'decompose')
            self.relighter.enhance.requires_grad_(phase == 'enhance')
        if self.fusion:
            self.fusion.attach(self.relighter, self.detector)
        for name, values in (('mean', mean), ('std', std)):
            self.register_buffer(name, torch.tensor(values).view(3, 1, 1), persistent=False)
        self._learns_light = self.relighter is not None and bool(list(self.relighter.parameters()))
        self._bf16_head = hasattr(getattr(self.detector, 'bbox_head', None), 'takes_bf16')
        self.data_preprocessor.for_stock_head = bool(self.detector) and not self._bf16_head
        self._kept: tuple[Parts, Tensor] | None = None
        fold_layers(self, FOLDED)

    def init_weights(self) -> None:
        super().init_weights()
        # Again, because DETR follows its own init_cfg with random weights.
        start = getattr(self.detector, 'init_cfg', None)
        if isinstance(start, dict) and start['type'] == 'PublicWeights':
            load_public(self.detector, start['name'])

    def _features(self, images: Tensor) -> Any:
        images = ((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last)
        return type(self.detector).extract_feat(self.detector, images)

    def _relit(self, parts: Parts, light: Tensor) -> Tensor:
        relit = parts.reflectance * light
        return (
            relit if self.switch is None else relit.where(self._is_dark(parts.image), parts.image)
        )

    def _is_dark(self, images: Tensor) -> Tensor:
        brightness = images[..., ::4, ::4].amax(1, keepdim=True)
        # Pure black is padding, and does not count.
        return brightness.sum((2, 3), True) <= self.switch * brightness.sign().sum((2, 3), True)

    def _relight(self, images: Tensor) -> Tensor:
        if self.relighter is None:
            return images
        idle = not (self.training or self.fusion or torch.jit.is_tracing())
        if idle and self.switch is not None and not self._is_dark(images).any():
            return images
        parts = self.relighter.decompose(images)
        if self.fusion and self.fusion.second_pass:
            with self.fusion.first_pass(self):
                self._features(self._relit(parts, self.relighter.relight(parts)))
            # Autocast has cached that pass's copies of the weights, which take no gradient.
            torch.clear_autocast_cache()
        light = self.relighter.relight(parts)
        self._kept = (parts, light) if self.training and self._learns_light else None
        return self._relit(parts, light)

    def extract_feat(self, images: Tensor) -> Any:
        """Relight images ``(B, 3, H, W)``, and return the detector's features."""
        with fast_precision(images.device):
            features = self._features(self._relight(images))
        return features if self._bf16_head else apply_to(features, torch.is_tensor, Tensor.float)

    def _head_precision(self, device: torch.device) -> AbstractContextManager[Any]:
        # A stock head would compute its boxes in bf16, which has steps of several pixels.
        return fast_precision(device) if self._bf16_head else nullcontext()

    def loss(self, images: Tensor, samples: Sequence[Any]) -> dict[str, Tensor]:
        """Return the terms of this phase's loss."""
        if self._learns_light and not all('bright' in sample for sample in samples):
            raise DarkpedError('The relighter trains on pairs. Add Darken to the pipeline.')
        if self.detector is None:
            with fast_precision(images.device):
                parts = self.relighter.decompose(images)
                light = self.relighter.relight(parts) if self.phase == 'enhance' else None
                return self._relighting_losses(parts, light, samples)
        with self._head_precision(images.device):
            losses = self.detector.loss(images, samples)
        if self._kept:
            with fast_precision(images.device):
                relighting, self._kept = self._relighting_losses(*self._kept, samples), None
            losses |= {name: self.relighting_weight * loss for name, loss in relighting.items()}
        return losses

    def _relighting_losses(
        self, dark: Parts, light: Tensor | None, samples: Sequence[Any]
    ) -> dict[str, Tensor]:
        bright = unit_rgb([sample.bright for sample in samples], dark.image.device)
        losses: dict[str, Tensor] = {}
        if self.phase != 'enhance':
            losses |= decomposition_losses(dark, self.relighter.decompose(bright))
        if light is not None:
            losses |= enhancement_losses(dark.reflectance, light, bright)
        return losses

    @torch.no_grad()
    def relight(self, image: Tensor) -> Tensor:
        """Return an image ``(3, H, W)`` as the relighter, if there is one, shows it."""
        with fast_precision(image.device):
            return self._relight(image[None])[0]

    def views(self, image: Tensor) -> Iterator[tuple[Tensor, DetDataSample, tuple[float, float]]]:
        """Yield an image ``(3, H, W)`` at each test scale, as a padded batch with its sample.

        With each comes the range of heights, in the image's pixels, that it answers for.
        """
        height, width = shape = int(image.shape[1]), int(image.shape[2])
        scale, shortest, last = self.test_scale, 0.0, False
        if self.test_size:
            scale = min(self.test_size[0] / min(shape), self.test_size[1] / max(shape))
        while not last:
            last = self.tallest is None or height * scale <= 1.25 * self.tallest
            # DETR places its boxes by the whole canvas, so its image is stretched and not padded.
            unit = 32 if self.test_size else 1
            size = tuple(max(round(side * scale / unit), 1) * unit for side in shape)
            batch = image[None]
            if size != shape:
                batch = F.interpolate(batch, size, mode='bilinear', antialias=True)
            batch = F.pad(batch, (0, -size[1] % 32, 0, -size[0] % 32))
            meta = {
                'ori_shape': shape,
                'img_shape': size,
                'batch_input_shape': tuple(map(int, batch.shape[2:])),
            }
            meta['scale_factor'] = size[1] / width, size[0] / height  # type: ignore[assignment]
            tallest = math.inf if last else self.tallest / scale  # type: ignore[operator]
            yield batch, DetDataSample(metainfo=meta), (shortest, tallest)
            scale, shortest = scale / _PYRAMID_STEP, _PYRAMID_OVERLAP * tallest

    @torch.no_grad()
    def detect(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """Return the boxes ``(N, 4)`` and scores of the people in an image ``(3, H, W)``."""
        parts = []
        for batch, sample, (shortest, tallest) in self.views(image):
            with self._head_precision(image.device):
                found = self.detector.predict(batch, [sample], rescale=True)[0].pred_instances
            heights = found.bboxes[:, 3] - found.bboxes[:, 1]
            rows = (found.labels == 0) & (heights >= shortest) & (heights <= tallest)
            parts.append((found.bboxes[rows].float(), found.scores[rows].float()))
        if len(parts) == 1:
            return parts[0]
        boxes, scores = (torch.cat(column) for column in zip(*parts, strict=True))
        kept = upright_nms(boxes, scores, NMS_IOU)
        return boxes[kept], scores[kept]

    def predict(self, images: Sequence[Tensor], samples: Sequence[Any]) -> Sequence[Any]:
        """Give each sample its ``pred_instances`` or, without a detector, its ``relit`` image."""
        for image, sample in zip(images, samples, strict=True):
            if self.detector is None:
                sample.relit = self.relight(image)
            else:
                boxes, scores = self.detect(image)
                boxes = boxes / boxes.new_tensor(sample.get('scale_factor', (1, 1))).repeat(2)
                labels = torch.zeros_like(scores, dtype=torch.long)
                sample.pred_instances = InstanceData(bboxes=boxes, scores=scores, labels=labels)
        return samples

    def _forward(self, images: Tensor, samples: Any = None) -> Any:
        return self.extract_feat(images)
