"""``darkped adapt``: from an unlabelled recording to a model for its site."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.config import Config
from numpy import ndarray

from darkped_core.console import progress, say
from darkped_core.engine.config import read_config, unfold
from darkped_core.engine.stages import refuse_earlier_run, run_stages
from darkped_core.errors import DarkpedError
from darkped_core.files import PathLike, atomic_folder, write_text
from darkped_core.model_file import ModelFile

from .detector import PedestrianDetector, find_model
from .io.points import around_sensor
from .io.recording import Recording
from .io.scan_set import SIMULATED_MARKER, ScanSet, scans_word
from .pictures import Panel, draw_scans
from .site.floor import Leveller
from .site.own_body import OwnBody
from .site.survey import Survey

PICTURE = 'detections.png'
MAX_SCANS, _CLIP = 240, 12
_MIN_POINTS = 100


def choose_scans(count: int) -> ndarray:
    """Return up to ``MAX_SCANS`` indices: short clips spread evenly through a recording.

    Clips, not single scans, because pseudo labels are checked against the scans around them.
    """
    if count <= MAX_SCANS:
        return np.arange(count)
    clip = np.arange(_CLIP) * min(2, count // MAX_SCANS)
    starts = np.linspace(0, count - 1 - clip[-1], MAX_SCANS // _CLIP).astype(int)
    return (starts[:, None] + clip).ravel()


def _read(recording: Recording) -> dict[str, ndarray]:
    wanted, clouds = set(choose_scans(recording.count).tolist()), {}
    for index, (name, read) in enumerate(
        progress(recording.entries(), 'read', total=recording.count)
    ):
        if index in wanted and len(points := around_sensor(read())) >= _MIN_POINTS:
            clouds[name] = points
    if not clouds:
        raise DarkpedError(
            f'No scan has {_MIN_POINTS} valid points. Check the recording and its topic.'
        )
    return clouds


def _site_options(survey: Survey, scans: Path) -> dict[str, Any]:
    leveller = asdict(survey.leveller)
    return {
        'domains.target': {'data_root': str(scans.absolute()), 'leveller': leveller},
        'domains.sensor': {'pattern': asdict(survey.sensor.pattern), 'noise': survey.sensor.noise},
        'inference.leveller': leveller,
        'inference.own_body': survey.own_body,
    }


def adapt(
    recording: Recording,
    out: Path,
    model: PathLike = 'builtin',
    given: Leveller | None = None,
    config: PathLike = 'subt/adapt.py',
    options: Mapping[str, Any] | None = None,
    resume: bool = False,
) -> None:
    """Survey the site, self-train on its scans, and draw what the new model finds.

    ``out`` gets ``model.pth``, ``PICTURE``, and a ``config.py`` that repeats the training from
    the copies in ``used_scans/``.

    Args:
        model: The model to start from.
        given: What the user knows of the sensor's height and tilt.
        options: Dotted overrides of the config; they win over the survey.
        resume: Continue the run in ``out``.
    """
    scans, saved = out / 'used_scans', out / 'config.py'
    if not (resume and saved.exists()):
        refuse_earlier_run(out)
        if saved.exists() or scans.exists():
            raise DarkpedError(
                f'{out} already has a {saved.name} or {scans.name}/. Choose another folder, or '
                'continue an earlier run with --resume.'
            )
        recipe = read_config(config)
        recipe.load_from = str(find_model(model).absolute())
        ModelFile.read(recipe.load_from)  # a wrong path is better told before a long read
        _prepare(recording, given or Leveller(), recipe, options or {}, scans)
        write_text(saved, Config(recipe.to_dict()).pretty_text)
    run_stages(unfold(read_config(saved)), out, resume)
    _draw_result(out, ScanSet(scans))


def _prepare(
    recording: Recording, given: Leveller, recipe: Config, options: Mapping[str, Any], scans: Path
) -> None:
    """Fill the survey into the recipe, and copy the chosen scans without the robot's body."""
    clouds = _read(recording)
    survey = Survey.of(list(clouds.values()), given)
    say(f'{len(clouds)} of {recording.count} {scans_word(recording.simulated)}. {survey}')
    recipe.merge_from_dict(_site_options(survey, scans))
    recipe.merge_from_dict(dict(options))
    body = OwnBody(recipe.inference.own_body)
    with atomic_folder(scans) as folder:
        for name, points in clouds.items():
            np.save(folder / f'{name}.npy', body.remove(points))
        if recording.simulated:
            write_text(folder / SIMULATED_MARKER, '{}')


def _draw_result(out: Path, scans: ScanSet) -> None:
    detector, names = PedestrianDetector(out), list(scans.files)
    found = {name: detector(scans.points(name)) for name in names}
    total = sum(len(scores) for _, scores in found.values())
    say(f'The new model finds {total} people in the {len(names)} scans.')
    panels = []
    for part in np.array_split(names, min(4, len(names))):
        # A typical scan of those with people in them, not the best-looking one.
        peopled = [name for name in part if len(found[name].scores)] or part
        name = peopled[len(peopled) // 2]
        points = scans.points(name)
        panels.append(Panel(name, points, detector.floor(points), *found[name]))
    kind = scans_word(scans.simulated)
    draw_scans(panels, out / PICTURE, f'People found in {kind}, seen from above (metres)')
