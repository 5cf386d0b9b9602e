"""Generated street scenes, for the demo and the tests. They are drawings, and no photographs."""

import json
import math
from pathlib import Path

import cv2
import numpy as np
from numpy import ndarray

from darkped_core.files import atomic_folder, write_text

from .io.images import write_image

WIDTH, HEIGHT = 320, 224


def _colour(rng: np.random.Generator, low: int = 20, high: int = 235) -> list[float]:
    return (0.5 * rng.uniform(low, high) + 0.5 * rng.uniform(low, high, 3)).tolist()


def _line(canvas: ndarray, points: list[ndarray], colour: list[float], width: float) -> None:
    path = [np.round(points).astype(np.int32)]
    cv2.polylines(canvas, path, False, colour, max(1, round(width)))


def _street(rng: np.random.Generator, horizon: int) -> ndarray:
    canvas = np.full((HEIGHT, WIDTH, 3), _colour(rng, 140, 255), np.uint8)
    canvas[horizon:] = _colour(rng, 60, 170)
    left = -int(rng.integers(40))
    while left < WIDTH:
        right, top, glass = (
            left + int(rng.integers(40, 110)),
            int(rng.integers(-20, horizon - 20)),
            _colour(rng),
        )
        cv2.rectangle(canvas, (left, top), (right, horizon), _colour(rng), -1)
        for x in range(left + 6, right - 10, int(rng.integers(12, 24))):
            for y in range(top + 6, horizon - 14, 20):
                cv2.rectangle(canvas, (x, y), (x + 6, y + 10), glass, -1)
        left = right + int(rng.integers(15))
    return canvas


def _thing(canvas: ndarray, rng: np.random.Generator, foot: ndarray, size: float) -> None:
    """Draw a post, a tree, a bin or a trestle: things that stand about as people do."""
    top, kind = foot - (0, size * rng.uniform(0.5, 1.3)), rng.integers(4)
    if kind == 3:
        _line(canvas, [foot - (size / 5, 0), top, foot + (size / 5, 0)], _colour(rng), size / 14)
    else:
        _line(canvas, [foot, top], _colour(rng), size * (0.04, 0.08, 0.3)[kind])
        _line(canvas, [top, top], _colour(rng), size * (0.16, 0.6, 0.3)[kind])


def _person(canvas: ndarray, rng: np.random.Generator, foot: ndarray, size: float) -> list[int]:
    """Draw somebody walking, and return their x, y, width and height."""
    shirt, trousers = _colour(rng), _colour(rng, 10, 160)
    skin = (np.array([130, 165, 225]) * rng.uniform(0.35, 1.1)).tolist()
    hip = foot - (0, 0.5 * size)
    neck, stride = hip + size * np.array([rng.normal(0, 0.02), -0.29]), rng.uniform(0.05, 0.4)

    def limb(start: ndarray, angle: float, length: float) -> list[ndarray]:
        turns = angle, angle + rng.normal(0, 0.2)
        steps = [np.array([math.sin(turn), math.cos(turn)]) * length * size / 2 for turn in turns]
        return [start, start + steps[0], start + steps[0] + steps[1]]

    strokes = [
        (limb(hip + (side * size / 30, 0), side * stride, 0.48), trousers, 0.08) for side in (-1, 1)
    ]
    strokes += [([hip, neck + (0, size / 20)], shirt, 0.19)]
    strokes += [
        (limb(neck + (side * size / 11, size / 30), side * rng.uniform(0, 0.4), 0.34), shirt, 0.055)
        for side in (-1, 1)
    ]
    strokes += [([neck - (0, size / 9)] * 2, skin, 0.13)]
    outline = np.zeros(canvas.shape[:2], np.uint8)
    for points, colour, width in strokes:
        _line(canvas, points, colour, width * size)
        _line(outline, points, [1], width * size)
    return list(cv2.boundingRect(outline))


def draw_scene(rng: np.random.Generator) -> tuple[ndarray, list[list[int]]]:
    """Return a daylight scene, and x, y, width and height of each person in it."""
    horizon = int(rng.integers(70, 110))
    canvas, boxes = _street(rng, horizon), []
    places = rng.permutation(np.linspace(25, WIDTH - 25, 7))[: rng.integers(3, 8)]
    depths = np.sort(rng.uniform(0.3, 0.95, len(places)))
    for x, depth in zip(places, depths, strict=True):
        foot = np.array([x + rng.normal(0, 6), horizon + depth * (HEIGHT - horizon)])
        size = (30 + 90 * depth) * rng.uniform(0.9, 1.1)
        if rng.random() < 0.55:
            boxes.append(_person(canvas, rng, foot, size))
        else:
            _thing(canvas, rng, foot, size)
    shade = cv2.resize(rng.uniform(0.75, 1.1, (4, 5)), (WIDTH, HEIGHT))[..., None]
    grain = rng.normal(0, 3, canvas.shape)
    return cv2.convertScaleAbs(
        (cv2.GaussianBlur(canvas, (0, 0), 0.7) * shade + grain).clip(0)
    ), boxes


def write_scenes(folder: Path, train: int = 300, val: int = 60, seed: int = 0) -> None:
    """Write ``train.json``, ``val.json`` and ``images/``, unless the folder has them."""
    if (folder / 'val.json').is_file():
        return
    with atomic_folder(folder) as partial:
        for stream, (split, count) in enumerate({'train': train, 'val': val}.items()):
            images, annotations = [], []
            for number in range(1, count + 1):
                pixels, boxes = draw_scene(np.random.default_rng([seed, stream, number]))
                name = f'{split}_{number:05d}.jpg'
                write_image(partial / 'images' / name, pixels)
                images.append({'id': number, 'file_name': name, 'width': WIDTH, 'height': HEIGHT})
                annotations += [
                    {'image_id': number, 'category_id': 1, 'bbox': box, 'area': box[2] * box[3]}
                    for box in boxes
                ]
            content = {
                'info': {'simulated': True},
                'images': images,
                'annotations': [{'id': k, 'iscrowd': 0, **a} for k, a in enumerate(annotations, 1)],
                'categories': [{'id': 1, 'name': 'person'}],
            }
            write_text(partial / f'{split}.json', json.dumps(content))
