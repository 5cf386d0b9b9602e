"""Metrics as plain data, as a table and as a plot."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from darkped_core.console import table
from darkped_core.files import atomic

from .miss_rate import SUBSETS, THRESHOLDS, Comparison

IOUS = ('0.5', '0.75', '0.5:0.95')
_INTERVAL = 'interval/MR/0.5/Reasonable'


def _by_iou(values: Any) -> dict[str, float]:
    return dict(zip(IOUS, map(float, (values[0], values[5], np.mean(values))), strict=True))


def summarise(comparison: Comparison, simulated: bool) -> dict[str, Any]:
    """Return ``MR/IOU/SUBSET`` for the subsets that have people, ``COCO AP/IOU``, and counts."""
    summary: dict[str, Any] = {}
    for subset in (name for name in SUBSETS if comparison.people[name]):
        rates = _by_iou([comparison.miss_rate(subset, iou) for iou in THRESHOLDS])
        summary |= {f'MR/{iou}/{subset}': rate for iou, rate in rates.items()}
        summary[f'people/{subset}'] = comparison.people[subset]
    if comparison.people['Reasonable']:
        summary[_INTERVAL] = list(comparison.interval())
    summary |= {f'COCO AP/{iou}': ap for iou, ap in _by_iou(comparison.average_precision()).items()}
    return {**summary, 'images': comparison.images, 'data': 'simulated' if simulated else 'real'}


def metrics_table(rows: Mapping[str, Mapping[str, Any]]) -> str:
    """Tabulate summaries by name: one with all its subsets, or several by their Reasonable."""
    texts = [
        f'{name}: PSNR {row["PSNR"]:.2f} dB, SSIM {row["SSIM"]:.3f}, on {_images(row)}'
        for name, row in rows.items()
        if 'PSNR' in row
    ]
    scored = {name: row for name, row in rows.items() if 'COCO AP/0.5' in row}
    if not scored:
        return '\n'.join(texts)
    lines = []
    for name, row in scored.items():
        subsets = [subset for subset in SUBSETS if f'people/{subset}' in row]
        for subset in subsets[: None if len(scored) == 1 else 1]:
            label = ', '.join(filter(None, [name, f'MR⁻² {subset}']))
            rates = (row[f'MR/{iou}/{subset}'] for iou in IOUS)
            lines.append([label, f'{row[f"people/{subset}"]:,}', *rates])
        label = ', '.join(filter(None, [name, 'COCO AP']))
        lines.append([label, '', *(row[f'COCO AP/{iou}'] for iou in IOUS)])
    texts.append(f'In percent, on {_images(row)}. Lower MR⁻² is better; higher AP is better.')
    texts.append(table(['', 'People', *(f'IoU {iou}' for iou in IOUS)], lines))
    if _INTERVAL in row:
        texts.append(
            f'95% interval of {" ".join(filter(None, [name, "Reasonable"]))} at IoU 0.5: '
            f'{row[_INTERVAL][0]:.1f} to {row[_INTERVAL][1]:.1f}'
        )
    return '\n\n'.join(texts)


def _images(row: Mapping[str, Any]) -> str:
    return f'{row["images"]:,} {"simulated " * (row["data"] == "simulated")}images'


def plot_curves(comparison: Comparison, path: Path) -> None:
    """Draw each subset's miss rate against false positives an image, at IoU 0.5."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 4.5), layout='constrained')
    axes = figure.subplots()
    for subset in (name for name in SUBSETS if comparison.people[name]):
        rates, misses = comparison.curve(subset)
        misses = np.append(1, misses)
        axes.step(
            np.r_[0, rates, max(10, rates.max(initial=0))].clip(1e-4),
            100 * np.append(misses, misses[-1]).clip(1e-3),
            where='post',
            label=f'{comparison.miss_rate(subset):.2f}%  {subset}',
        )
    ticks = [1, 2, 5, 10, 20, 40, 64, 100]
    axes.set(xscale='log', yscale='log', xlim=(1e-3, 10), ylim=(1, 105))
    axes.set(xlabel='False positives an image', ylabel='Miss rate (%)')
    axes.set_yticks(ticks, list(map(str, ticks)))
    axes.axvspan(0.01, 1, color='0.94', zorder=0)
    axes.grid(alpha=0.4)
    if axes.lines:
        axes.legend(title='MR⁻² at IoU 0.5', loc='lower left', fontsize=8)
    with atomic(path) as partial:
        figure.savefig(partial, dpi=130)
