"""``darkped view``: a recording with its boxes, or what an epoch of self-training saw."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path

import numpy as np
from numpy import ndarray

from darkped_core.errors import DarkpedError
from darkped_core.files import atomic

from .annotations import Annotations, State
from .geometry import FLOOR_Z
from .io.labels import read_labels
from .io.points import around_sensor
from .io.recording import Recording
from .pictures import LEGEND, STATE_COLOURS, Panel, draw_scans
from .site.floor import Floor, Leveller

_SHOWN = 4


def _wanted(index: int, name: str, count: int, names: Collection[str] | None) -> bool:
    if names is None:
        return True
    if names:
        return name in names or name.partition('_')[0] in names
    return index in np.linspace(0, count - 1, min(count, _SHOWN)).astype(int)


def recording_panels(
    recording: Recording,
    names: Collection[str] | None,
    found: Path | None,
    detector: Callable | None,
) -> Iterator[Panel]:
    """Yield scans with their labels, and with the boxes of a folder or of a detector.

    ``names`` chooses the scans: None for all, and none for a few spread through the recording.
    """
    for index, (name, read) in enumerate(recording.entries()):
        if _wanted(index, name, recording.count, names):
            points, boxes, scores, truth = (
                around_sensor(read()),
                np.zeros((0, 7)),
                np.zeros(0),
                None,
            )
            if detector:
                boxes, scores = detector(
                    read(True) if getattr(detector, 'intensity', False) else points
                )
            elif found:
                saved = read_labels(found / f'{name}.txt', scored=True)
                boxes, scores = saved.boxes, np.asarray(saved.scores)
            if recording.labels:
                truth = (labels := recording.labels.labels(name)).boxes[labels.people]
            floor = getattr(detector, 'leveller', Leveller())(points)
            yield Panel(name, points, floor, boxes, scores, truth)


def levelled_panel(name: str, points: ndarray, labels: Annotations) -> Panel:
    """Return the panel of a training sample."""
    floor = Floor.flat(-FLOOR_Z)
    return Panel(name, points[:, :3], floor, labels.boxes, labels.scores, states=labels.states)


def epoch_panels(run: Path, epoch: int, names: Collection[str] | None) -> Iterator[Panel]:
    """Yield scans as an epoch, counted from 1, first met them: with pseudo labels and transfers.

    The run's saved config is a program, and is run. Its data must be where it was.
    """
    from mmengine.registry import DATA_SAMPLERS, DATASETS, init_default_scope

    from darkped_core.engine.config import read_config
    from darkped_core.engine.sampler import sample_randomness

    from .self_training.memory_bank import read_epoch
    from .transforms.scene import read_scene

    stages = [p.parent for p in (run / 'pseudo_labels', *run.glob('*/pseudo_labels')) if p.is_dir()]
    if not stages or not (saved := sorted(stages[0].glob('*.py'))):
        raise DarkpedError(f'{run} holds no pseudo labels. Give the folder of a self-training run.')
    config = read_config(saved[0])
    init_default_scope(config.default_scope)
    loader = config.train_dataloader
    # Up to the first flip or turn, so that the scan lies as it was recorded.
    steps = [
        step
        for step in loader.dataset.pipeline
        if step.type in ('InstanceTransferTransform', 'RerenderTransform')
    ]
    dataset = DATASETS.build({**loader.dataset, 'pipeline': steps})
    sampler = DATA_SAMPLERS.build(
        {**loader.sampler, 'dataset': dataset, 'seed': config.randomness.seed, 'epoch_size': None}
    )
    sampler.labels = read_epoch(stages[0], epoch)
    if len(sampler.labels) != len(dataset):
        raise DarkpedError(f'{run} had {len(sampler.labels)} scans, and now has {len(dataset)}.')
    sampler.set_epoch(epoch - 1)
    for ticket in sorted(sampler):
        if _wanted(ticket, name := dataset.data_list[ticket]['name'], len(dataset), names):
            with sample_randomness(ticket):
                yield levelled_panel(name, *read_scene(dataset.pipeline(dataset.load(ticket))))


def draw(panels: Iterator[Panel], path: Path, title: str) -> None:
    """Draw up to twelve panels from above."""
    shown = [panel for _, panel in zip(range(12), panels, strict=False)]
    if not shown:
        raise DarkpedError('No scan has such a name. Leave out --scan to see some of the names.')
    legend = 'Dotted: labels. Pink: detections.' if shown[0].states is None else LEGEND
    draw_scans(shown, path, f'{title}, from above in metres. {legend}')


def save_for_rerun(panels: Iterator[Panel], path: Path) -> None:
    """Write an ``.rrd`` file, which ``rerun FILE`` plays on any machine with a display."""
    try:
        import rerun
    except ImportError as error:
        raise DarkpedError(
            "This needs Rerun: pip install 'rerun-sdk[numpy1]'. Or give --out FILE.png."
        ) from error
    from matplotlib import colormaps
    from matplotlib.colors import to_rgb

    def boxes_of(boxes: ndarray, **style: object) -> object:
        turns = np.pad(
            np.stack([np.sin(boxes[:, 6] / 2), np.cos(boxes[:, 6] / 2)], 1), ((0, 0), (2, 0))
        )
        return rerun.Boxes3D(centers=boxes[:, :3], sizes=boxes[:, 3:6], quaternions=turns, **style)  # type: ignore[arg-type]

    def send(stream: 'rerun.RecordingStream') -> None:
        stream.log('/', rerun.ViewCoordinates.RIGHT_HAND_Z_UP, static=True)
        for index, panel in enumerate(panels):
            stream.set_time('scan', sequence=index)
            heights = panel.floor.level(panel.points)[:, 2] - FLOOR_Z
            colours = colormaps['viridis']((heights + 0.5) / 2.5, bytes=True)
            stream.log('points', rerun.Points3D(panel.points, colors=colours))
            states = [State.LABEL] * len(panel.boxes) if panel.states is None else panel.states
            style = {
                'colors': [to_rgb(STATE_COLOURS[s]) for s in states],
                'labels': [f'{s:.2f}' for s in panel.scores],
            }
            stream.log('boxes', boxes_of(panel.boxes, **style))  # type: ignore[arg-type]
            if panel.truth is not None:
                stream.log('labels', boxes_of(panel.truth, colors=(255, 255, 255)))  # type: ignore[arg-type]
            stream.log('name', rerun.TextDocument(panel.title))
        stream.disconnect()

    stream = rerun.RecordingStream('darkped')
    with atomic(path) as partial:
        stream.save(partial)
        send(stream)
