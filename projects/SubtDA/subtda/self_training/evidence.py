"""What the other scans of a recording say about a scan's detections."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from ..site.motion import Sight, Track

_SAME_PLACE = 0.45  # m
_STRIDE = 0.9  # m that a person may walk from one scan to the next


class Evidence(NamedTuple):
    """One value for each of a scan's detections.

    Attributes:
        moves: Other scans saw its place empty, so it came or went.
        stays: Other scans saw its place occupied, and none saw it empty.
        usual_score: The median score at its place, over the scans that saw it occupied.
        adjacent_score: The mean of the best scores within a stride of it, in the scans just
            before and after; NaN if there are none.
        witnesses: How many other scans saw the same surroundings.
    """

    moves: ndarray
    stays: ndarray
    usual_score: ndarray
    adjacent_score: ndarray
    witnesses: int


def gather_evidence(
    track: Track,
    index: int,
    members: Sequence[ndarray],
    centres: Sequence[ndarray],
    scores: Sequence[ndarray],
) -> Evidence:
    """Check the detections of one scan against its witnesses.

    Args:
        track: Of the whole recording.
        index: The scan.
        members: For each of its detections, the points ``(N_i, 3)`` in the sensor's frame.
        centres: For every scan, its detections' centres ``(K, 3)`` in its sensor's frame.
        scores: For every scan, their scores ``(K,)``.
    """
    count, witnesses = len(members), track.witnesses(index)
    sizes = np.array([len(points) for points in members], int)
    points, owner = np.concatenate([np.zeros((0, 3)), *members]), np.repeat(np.arange(count), sizes)
    emptied, occupied, in_place, adjacent = np.zeros(count), np.zeros(count), [scores[index]], []
    for other in witnesses:
        sight = track.views[other].sight(track.carry(points, index, other))
        shares = (
            np.bincount(owner * 3 + sight, minlength=3 * count).reshape(-1, 3)
            / sizes.clip(min=1)[:, None]
        )
        there = shares[:, Sight.OCCUPIED] > 0.5
        emptied += shares[:, Sight.EMPTY] > 0.5
        occupied += there
        distance = np.linalg.norm(
            track.carry(centres[index], index, other)[:, None] - centres[other], axis=2
        )
        best, near = (
            ((distance < r) * scores[other]).max(1, initial=0) for r in (_SAME_PLACE, _STRIDE)
        )
        in_place.append(np.where(there, best, np.nan))
        if abs(other - index) == 1:
            adjacent.append(near)
    # One witness may be misaligned.
    moves = emptied >= 2
    usual = np.ma.median(np.ma.masked_invalid(in_place), axis=0).data if count else np.zeros(0)
    nearby = np.mean(adjacent, axis=0) if adjacent else np.full(count, np.nan)
    return Evidence(moves, ~moves & (occupied >= 2), usual, nearby, len(witnesses))
