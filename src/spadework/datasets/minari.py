"""Minari's layout: `NAME/data/` holds `metadata.json`, and `main_data.hdf5` with a group for each episode."""

import importlib.metadata
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from spadework.core.errors import InputError
from spadework.core.extras import need
from spadework.core.files import atomic
from spadework.core.spaces import Actions, Interface, Part, parts
from spadework.datasets.arrays import FLAG, NUMBER, Arrays
from spadework.datasets.records import Recording, Segment, Transitions
from spadework.datasets.source import Source

FORMAT = 1  # of what stands under `spadework` in the metadata
METADATA, MAIN = "metadata.json", "main_data.hdf5"
MASK, STATES = "infos/action_mask", "infos/state"
_MAX_METADATA = 64 * 2**20  # the bounds of an image space take megabytes


class Minari(Source):
    def __init__(self, path: Path, metadata: Mapping[str, Any]) -> None:
        super().__init__(path)
        self.metadata = metadata

    def index(self, arrays: Arrays) -> list[Segment]:
        count = self.metadata.get("total_episodes", len(arrays.file))
        self.observations = arrays.names("episode_0/observations")
        if f"episode_0/{MASK}" in arrays.file:
            self.masks = math.prod(arrays.shape(f"episode_0/{MASK}")[1:])
        groups = (f"episode_{number}/" for number in range(count))
        return [
            Segment(group, arrays.shape(f"{group}rewards")[0], self.task_of(arrays, group))
            for group in groups
        ]

    def task_of(self, arrays: Arrays, group: str) -> str | None:
        task = arrays.file[group].attrs.get("options/task")
        return task if isinstance(task, str) else None

    def notes(self, arrays: Arrays, group: str) -> dict[str, Any]:
        """What is kept about a whole episode, such as its `seed` and `options/NAME`."""
        return dict(arrays.file[group].attrs)

    def read(self, arrays: Arrays, segment: Segment, start: int, stop: int, kinds: Interface) -> Transitions:
        def read(key: str, kind: Part | Actions, more: int = 0) -> np.ndarray:
            return arrays.read(segment.group + key, segment.rows + more, start, stop + more, kind)

        keys = self.observations
        seen = {name: read(f"observations{keys[name]}", part, 1) for name, part in kinds.observations.items()}
        return Transitions(
            observation={name: rows[:-1] for name, rows in seen.items()},
            action=read("actions", kinds.actions),
            reward=read("rewards", NUMBER),
            next_observation={name: rows[1:] for name, rows in seen.items()},
            terminated=read("terminations", FLAG),
            truncated=read("truncations", FLAG),
            followed=np.ones(stop - start, bool),
            mask=read(MASK, Part(shape=(self.masks,), dtype="bool"), 1)[:-1] if self.masks else None,
        )


class Encoded(Minari):
    """Arrow and Parquet tables and JPEG images, which Minari itself decodes, an episode at a time."""

    block = 2**31

    @contextmanager
    def open(self) -> Iterator[Arrays]:
        yield _Decoded(self.path, self.metadata)

    def task_of(self, arrays: Arrays, group: str) -> str | None:
        return None

    def notes(self, arrays: Any, group: str) -> dict[str, Any]:
        [notes] = arrays.storage.get_episode_metadata([int(group[len("episode_") : -1])])
        return parts(notes)


class _Decoded(Arrays):
    def __init__(self, path: Path, metadata: Mapping[str, Any]) -> None:
        self.path, self.number, self.held = path, -1, dict[str, np.ndarray]()
        read, storages = need("minari.serialization", "data"), need("minari.dataset._storages", "data")
        with self._failing():  # not `MinariStorage.read`, which may build an environment that the file names
            kinds = [read.deserialize_space(metadata[key]) for key in ("observation_space", "action_space")]
            storage = storages.get_minari_storage(metadata["data_format"])
            self.storage = storage(path, *kinds, jpeg_encoding=metadata.get("jpeg_encoding", True))
        self.file = list(self._episode("episode_0/"))

    def has(self, key: str) -> bool:
        return bool(self.names(key))

    def whole(self, key: str) -> np.ndarray:
        return self._episode(key)[key]

    def names(self, key: str) -> dict[str, str]:
        found = (name.removeprefix(key) for name in self._episode(key) if f"{name}/".startswith(f"{key}/"))
        return {rest.removeprefix("/"): rest for rest in found}

    def shape(self, key: str) -> tuple[int, ...]:
        rows = self._episode(key).get(key)
        if rows is None or rows.dtype.kind not in "biuf" or not rows.shape:
            raise self.error(key, "is missing, or is not an array of numbers")
        return rows.shape

    def read(self, key: str, length: int, start: int, stop: int, kind: Part | Actions) -> np.ndarray:
        self.check_shape(key, self.shape(key), length, kind)
        return self.convert(key, self.held[key][start:stop], start, kind)

    def _episode(self, key: str) -> dict[str, np.ndarray]:
        group = key.partition("/")[0]
        if (number := int(group.removeprefix("episode_"))) != self.number:
            with self._failing():
                [episode] = self.storage.get_episodes([number])
                self.held = {name: np.asarray(rows) for name, rows in parts(episode, group).items()}
            self.number = number
        return self.held

    @contextmanager
    def _failing(self) -> Iterator[None]:
        try:
            yield
        except (OSError, KeyError, ValueError, TypeError, AssertionError, ImportError) as error:
            raise InputError(f"{self.path}: Minari cannot read it: {error!r:.160}") from None


