"""Scans with their boxes, as a picture that needs no display."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy import ndarray

from darkped_core.files import PathLike, atomic

from .annotations import State
from .geometry import FLOOR_Z, corners
from .site.floor import Floor

_TRUE, _PAPER = '#ffffff', '#101418'
STATE_COLOURS = {
    State.LABEL: '#ff4fa3',
    State.TRANSFERRED: '#35d0ff',
    State.UNCERTAIN: '#ffc233',
    State.IGNORED: '#9aa0a6',
}
LEGEND = 'Pink: labels. Blue: transferred. Grey: ignored.'


class Panel(NamedTuple):
    """One scan to draw. Points and boxes are in the sensor's frame."""

    title: str
    points: ndarray
    floor: Floor
    boxes: ndarray
    scores: ndarray
    truth: ndarray | None = None
    states: ndarray | None = None


def _outline(axes: Axes, boxes: ndarray, colour: str, style: str, margin: float) -> None:
    for outline in corners(boxes + np.array([0, 0, 0, margin, margin, 0, 0]))[:, [0, 1, 2, 3, 0]]:
        axes.plot(outline[:, 0], outline[:, 1], style, color=colour, linewidth=1.1)


def draw_scans(panels: Sequence[Panel], path: PathLike, caption: str) -> None:
    """Draw levelled scans from above, coloured by height and with the roof cut away."""
    clouds = [panel.floor.level(panel.points) - (0, 0, FLOOR_Z) for panel in panels]
    clouds = [c[(c[:, 2] < 2.1) & (np.hypot(c[:, 0], c[:, 1]) < 35)] for c in clouds]
    shown = np.concatenate([np.zeros((1, 2)), *(cloud[:, :2] for cloud in clouds)])
    marks = [
        np.percentile(shown, [0.5, 99.5], axis=0),
        *(p.floor.level_boxes(p.boxes)[:, :2] for p in panels),
    ]
    marks += [p.floor.level_boxes(p.truth)[:, :2] for p in panels if p.truth is not None]
    low, high = np.concatenate(marks).min(0) - 1.5, np.concatenate(marks).max(0) + 1.5
    width, depth = high - low
    columns = 1 if width > 2 * depth else min(2, len(panels))
    rows = -(-len(panels) // columns)
    height = rows * (min(13 / columns * depth / width, 7) + 0.6) + 0.4
    figure = Figure((13, height), facecolor=_PAPER, layout='constrained')
    # Names come from the user's files, and must not be read as formulas.
    figure.suptitle(caption, color='white', parse_math=False)
    for number, (panel, cloud) in enumerate(zip(panels, clouds, strict=True), 1):
        axes = figure.add_subplot(rows, columns, number, facecolor=_PAPER, aspect='equal')
        axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
        axes.set_title(panel.title, color='white', loc='left', fontsize=10, parse_math=False)
        axes.tick_params(colors='grey', labelsize=8)
        x, y, z = cloud[cloud[:, 2].argsort()].T
        axes.scatter(x, y, c=z, s=1.5, linewidths=0, cmap='viridis', vmin=-0.5, vmax=2)
        axes.plot(0, 0, '>', color='orange')
        if panel.truth is not None:
            _outline(axes, panel.floor.level_boxes(panel.truth), _TRUE, ':', 0.3)
        boxes = panel.floor.level_boxes(panel.boxes)
        states = [State.LABEL] * len(boxes) if panel.states is None else panel.states
        for box, score, state in zip(boxes, panel.scores, states, strict=True):
            _outline(axes, box[None], STATE_COLOURS[state], '-', 0)
            axes.text(
                box[0],
                box[1] + max(box[3:5]) / 2 + 0.2,
                f'{score:.2f}',
                color=STATE_COLOURS[state],
                fontsize=8,
                ha='center',
            )
    with atomic(path) as partial:
        figure.savefig(partial, dpi=110)
