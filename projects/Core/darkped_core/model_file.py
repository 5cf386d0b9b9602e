"""The model file: weights, the model's config as plain data, and a format version.

Opening one runs nothing from it. ``docs/formats.md`` describes the format.
"""

import importlib
import io
import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from .compat.checkpoints import inert_log_history
from .errors import DarkpedError
from .files import PathLike, atomic

MODEL_FILE = 'model.pth'
FORMAT_VERSION = 1
_FORMAT = 'darkped-model'
# Keys with which mmengine would open another file or import another package.
_FOLLOWED_KEYS = ('init_cfg', 'pretrained', '_scope_')


def model_path(path: PathLike) -> Path:
    """Return the path itself or, for a run's folder, the model file in it."""
    return Path(path, MODEL_FILE) if Path(path).is_dir() else Path(path)


def read_tensors(path: PathLike) -> dict[str, Any]:
    """Read a model file or training checkpoint, refusing anything but tensors and plain data."""
    if not Path(path).is_file():
        raise DarkpedError(
            f'{path} does not exist. Give a {MODEL_FILE}, or the folder of a finished run.'
        )
    try:
        with inert_log_history():
            content = torch.load(path, map_location='cpu', weights_only=True)
    except Exception as error:  # torch raises half a dozen kinds for a bad file
        cause = 'holds Python objects, which darkped will not run, or is damaged'
        cause = cause if zipfile.is_zipfile(path) else 'is cut short or is not a checkpoint'
        raise DarkpedError(f'{path} {cause}. Use a {MODEL_FILE} that darkped wrote.') from error
    if not isinstance(content, dict):
        raise DarkpedError(f'{path} holds no weights. Use a {MODEL_FILE} that darkped wrote.')
    if content.get('format') == _FORMAT and content.get('version') != FORMAT_VERSION:
        raise DarkpedError(
            f'{path} has format version {content.get("version")}; this darkped reads version '
            f'{FORMAT_VERSION}. Upgrade darkped.'
        )
    return content


def write_tensors(path: PathLike, content: Mapping[str, Any]) -> None:
    """Write what ``read_tensors`` reads, whole or not at all."""
    # Through memory, since torch reports a full disk as a fault of its own.
    torch.save(content, written := io.BytesIO())
    with atomic(path) as partial:
        partial.write_bytes(written.getbuffer())


def load_weights(model: nn.Module, weights: Mapping[str, Tensor], origin: PathLike) -> None:
    """Load every weight of ``model``; a checkpoint that does not fit is an error."""
    for name, module in model.named_modules():
        # A layer may know other layouts of its weight.
        if hasattr(module, 'adopt') and isinstance(weights.get(f'{name}.weight'), Tensor):
            weights = {**weights, f'{name}.weight': module.adopt(weights[f'{name}.weight'])}  # type: ignore[operator]
    have = {name: getattr(value, 'shape', None) for name, value in weights.items()}
    need = {name: value.shape for name, value in model.state_dict().items()}
    wrong = sorted(str(name) for name in have | need if have.get(name) != need.get(name))
    if wrong:
        raise DarkpedError(
            f'{origin} does not fit this model: {len(wrong)} weights are missing, extra or of '
            f'another shape, such as {wrong[0]}. Use the config that it was trained with.'
        )
    model.load_state_dict(weights)


def score_threshold(inference: Mapping[str, Any], given: float | None) -> float:
    """Return the least score to report: the one given, or else the model's own."""
    threshold = inference.get('score_thr', 0.0) if given is None else given
    if not isinstance(threshold, int | float) or not 0 <= threshold <= 1:
        raise DarkpedError(f'A score threshold lies between 0 and 1; {threshold} does not.')
    return threshold


def nested_dicts(value: Any) -> Iterator[dict[str, Any]]:
    """Yield every dict inside a config, outermost first."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from nested_dicts(item)


@dataclass
class ModelFile:
    """All that detecting needs.

    Attributes:
        model: The config of the model.
        inference: How input is prepared, as the config's ``inference`` entry gave it.
        state_dict: The weights.
        origin: Where it was read from, for messages.
    """

    model: dict[str, Any]
    inference: dict[str, Any]
    state_dict: Mapping[str, Tensor]
    origin: str = MODEL_FILE

    @property
    def for_camera(self) -> bool:
        """Whether the model takes images, and not scans."""
        return self.model.get('type') == 'RelitDetector'

    def save(self, path: PathLike) -> None:
        """Write the file whole, or not at all."""
        config = json.dumps({'model': self.model, 'inference': self.inference})
        weights = {name: value.cpu().contiguous() for name, value in self.state_dict.items()}
        content = dict(format=_FORMAT, version=FORMAT_VERSION, config=config, state_dict=weights)
        write_tensors(path, content)

    @classmethod
    def read(cls, path: PathLike) -> 'ModelFile':
        """Read a model file, or the one in a run's folder."""
        path = model_path(path)
        content = read_tensors(path)
        if content.get('format') != _FORMAT:
            raise DarkpedError(
                f'{path} is not a darkped model file. Give the {MODEL_FILE} that training '
                "leaves, or the run's folder; `darkped test` takes training checkpoints."
            )
        try:
            config = json.loads(content['config'])
            parts = config['model'], config['inference'], content['state_dict']
            return cls(dict(parts[0]), dict(parts[1]), dict(parts[2]), str(path))
        except (KeyError, TypeError, ValueError) as error:
            raise DarkpedError(f'{path} is damaged ({error!r}). Copy it again.') from error

    def build(self, allowed: Mapping[str, str | None]) -> nn.Module:
        """Build the model in evaluation mode, from allowed types only.

        Args:
            allowed: Each type's name, and the module to import so that it is registered.
        """
        from mmengine.config import ConfigDict
        from mmengine.registry import MODELS, DefaultScope

        config = json.loads(json.dumps(self.model))
        modules = set()
        for part in nested_dicts(config):
            for key in _FOLLOWED_KEYS:
                part.pop(key, None)
            if 'type' in part:
                if not isinstance(part['type'], str) or part['type'] not in allowed:
                    raise DarkpedError(
                        f'{self.origin} asks for the type {part["type"]!r}, which a model file '
                        'may not build. If you trust it, use `darkped test` with its config.'
                    )
                modules.add(allowed[part['type']])
        scopes = [getattr(importlib.import_module(m), 'SCOPE', None) for m in modules if m]
        scope = next(filter(None, scopes), 'mmengine')
        try:
            with DefaultScope.overwrite_default_scope(scope), self._no_larger_than_the_file():
                model = MODELS.build(ConfigDict(config))
        except Exception as error:  # any argument of any layer may be wrong
            raise DarkpedError(f'{self.origin} describes no valid model: {error}') from error
        load_weights(model, self.state_dict, self.origin)
        model.eval()
        return model

    def _no_larger_than_the_file(self) -> AbstractContextManager[Any]:
        """Return a context that stops a config which asks for far more weights than it has."""
        room = 2 * sum(getattr(value, 'numel', int)() for value in self.state_dict.values()) + 1e7

        def count(module: nn.Module, name: str, weight: Tensor | None) -> None:
            nonlocal room
            if (room := room - 1000 - (0 if weight is None else weight.numel())) < 0:
                raise ValueError('it is far larger than its weights')

        return nn.modules.module.register_module_parameter_registration_hook(count)
