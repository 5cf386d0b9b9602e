"""Where data and caches live, and how files are read and written."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from .errors import DarkpedError

PathLike = str | os.PathLike[str]


def data_path(path: PathLike) -> Path:
    """Resolve a config's data folder: ``DARKPED_DATA`` replaces a leading ``data``."""
    path = Path(path).expanduser()
    if path.parts[:1] == ('data',):
        return Path(os.environ.get('DARKPED_DATA') or 'data', *path.parts[1:]).expanduser()
    return path


def cache_folder() -> Path:
    """Return the folder for files that can be rebuilt; ``DARKPED_CACHE`` overrides it."""
    return Path(os.environ.get('DARKPED_CACHE') or platformdirs.user_cache_dir('darkped'))


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path that replaces ``path`` only if the block succeeds."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    # Same suffix, since numpy and matplotlib go by it; hidden, so that readers skip it.
    partial = path.with_name(f'.{uuid.uuid4().hex}{path.suffix}')
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a new folder that becomes ``path``, which must hold nothing, if the block succeeds."""
    partial = path.with_name(f'.{path.name}-{uuid.uuid4().hex}')
    partial.mkdir(parents=True)
    try:
        yield partial
        partial.replace(path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text so that the file appears whole or not at all."""
    with atomic(path) as partial:
        partial.write_text(text, encoding='utf-8')


def read_text(path: PathLike) -> str:
    """Read UTF-8 text, with or without a byte-order mark."""
    try:
        return Path(path).read_text(encoding='utf-8-sig')
    except UnicodeDecodeError:
        raise DarkpedError(f'{path} is not UTF-8 text. Save it again as UTF-8.') from None


def as_cell(text: str) -> str:
    """Return text for a CSV file, such that a spreadsheet will not run it as a formula."""
    return f"'{text}" if text.startswith(('=', '+', '-', '@', '\t', '\r')) else text
