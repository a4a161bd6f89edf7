"""Reading NumPy files that may be damaged or huge: the header is checked before any data is loaded."""

import lzma
import math
import tokenize
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from spadework.core.errors import InputError
from spadework.tasks.earthworks.site import MAX_SIDE

MAX_SITES = 100_000
MAX_TILES = 2**28  # in all the sites read or made at once
MAX_BYTES = 4 * MAX_TILES

_DAMAGE = (
    ValueError,
    TypeError,
    OverflowError,
    lzma.LZMAError,
    EOFError,
    SyntaxError,
    RuntimeError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put a file's or a site's name before any error raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    except OSError as error:
        raise InputError(f"{source}: {error.strerror or error}") from None


def check_size(sites: int, tiles: int) -> None:
    if sites > MAX_SITES or tiles > MAX_TILES:
        raise InputError(
            f"too large: {sites:,} sites and {tiles:,} tiles; the limits are {MAX_SITES:,} and {MAX_TILES:,}"
        )


def read_npy(path: Path) -> np.ndarray:
    """One layer of one site."""
    with naming(path), _undamaged(".npy"), path.open("rb") as file:
        return _read(file, "the array")


def read_npz(path: Path, keys: Collection[str]) -> dict[str, np.ndarray]:
    """Those of `keys` that an archive holds. No other member is opened."""
    arrays = {}
    with _undamaged(".npz"), zipfile.ZipFile(path) as archive:
        names = set(archive.namelist())
        for key in keys:
            if f"{key}.npy" in names:
                with archive.open(f"{key}.npy") as file:
                    arrays[key] = _read(file, key)
    return arrays


@contextmanager
def _undamaged(kind: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"truncated, damaged or not a NumPy {kind} file ({error!s:.80})") from None


def _read(file: IO[bytes], name: str) -> np.ndarray:
    header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = header(file)
    if dtype.hasobject:
        raise InputError(f"{name} holds pickled Python objects, which are never loaded")
    count = math.prod(shape)
    if len(shape) > 2:
        check_size(shape[0], count)
    if len(shape) > 1 and max(shape[-2:]) > MAX_SIDE and name != "start":
        raise InputError(f"{name} is {shape[-2]} x {shape[-1]} tiles; the limit is {MAX_SIDE} a side")
    if count * dtype.itemsize > MAX_BYTES:
        raise InputError(f"{name} is too large: {count * dtype.itemsize:,} bytes, over {MAX_BYTES:,}")
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)
