"""The greedy matching that the CityPersons and COCO evaluators share."""

import numpy as np
from numpy import ndarray

TRUE, ABSORBED, FALSE = 1, 0, -1


def overlaps(found: ndarray, truth: ndarray) -> tuple[ndarray, ndarray]:
    """Return IoU, and intersection over the detection's area, each ``(D, G)``.

    Boxes are x, y, width, height.
    """
    a, b = found[:, None], truth[None]
    sides = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:])
    shared = (sides - np.maximum(a[..., :2], b[..., :2])).clip(0).prod(2)
    area, tiny = a[..., 2] * a[..., 3], np.finfo(float).tiny
    union = area + b[..., 2] * b[..., 3] - shared
    return shared / np.maximum(union, tiny), shared / np.maximum(area, tiny)


def match(
    found: ndarray, truth: ndarray, counted: ndarray, eligible: ndarray, thresholds: ndarray
) -> ndarray:
    """Match one image's detections, for all subsets and thresholds at once.

    Each detection in turn takes the free counted box that it overlaps most. Failing that, any
    box that is not counted absorbs it, if it covers enough of it.

    Args:
        found: ``(D, 4)`` best first.
        truth: ``(G, 4)``.
        counted: ``(S, G)`` the boxes that each subset must find.
        eligible: ``(S, D)`` the detections that each subset scores.
        thresholds: ``(T,)`` ascending; equality passes.

    Returns:
        ``(S, T, D)`` of ``TRUE``, ``FALSE`` and ``ABSORBED``.
    """
    iou, covered = overlaps(found, truth)
    cover = np.stack([covered[:, ~row].max(1, initial=0) for row in counted])
    false = (cover[:, None] < thresholds[:, None]) & eligible[:, None]
    outcome = np.where(false, FALSE, ABSORBED).astype(np.int8)
    free = np.repeat(counted.T[:, :, None], len(thresholds), 2)
    index, box = np.nonzero((iou >= thresholds[0]) & counted.any(0))
    # By detection, then by falling overlap; of equal overlaps the later box wins.
    order = np.lexsort((-box, -iou[index, box], index))
    waiting = np.repeat(eligible.T[:, :, None], len(thresholds), 2)
    for d, g in zip(index[order].tolist(), box[order].tolist(), strict=True):
        hit = waiting[d] & free[g] & (iou[d, g] >= thresholds)
        waiting[d] ^= hit
        free[g] ^= hit
    outcome[eligible[:, None] & ~waiting.transpose(1, 2, 0)] = TRUE
    return outcome