def read_json(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            return json.loads(file.read(_MAX_METADATA))
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: not readable as JSON: {error}") from None


def open_minari(folder: Path) -> Minari:
    """The dataset whose `data` folder this is. Before Minari 0.5, there was no `metadata.json`."""
    path = folder / METADATA
    if not path.exists():
        return Minari(folder / MAIN, {})
    metadata = read_json(path)
    if not isinstance(metadata, dict) or not isinstance(metadata.get("total_episodes"), int):
        raise InputError(f"{path}: 'total_episodes' is missing")
    ours = metadata.get("spadework", {"format": FORMAT})
    if not isinstance(ours, dict) or ours.get("format") != FORMAT:
        raise InputError(f"{path}: it was written by a newer spadework; this one reads format {FORMAT}")
    images = metadata.get("jpeg_encoding", True) and '"uint8"' in str(metadata.get("observation_space"))
    if images or metadata.get("data_format", "hdf5") != "hdf5":
        return Encoded(folder, metadata)
    return Minari(folder / MAIN, metadata)


def write_minari(
    folder: Path,
    observations: Space,
    actions: Space,
    episodes: Iterable[Recording] | Callable[[Path], Iterable[Recording]],
    about: Mapping[str, Any],
) -> None:
    """Write episodes as they come, without loss. `about` has the `policy`, and whatever else made them.

    A function that gives the episodes gets the unfinished folder, to add files of its own.
    """
    h5py, serialize = need("h5py", "data"), need("minari.serialization", "data").serialize_space
    name = re.sub(r"[^-\w]", "-", folder.absolute().name)
    keys, kinds = _keys(observations, "observations"), parts(observations)
    with atomic(folder) as partial:
        (data := partial / "data").mkdir(parents=True)
        count = steps = 0
        with h5py.File(data / MAIN, "w", track_order=True) as file:
            for episode in episodes(partial) if callable(episodes) else episodes:
                last = np.arange(length := len(episode.rewards)) == length - 1
                arrays = {
                    keys[part]: rows.astype(kinds[part].dtype) for part, rows in episode.observations.items()
                }
                arrays |= {"actions": episode.actions.astype(actions.dtype), "rewards": episode.rewards}
                arrays |= {"terminations": last & episode.terminated, "truncations": last & episode.truncated}
                arrays |= {f"infos/{key}": rows for key, rows in (episode.infos or {}).items()}
                group = file.create_group(f"episode_{count}")
                group.create_group("infos")  # Minari expects it, even empty
                for key, rows in arrays.items():
                    group[key] = rows
                for key, rows in (episode.states or {}).items():  # most of a state never changes
                    packing = {"compression": "gzip", "compression_opts": 1} if rows.nbytes > 8192 else {}
                    group.create_dataset(f"{STATES}/{key}", data=rows, **packing)
                notes = {"id": count, "total_steps": length, "seed": episode.seed}
                notes = {**(episode.notes or {}), **notes, **parts(episode.options or {}, "options")}
                group.attrs.update({key: value for key, value in notes.items() if value is not None})
                count, steps = count + 1, steps + length
        metadata = {
            "dataset_id": name if re.search(r".-v\d+$", name) else f"{name}-v0",
            "minari_version": importlib.metadata.version("minari"),
            "data_format": "hdf5",
            "jpeg_encoding": False,
            "total_episodes": count,
            "total_steps": steps,
            "dataset_size": round((data / MAIN).stat().st_size / 1e6, 1),
            "observation_space": serialize(observations),
            "action_space": serialize(actions),
            "algorithm_name": about["policy"],
            "spadework": {"format": FORMAT, **about},
        }
        (data / METADATA).write_text(json.dumps(metadata, indent=1), encoding="utf-8")


def _keys(space: Space, key: str) -> dict[str, str]:
    """By each part's name, its key in an episode. Minari numbers a tuple's members `_index_0` and on."""

    def nest(space: Space, key: str) -> Any:
        if isinstance(space, spaces.Tuple):
            return tuple(nest(inner, f"{key}/_index_{index}") for index, inner in enumerate(space))
        if isinstance(space, spaces.Dict):
            return {name: nest(inner, f"{key}/{name}") for name, inner in space.items()}
        return key

    return parts(nest(space, key))
