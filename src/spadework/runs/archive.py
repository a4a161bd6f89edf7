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


class DamagedError(InputError):
    """The file is not whole."""


def write(path: Path, header: dict[str, Any], trees: dict[str, Tree]) -> None:
    arrays = {name: np.asarray(leaf, order="C") for name, leaf in _named(trees).items()}
    with atomic(path) as partial:
        partial.write_bytes(save(arrays, {"spadework": json.dumps({"format": FORMAT, **header})}))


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
    leaves = []
    with safe_open(path, "np") as file:
        stored = set(file.keys())
        for name, leaf in _named(like).items():
            array = file.get_tensor(name) if name in stored else None
            if array is None or (array.shape, array.dtype) != (leaf.shape, leaf.dtype):
                found = "is missing" if array is None else f"is {array.dtype}{list(array.shape)}"
                raise InputError(f"{path} does not fit: {name} {found}, not {leaf.dtype}{list(leaf.shape)}")
            leaves.append(array)
    return jax.tree.unflatten(jax.tree.structure(like), leaves)


def _named(tree: Tree) -> dict[str, Any]:
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="/"): leaf for path, leaf in leaves}
