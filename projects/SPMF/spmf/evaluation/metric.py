"""The mmengine metrics."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.logging import MMLogger
from mmengine.registry import METRICS

from darkped_core.engine.metric import GatheredMetric

from ..io.results import Found
from .miss_rate import Comparison
from .report import plot_curves, summarise


@METRICS.register_module()
class MissRateMetric(GatheredMetric):
    """MR⁻² and COCO AP, exactly as ``darkped score`` gives them. The curves go beside the log."""

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in data_samples:
            predicted = sample['pred_instances']
            boxes, scores = (
                predicted[key][predicted['labels'] == 0].cpu().numpy()
                for key in ('bboxes', 'scores')
            )
            found = Found.of_corners(boxes, scores)
            self.results.append((sample['truth'], found, sample['simulated']))

    def compute_metrics(self, results: list[Any]) -> dict[str, Any]:
        comparison = Comparison([(truth, Found(*found)) for truth, found, _ in results])
        if log := getattr(MMLogger.get_current_instance(), '_log_file', None):
            plot_curves(comparison, Path(log).with_name('miss_rate.png'))
        return summarise(comparison, any(result[2] for result in results))


@METRICS.register_module()
class RelightingMetric(GatheredMetric):
    """PSNR in dB and SSIM (Wang et al.'s Gaussian window, over RGB), averaged over the images."""

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        from skimage.metrics import structural_similarity

        for sample in data_samples:
            relit = sample['relit'].clamp(0, 1).cpu().numpy()
            bright = sample['bright'].flip(0).cpu().numpy() / np.float32(255)
            psnr = -10 * np.log10(max(np.square(relit - bright).mean(dtype=float), 1e-10))
            window = {'gaussian_weights': True, 'sigma': 1.5, 'use_sample_covariance': False}
            ssim = structural_similarity(relit, bright, data_range=1, channel_axis=0, **window)
            self.results.append((psnr, ssim, sample.get('simulated', False)))

    def compute_metrics(self, results: list[Any]) -> dict[str, Any]:
        psnr, ssim, simulated = np.mean(results, 0).tolist()
        data = 'simulated' if simulated else 'real'
        return {'PSNR': psnr, 'SSIM': ssim, 'images': len(results), 'data': data}
