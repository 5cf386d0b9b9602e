"""``_base_ = 'darkped::...'``, and ``'mmdet3d::...'`` without ``pkg_resources``.

mmengine inherits only from a fixed list of packages, and finds those through ``pkg_resources``,
which current setuptools has dropped.
"""

import importlib.util
from pathlib import Path

from mmengine.config import config


def packaged_configs() -> Path:
    """Return the folder of darkped's own configs."""
    return Path(_package_folder('darkped.configs'))


def _package_folder(package: str) -> str:
    spec = importlib.util.find_spec(package)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f'{package} is not installed')
    return str(Path(spec.origin).parent)


def install() -> None:
    """Teach mmengine's ``Config`` both forms."""
    stock = config.Config._get_cfg_path

    def resolve(path: str, parent: str) -> tuple[str, str | None]:
        if path.startswith('darkped::'):
            return str(packaged_configs() / path.removeprefix('darkped::')), None
        return stock(path, parent)

    config.Config._get_cfg_path = staticmethod(resolve)
    if importlib.util.find_spec('pkg_resources') is None:
        config.is_installed = lambda package: importlib.util.find_spec(package) is not None
        config.get_installed_path = _package_folder
