"""Images with their boxes."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy import ndarray

_FOUND, _TRUE = (163, 79, 255), (255, 255, 255)


def draw_boxes(
    pixels: ndarray, boxes: ndarray, scores: ndarray, truth: ndarray | None = None
) -> ndarray:
    """Return a BGR image with detections in pink, and any true boxes in white."""
    canvas, pen = cv2.convertScaleAbs(pixels), max(1, round(max(pixels.shape) / 500))
    for x0, y0, x1, y1 in [] if truth is None else truth.round().astype(int).tolist():
        cv2.rectangle(canvas, (x0, y0), (x1, y1), _TRUE, max(1, pen // 2))
    for (x0, y0, x1, y1), score in zip(boxes.round().astype(int).tolist(), scores, strict=True):
        cv2.rectangle(canvas, (x0, y0), (x1, y1), _FOUND, pen)
        _write(canvas, f'{score:.2f}', (x0, max(y0 - 3 * pen, 10 * pen)), _FOUND, pen)
    return canvas


def _write(
    canvas: ndarray, text: str, where: tuple[int, int], colour: Sequence[int], pen: int
) -> None:
    cv2.putText(canvas, text, where, cv2.FONT_HERSHEY_SIMPLEX, 0.4 * pen, colour, pen, cv2.LINE_AA)


def contact_sheet(rows: Sequence[tuple[str, Sequence[ndarray]]], height: int = 300) -> ndarray:
    """Lay out titled rows of BGR images, each brought to ``height`` pixels."""
    strips = []
    for title, images in rows:
        sizes = ((max(round(i.shape[1] * height / i.shape[0]), 1), height) for i in images)
        scaled = [
            cv2.resize(i, s, interpolation=cv2.INTER_AREA)
            for i, s in zip(images, sizes, strict=True)
        ]
        strips.append(np.hstack([np.pad(image, ((22, 0), (0, 4), (0, 0))) for image in scaled]))
        _write(strips[-1], title, (4, 15), _TRUE, 1)
    width = max(strip.shape[1] for strip in strips)
    return np.vstack([np.pad(s, ((0, 0), (0, width - s.shape[1]), (0, 0))) for s in strips])
