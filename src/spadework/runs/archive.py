"""The file behind policies and checkpoints: named arrays and one JSON header, in safetensors."""

import json
from pathlib import Path
from typing import Any

import jax
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from spadework.core.errors import InputError
from spadework.core.files import atomic
from spadework.core.task import Tree

FORMAT = 1
LARGE = 2**16  # bytes


class DamagedError(InputError):
    """The file is not whole."""


def write(path: Path, header: dict[str, Any], trees: dict[str, Tree]) -> None:
    """A large array is stored without the zero rows at its end, so replay takes only what it holds."""
    arrays, rows = {}, {}
    for name, leaf in _named(trees).items():
        arrays[name] = array = np.asarray(jax.random.key_data(leaf) if _is_key(leaf) else leaf, order="C")
        if array.nbytes > LARGE and (used := _used_rows(array)) < len(array):
            arrays[name], rows[name] = array[:used], len(array)
    with atomic(path) as partial:
        partial.write_bytes(
            save(arrays, {"spadework": json.dumps({"format": FORMAT, **header, "rows": rows})})
        )


def read_header(path: Path) -> dict[str, Any]:
    try:
        with safe_open(path, "np") as file:
            header = json.loads(file.metadata()["spadework"])
        version = header["format"]
    except SafetensorError:
        raise DamagedError(f"{path} is truncated, or is not a checkpoint") from None
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{path} is not a spadework checkpoint") from None
    if version != FORMAT:
        raise InputError(f"{path} has format {version}, and this spadework reads format {FORMAT}; upgrade it")
    return header


def read(path: Path, like: dict[str, Tree]) -> dict[str, Tree]:
    """The file's arrays in the structure of `like`, whose shapes and types they must have."""
    leaves, rows = [], read_header(path).get("rows", {})
    with safe_open(path, "np") as file:
        stored = set(file.keys())
        for name, leaf in _named(like).items():
            array = file.get_tensor(name) if name in stored else None
            if array is not None and name in rows and (rows[name],) == leaf.shape[:1]:
                array, used = np.zeros((rows[name], *array.shape[1:]), array.dtype), array
                array[: len(used)] = used
            if array is not None and _is_key(leaf):
                array = jax.random.wrap_key_data(array)
            if array is None or (array.shape, array.dtype) != (leaf.shape, leaf.dtype):
                found = "is missing" if array is None else f"is {array.dtype}{list(array.shape)}"
                raise InputError(f"{path} does not fit: {name} {found}, not {leaf.dtype}{list(leaf.shape)}")
            leaves.append(array)
    return jax.tree.unflatten(jax.tree.structure(like), leaves)


def _is_key(leaf: Any) -> bool:
    return jax.dtypes.issubdtype(getattr(leaf, "dtype", float), jax.dtypes.prng_key)


def _used_rows(array: np.ndarray) -> int:
    data = array.reshape(-1).view(np.uint8)
    for end in range(len(data), 0, -LARGE):
        if data[max(0, end - LARGE) : end].any():
            return -(-end // array[0].nbytes)
    return 0


def _named(tree: Tree) -> dict[str, Any]:
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="/"): leaf for path, leaf in leaves}
