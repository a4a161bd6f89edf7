"""Recorded episodes as files hold them: Minari datasets, and ManiSkill's `NAME.h5` beside `NAME.json`."""

import json
import math
from collections.abc import Generator, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from spadework.core.errors import InputError
from spadework.core.snapshots import Snapshot
from spadework.core.spaces import Parts
from spadework.datasets.arrays import Arrays, opened
from spadework.datasets.folders import find
from spadework.datasets.minari import MAIN, STATES, Encoded, Minari, read_json

MAX_BYTES = 2**31  # of one array of one episode
SUFFIXES = ".h5", ".hdf5"


class Take(NamedTuple):
    """One episode of T steps. What a file does not hold is empty."""

    name: str
    task: str | None
    settings: Mapping[str, Any]
    actions: np.ndarray
    observations: Parts
    """[T + 1, ...]"""
    seed: int | None
    options: dict[str, Any]
    states: Snapshot
    """[T + 1, ...] snapshots."""
    native: Snapshot
    """[T + 1, ...] states in the suite's own form."""
    success: bool = False
    """It was recorded as one."""


def read_takes(path: Path) -> Generator[Take, None, None]:
    """`path` is a Minari dataset, either of ManiSkill's two files, or a folder of those."""
    if path.is_dir():
        files = [file for file in path.iterdir() if file.suffix.lower() in SUFFIXES and file.name != MAIN]
    elif path.suffix.lower() == ".json":
        files = [file for suffix in SUFFIXES if (file := path.with_suffix(suffix)).exists()]
    else:
        files = [path] if path.exists() and path.name != MAIN else []
    for file in sorted(files, key=lambda file: (len(file.name), file.name)):
        yield from _trajectories(file, f" of {file.name}" * (len(files) > 1))
    for source in () if files else (source for sources in find(path).values() for source in sources):
        if not isinstance(source, Minari):
            raise InputError(f"{source.path}: it has no states, nor seeds to rebuild them from")
        yield from _episodes(source)


def _episodes(source: Minari) -> Iterator[Take]:
    about = source.metadata.get("spadework", {})
    task = about.get("task") or _spec(source).get("id")
    with source.open() as arrays:
        for number, segment in enumerate(source.index(arrays)):
            group, rows = segment.group, segment.rows
            notes = source.notes(arrays, group)
            options = {key[8:]: value for key, value in notes.items() if key.startswith("options/")}
            yield Take(
                f"episode {number}",
                task and str(task),
                about.get("settings") or {},
                _array(arrays, f"{group}actions", rows),
                _tree(arrays, f"{group}observations", rows + 1),
                _seed(notes.get("seed")),
                options,
                {} if isinstance(source, Encoded) else _tree(arrays, f"{group}{STATES}", rows + 1),
                {},
            )


def _spec(source: Minari) -> dict[str, Any]:
    """Only the name is read: the specification also names code."""
    try:
        return dict(json.loads(source.metadata.get("env_spec") or "{}"))
    except (TypeError, ValueError):
        raise InputError(f"{source.path}: its 'env_spec' is not readable as JSON") from None


def _trajectories(file: Path, suffix: str) -> Iterator[Take]:
    if not (beside := file.with_suffix(".json")).exists():
        raise InputError(f"{file}: demonstrations need {beside.name} beside them, or a Minari dataset")
    index = read_json(beside)
    with opened(file) as arrays:
        try:
            task, episodes = str(index["env_info"]["env_id"]), [_entry(entry) for entry in index["episodes"]]
            settings = {"kwargs": dict(index["env_info"].get("env_kwargs") or {})}
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"{beside}: not a list of ManiSkill's episodes: {error!r:.80}") from None
        for number, seed, options, success in episodes:
            group = f"traj_{number}/"
            rows = arrays.shape(f"{group}actions")[0]
            yield Take(
                f"episode {number}{suffix}",
                task,
                settings,
                _array(arrays, f"{group}actions", rows),
                _tree(arrays, f"{group}obs", rows + 1),
                seed,
                options,
                {},
                _tree(arrays, f"{group}env_states", rows + 1),
                success,
            )


def _entry(entry: Any) -> tuple[int, int | None, dict[str, Any], bool]:
    reset = entry.get("reset_kwargs") or {}
    seed = _seed(reset.get("seed"))
    success = entry.get("success", (entry.get("info") or {}).get("success", False))
    seed = _seed(entry.get("episode_seed")) if seed is None else seed
    return int(entry["episode_id"]), seed, dict(reset.get("options") or {}), bool(success)


def _seed(given: Any) -> int | None:
    """ManiSkill may give a batch of one, and Minari the text `None`."""
    text = " ".join(map(str, np.ravel(given).tolist())).removesuffix(".0")
    return int(text) if text.isdecimal() else None


def _tree(arrays: Arrays, key: str, rows: int) -> Snapshot:
    if not arrays.has(key):
        return {}
    return {name: _array(arrays, key + rest, rows) for name, rest in arrays.names(key).items()}


def _array(arrays: Arrays, key: str, rows: int) -> np.ndarray:
    shape = arrays.shape(key)
    if shape[0] != rows:
        raise arrays.error(key, f"has {shape[0]:,} rows, but should have {rows:,}")
    if 8 * math.prod(shape) > MAX_BYTES:
        raise arrays.error(key, f"is over the limit of {MAX_BYTES // 8:,} numbers")
    if not np.isfinite(found := arrays.whole(key)).all():
        raise arrays.error(key, "has a value that is not finite")
    return found
