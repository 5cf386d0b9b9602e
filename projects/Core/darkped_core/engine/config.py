"""Reading a config, and unfolding it into one plain mmengine config for each stage.

Two entries are darkped's own:

``stages``
    Maps each stage's name to what it changes in the rest of the config. Stages run in order,
    each from the weights of the one before. A stage that is None is left out.
``domains``
    Maps a domain's name to settings, such as ``data_root``, for every dict in the config that
    has ``domain=<name>``. One line thereby moves all uses of a data set.
"""

import copy
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mmengine.config import Config

from ..compat.config_paths import packaged_configs
from ..errors import DarkpedError
from ..files import PathLike
from ..model_file import nested_dicts


def read_config(name: PathLike) -> Config:
    """Read a config file, or a packaged config such as ``subt/pointpillars_itsus.py``."""
    packaged = packaged_configs() / str(name).removeprefix('darkped::')
    path = Path(name) if Path(name).is_file() else packaged
    if not path.is_file():
        known = sorted(packaged_configs().glob('[!_]*/*.py'))
        names = ', '.join(f'{config.parent.name}/{config.name}' for config in known)
        raise DarkpedError(f'There is no config {name}. The packaged ones are {names}.')
    try:
        return Config.fromfile(path)
    except Exception as error:  # a config is the user's program, and can raise anything
        raise DarkpedError(f'{path} is not a valid config: {error!r}') from error


@contextmanager
def config_mistakes() -> Iterator[None]:
    """Turn mmengine's errors for a misspelt type or argument into a message for the user."""
    try:
        yield
    except (KeyError, TypeError) as error:
        if not re.search('unexpected keyword argument|is not in the .* registry', str(error)):
            raise
        cause = str(error.args[0]).partition('. Please')[0]
        raise DarkpedError(f'The config is wrong: {cause}. Check the spelling.') from error


def unfold(
    config: Config, options: Mapping[str, Any] | None = None, strict: bool = True
) -> dict[str, Config]:
    """Return each stage's complete config; without ``stages`` there is one, called ``train``.

    Args:
        config: It is not changed.
        options: Dotted overrides, as ``--cfg-options`` gives them. ``stages.NAME.KEY`` changes
            one stage, and any other key changes all of them.
        strict: Refuse an option for a stage or a domain that the config lacks.
    """
    shared = {k: v for k, v in (options or {}).items() if not k.startswith('stages.')}
    plain = config.to_dict()
    stages = plain.pop('stages', None) or {'train': {}}
    stages = {name: changes for name, changes in stages.items() if changes is not None}
    own: dict[str, dict[str, Any]] = {name: {} for name in stages}
    for key, value in (options or {}).items():
        if key not in shared:
            name, _, rest = key.removeprefix('stages.').partition('.')
            if name in stages and rest:
                own[name][rest] = value
            elif strict:
                raise DarkpedError(
                    f'{key} names no setting of a stage. Write stages.NAME.KEY=VALUE, where NAME '
                    f'is one of {", ".join(stages)}.'
                )

    unfolded, named = {}, set()
    for name, changes in stages.items():
        # A runner prints its config at every checkpoint, and yapf takes a second each time.
        stage = Config(copy.deepcopy(plain), filename=config.filename, format_python_code=False)
        # What a stage has switched off stays off.
        applying = {k: v for k, v in shared.items() if not _is_off(changes, k.split('.')[:-1])}
        for layer in (changes, applying, own[name], {'stage': name}):
            stage.merge_from_dict(copy.deepcopy(layer))
        for part in nested_dicts([stage[key] for key in stage]):
            part.pop('_delete_', None)  # mmengine leaves it where there was nothing to replace
        domains = stage.pop('domains', {})
        named |= set(domains)
        for part in _with_domain([stage[key] for key in stage]):
            part.update(domains.get(part['domain'], {}))
        unfolded[name] = stage
    unknown = named - {part['domain'] for part in _with_domain([plain, stages, options])}
    if strict and unknown:
        raise DarkpedError(f"Nothing in the config has domain='{min(unknown)}'. Check that name.")
    return unfolded


def _is_off(config: Any, path: list[str]) -> bool:
    for key in path:
        config = config.get(key, {}) if isinstance(config, dict) else config
    return config is None


def _with_domain(config: Any) -> list[dict[str, Any]]:
    return [part for part in nested_dicts(config) if 'domain' in part]
