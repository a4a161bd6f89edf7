"""Reading rows of HDF5 arrays, each checked against what the task expects."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from spadework.core.errors import InputError
from spadework.core.extras import need
from spadework.core.spaces import Actions, Part

FLAG = Part(shape=(), dtype="bool")
NUMBER = Part(shape=())


class Arrays:
    """An open file. h5py's low-level calls are several times quicker on the small arrays of an episode."""

    def __init__(self, path: Path, file: Any) -> None:
        self.path, self.file, self._h5py = path, file, need("h5py", "data")
        self._open: dict[str, tuple[Any, tuple[int, ...], np.dtype]] = {}

    def error(self, key: str, problem: str) -> InputError:
        return InputError(f"{self.path}: {key!r} {problem}")

    def shape(self, key: str) -> tuple[int, ...]:
        return self._array(key)[1]

    def has(self, key: str) -> bool:
        return key in self.file

    def whole(self, key: str) -> np.ndarray:
        """An array as it is stored, unchecked."""
        return self.file[key][()]

    def names(self, key: str) -> dict[str, str]:
        """The arrays under `key`, by their names as parts of an observation: what follows `key` in each."""
        found = self.file.get(key)
        if not isinstance(found, self._h5py.Group):
            return {"": ""}
        inner: list[str] = []
        found.visit(inner.append)
        arrays = (name for name in inner if isinstance(found[name], self._h5py.Dataset))
        return dict(sorted((name.replace("_index_", ""), f"/{name}") for name in arrays))

    def read(self, key: str, length: int, start: int, stop: int, kind: Part | Actions) -> np.ndarray:
        """Rows `start` to `stop` of an array that must have `length` rows, each of this kind."""
        array, shape, dtype = self._array(key)
        self.check_shape(key, shape, length, kind)
        rows = np.empty((stop - start, *shape[1:]), dtype)
        there = here = self._h5py.h5s.ALL
        if len(rows) < length:
            there, here = array.get_space(), self._h5py.h5s.create_simple(rows.shape)
            there.select_hyperslab((start, *[0] * (len(shape) - 1)), rows.shape)
        try:
            array.read(here, there, rows)
        except OSError as error:
            raise self.error(key, f"is damaged: {error}") from None
        return self.convert(key, rows, start, kind)

    def check_shape(self, key: str, shape: tuple[int, ...], length: int, kind: Part | Actions) -> None:
        if shape[0] != length:
            raise self.error(key, f"has {shape[0]:,} rows, but should have {length:,} to match the rewards")
        if shape[1:] != kind.shape and not (math.prod(shape[1:]) == math.prod(kind.shape) == 1):
            raise self.error(key, f"has rows of shape {list(shape[1:])}, but should have {list(kind.shape)}")

    def convert(self, key: str, rows: np.ndarray, start: int, kind: Part | Actions) -> np.ndarray:
        """To the type that learners take, refusing values that it cannot hold."""
        rows = rows.reshape(len(rows), *kind.shape)
        dtype = kind.dtype if isinstance(kind, Part) else "int32" if kind.choices else "float32"
        with np.errstate(over="ignore", invalid="ignore"):
            values = rows.astype(dtype, copy=False)
        if dtype == "float32":
            good, problem = np.isfinite(values), "a value that is not finite"
        elif kind.choices:
            first, counts = np.reshape(kind.start, kind.shape), np.reshape(kind.choices, kind.shape)
            good = (values == rows) & (values >= first) & (values < first + counts)
            problem = "a value that is not one of the task's choices"
        elif values.dtype != rows.dtype:
            good, problem = values == rows, f"a value that is not a {dtype}"
        else:
            return values
        if not good.all():
            where = tuple(np.argwhere(~good)[0])
            raise self.error(key, f"has {problem}: {rows[where]} in row {start + where[0]:,}")
        return values

    def _array(self, key: str) -> tuple[Any, tuple[int, ...], np.dtype]:
        if key not in self._open:
            if len(self._open) > 64:
                self._open.clear()
            try:
                array = self._h5py.h5d.open(self.file.id, key.encode())
                shape, dtype = array.shape, array.dtype
            except (KeyError, ValueError, TypeError, OSError):
                raise self.error(key, "is missing, or is not an array") from None
            if dtype.kind not in "biuf" or not shape:
                raise self.error(key, "should be an array of numbers")
            self._open[key] = array, shape, dtype
        return self._open[key]


@contextmanager
def opened(path: Path) -> Iterator[Arrays]:
    h5py = need("h5py", "data")
    try:
        with h5py.File(path, "r", rdcc_nbytes=0, locking=False) as file:
            yield Arrays(path, file)
    except (OSError, RuntimeError) as error:
        raise InputError(f"{path}: cannot be read as HDF5: {' '.join(str(error).split())[:160]}") from None
