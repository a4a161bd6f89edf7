"""Writing files so that readers see all of one or none of it."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from spadework.core.errors import InputError

PathLike = str | os.PathLike[str]
PARTIAL = ".partial-"


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a path to write a file or a folder at; it takes `path`'s place once the block ends well.

    The yielded path has `path`'s suffix. A file replaces a file; a folder replaces only an empty folder.
    """
    path = Path(path).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL}{uuid.uuid4().hex[:8]}{path.suffix}")
    try:
        yield partial
        if partial.is_file():
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
        try:
            partial.replace(path)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        if partial.is_dir():
            shutil.rmtree(partial)
        partial.unlink(missing_ok=True)


def check_output(path: PathLike, *suffixes: str) -> Path:
    """Refuse, before any work, an output file of the wrong type or in a folder's place."""
    path = Path(path)
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: the output's name must end in {' or '.join(suffixes)}")
    if path.is_dir():
        raise InputError(f"{path} is a folder")
    return _writable(path)


def check_new_folder(path: PathLike) -> Path:
    """Refuse an output folder that already holds anything."""
    path = Path(path)
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} already exists; choose another name")
    return _writable(path)


def _writable(path: Path) -> Path:
    above = next(parent for parent in path.absolute().parents if parent.exists())
    if not (above.is_dir() and os.access(above, os.W_OK)):
        raise InputError(f"cannot write {path}: {above} is {'read-only' if above.is_dir() else 'a file'}")
    return path
