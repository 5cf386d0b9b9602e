"""Detections in COCO's results form."""

import json
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from darkped_core.errors import DarkpedError
from darkped_core.files import write_text

from .frames import Frame
from .truth import ImageSet, checked_boxes, read_json, sized

RESULTS_FILE = 'detections.json'
# Results cannot tell an image with nobody in it from one that was never read; this list can.
SEARCHED_FILE = 'searched.json'


class Found(NamedTuple):
    """One image's detections: ``(N, 4)`` x, y, width, height, and ``(N,)`` scores."""

    boxes: ndarray
    scores: ndarray

    @classmethod
    def of_corners(cls, boxes: ndarray, scores: ndarray) -> 'Found':
        """Round as the file does, so that metrics are the same with and without one."""
        return cls(sized(boxes.astype(float)).round(2), scores.astype(float).round(6))


def write_results(
    folder: Path, results: Iterable[tuple[Frame, Found]], category: int | str = 1
) -> None:
    """Write the detections, one to a line, and the list of the images that were searched."""
    searched, lines = [], []
    for frame, found in results:
        searched.append({'id': frame.id, 'file_name': frame.name})
        shared = {'image_id': frame.id, 'file_name': frame.name, 'category_id': category}
        for box, score in zip(found.boxes.tolist(), found.scores.tolist(), strict=True):
            lines.append(json.dumps({**shared, 'bbox': box, 'score': score}))
    write_text(folder / SEARCHED_FILE, json.dumps({'images': searched}) + '\n')
    write_text(folder / RESULTS_FILE, '[\n' + ',\n'.join(lines) + '\n]\n')


def read_results(path: Path, truth: ImageSet) -> list[Found]:
    """Return the detections of people in each image of ``truth``.

    Args:
        path: The file, or the folder that ``darkped detect`` wrote. A detection with a
            ``file_name`` is matched by that, since a folder's ids are not those of its labels.
    """
    path = path / RESULTS_FILE if path.is_dir() else path
    if not path.is_file():
        raise DarkpedError(f'{path} does not exist. Give the file that `darkped detect` wrote.')
    try:
        _check_searched(path, truth)
        by_image = _by_image(read_json(path), truth)
        found = [
            Found(
                checked_boxes([r['bbox'] for r in rows]),
                np.array([r['score'] for r in rows], float),
            )
            for rows in by_image
        ]
        if not all(np.isfinite(scores).all() and scores.ndim == 1 for _, scores in found):
            raise ValueError('a score is not a finite number')
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        cause = f'a detection lacks the entry {error}' if isinstance(error, KeyError) else error
        raise DarkpedError(f'{path} cannot be scored: {cause}.') from error
    return found


def _by_image(rows: Any, truth: ImageSet) -> list[list[Any]]:
    if not isinstance(rows, list):
        raise ValueError("it is not a list of detections, in COCO's results form")
    # Ids are compared as text, since some tools quote them.
    people = str(truth.category)
    categories = [str(row.get('category_id', people)) for row in rows]
    named = all('file_name' in row for row in rows)
    if len(set(categories)) > 1 or not named:
        if rows and people not in categories:
            raise ValueError(f'no detection has category_id {people}, that of people')
        rows = [row for row, own in zip(rows, categories, strict=True) if own == people]
    groups = defaultdict(list)
    for row in rows:
        groups[str(row['file_name' if named else 'image_id'])].append(row)
    keys = _names(truth, groups) if named else [str(image.id) for image in truth.images]
    # Of named images, more may have been searched than are labelled.
    if groups and (groups.keys().isdisjoint(keys) if named else groups.keys() - keys):
        stray = next(iter(groups.keys() - keys))
        raise ValueError(f'it has detections of image {stray!r}, which {truth.path} lacks')
    return [groups[key] for key in keys]


def _names(truth: ImageSet, among: Iterable[str]) -> list[str]:
    """Return the name that each image has in a search, which may have started a folder higher."""
    known = set(among)
    by_last = defaultdict(list)
    for name in known:
        by_last[name.rpartition('/')[2]].append(name)
    names = []
    for image in truth.images:
        alike = [
            name
            for name in ([] if image.name in known else by_last[image.name.rpartition('/')[2]])
            if name.endswith(f'/{image.name}') or image.name.endswith(f'/{name}')
        ]
        if len(alike) > 1:
            raise ValueError(f'{image.name} could be {alike[0]} or {alike[1]}')
        names.append(alike[0] if alike else image.name)
    return names


def _check_searched(path: Path, truth: ImageSet) -> None:
    listing = path.with_name(SEARCHED_FILE)
    if path.name == RESULTS_FILE and listing.is_file():
        searched = {image['file_name'] for image in read_json(listing)['images']}
        if missing := [name for name in _names(truth, searched) if name not in searched]:
            raise ValueError(
                f'{len(missing)} of the labelled images were not searched, such as {missing[0]}. '
                f'Run `darkped detect` on {truth.path}'
            )
