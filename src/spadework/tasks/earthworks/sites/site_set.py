"""Our site-set format: one .npz of arrays whose first axis is the site."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from spadework.core.errors import InputError
from spadework.core.files import atomic
from spadework.tasks.earthworks.site import Site
from spadework.tasks.earthworks.sites.arrays import check_size, naming, read_npz
from spadework.tasks.earthworks.survey import Survey

FORMAT = 1
LAYERS = ("target", "obstacles", "dumpable")
SCALARS = {"tile_size": "iuf", "time_limit": "iuf", "family": "US", "survey": "US", "n_axes": "iuf"}
KEYS = (*LAYERS, "heights", "trench_axes", "start", *SCALARS)
NO_START = (-1, -1, -1, -1)


def check_format(version: Any) -> None:
    if not isinstance(version, int | float) or not (version >= 1 and version % 1 == 0):
        raise InputError(f"format must be a version number, not {version!r:.40}")
    if version > FORMAT:
        raise InputError(f"format {version} is newer than this spadework reads ({FORMAT}); upgrade spadework")


def read_site_set(path: Path) -> list[Site]:
    with naming(path):
        for version in read_npz(path, ["format"]).values():
            check_format(version.item() if version.size == 1 else version)
        arrays = _per_site(read_npz(path, KEYS))
    sites = []
    for index in range(len(arrays["target"])):
        with naming(f"{path}, site {index}"):
            sites.append(_site({key: array[index] for key, array in arrays.items()}, path.stem))
            sites[-1].check_work()
    return sites


def write_site_set(sites: Sequence[Site], path: Path) -> None:
    if len(shapes := sorted({site.shape for site in sites})) > 1:
        raise InputError(f"a site set holds sites of one size, but these include {shapes[0]} and {shapes[1]}")
    check_size(len(sites), len(sites) * sites[0].target.size)
    arrays: dict[str, Any] = {key: np.stack([getattr(site, key) for site in sites]) for key in LAYERS}
    arrays["format"] = FORMAT
    for key in ("tile_size", "time_limit", "family"):
        values = [getattr(site, key) for site in sites]
        arrays[key] = values[0] if len(set(values)) == 1 else values
    if any(site.heights.any() for site in sites):
        arrays["heights"] = np.stack([site.heights for site in sites])
    if any(counts := [len(site.trench_axes) for site in sites]):
        arrays["n_axes"], arrays["trench_axes"] = counts, np.zeros((len(sites), max(counts), 3))
        for padded, site in zip(arrays["trench_axes"], sites, strict=True):
            padded[: len(site.trench_axes)] = site.trench_axes
    if any(site.start for site in sites):
        arrays["start"] = np.array([site.start or NO_START for site in sites], np.int16)
    if any(site.survey for site in sites):
        arrays["survey"] = [site.survey.model_dump_json() if site.survey else "" for site in sites]
    with atomic(path) as partial, partial.open("wb") as file:
        np.savez_compressed(file, **arrays)


def json_object(text: str | bytes, name: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not valid JSON: {error!s:.100}") from None
    if not isinstance(value, dict):
        raise InputError(f"{name} must be a JSON object")
    return value


def _per_site(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Check shapes and types, and give every array one entry a site."""
    if missing := [key for key in LAYERS if key not in arrays]:
        raise InputError(f"not a site set: it has no {' or '.join(missing)} array")
    shape = arrays["target"].shape
    if len(shape) != 3:
        raise InputError(f"target must have shape [sites, rows, cols], not {shape}")
    if not shape[0]:
        raise InputError("the set holds no sites")
    for key, array in arrays.items():
        if key in SCALARS:
            if array.dtype.kind not in SCALARS[key]:
                raise InputError(f"{key} must hold {'text' if 'U' in SCALARS[key] else 'numbers'}")
            if array.shape not in ((), (1,), shape[:1]):
                raise InputError(f"{key} must be one value, or one for each of {shape[0]} sites")
            if array.dtype.kind == "S":
                array = np.strings.decode(array, "utf-8", "replace")
            arrays[key] = np.broadcast_to(array, shape[:1])
            continue
        axes = array.shape[1] if array.ndim == 3 else 1
        expected = {"start": (shape[0], 4), "trench_axes": (shape[0], axes, 3)}.get(key, shape)
        if array.shape != expected:
            raise InputError(
                f"{key} has shape {array.shape}, but target's shape {shape} calls for {expected}"
            )
        if array.dtype.kind not in "biuf":
            raise InputError(f"{key} must hold numbers, not {array.dtype}")
    return arrays


def _site(values: dict[str, Any], family: str) -> Site:
    axes, count = values.get("trench_axes", np.zeros((0, 3))), values.pop("n_axes", None)
    if count is not None and count not in range(len(axes) + 1):
        raise InputError(f"n_axes is {count}, but trench_axes has room for {len(axes)}")
    values["trench_axes"] = axes[axes.any(axis=1)] if count is None else axes[: int(count)]
    if tuple(values.get("start", ())) == NO_START:
        del values["start"]
    if text := values.pop("survey", ""):
        with naming("survey"):
            values["survey"] = Survey.read(json_object(text, "it"))
    return Site(**{"family": family, **values})
