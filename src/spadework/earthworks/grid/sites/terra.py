"""Terra's two folder layouts: a dataset of numbered files, and a single site."""

import io
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import ConfigDict, Field

from spadework.core.errors import InputError
from spadework.core.files import MB, atomic, check_format, read_json
from spadework.core.settings import Settings
from spadework.earthworks.grid.geometry import TILE_SIZE
from spadework.earthworks.grid.site import TIME_LIMIT, Site, Start, naming
from spadework.earthworks.grid.sites.arrays import read_npy
from spadework.earthworks.grid.sites.site_set import FORMAT, json_object
from spadework.earthworks.grid.source_drawing import SourceDrawing

FOLDERS = {"target": "images", "obstacles": "occupancy", "dumpable": "dumpability", "heights": "actions"}
FILES = {"target": "image.npy", "obstacles": "occupancy.npy", "dumpable": "dumpability.npy"}
MAX_HEIGHT = 127  # Terra's heights are 8-bit
MAX_METADATA = 64 * MB

_Number = Annotated[float, Field(strict=True)]


class _Axis(Settings):
    model_config = ConfigDict(extra="ignore")
    A: _Number
    B: _Number
    C: _Number


class _Extras(Settings):
    """What a site has and Terra's layout has no place for."""

    format: int = FORMAT
    family: str | None = None
    start: Start | None = None
    tile_size: _Number = TILE_SIZE
    time_limit: int = TIME_LIMIT
    survey: SourceDrawing | None = None


class _Metadata(Settings):
    axes_ABC: tuple[_Axis, ...] | None = None
    spadework: _Extras = Field(default_factory=_Extras)


def entries(folder: Path) -> list[Path]:
    """What a folder holds, less hidden files, with numbers in names in numeric order."""

    def order(path: Path) -> tuple[list[Any], str]:
        parts = re.split(r"([0-9]+)", (path.name if path.is_dir() else path.stem).lower())
        return [int(part) if place % 2 else part for place, part in enumerate(parts)], path.name

    with naming(folder):
        return sorted((path for path in folder.iterdir() if not path.name.startswith(".")), key=order)


def is_terra(folder: Path) -> bool:
    """Whether a folder has, or was meant to have, one of the layouts."""
    for path in entries(folder):
        name = path.name.lower()
        if name in FILES.values() or (name in FOLDERS.values() and _numbered(path, "img", "npy")):
            return True
    return False


def read_terra(folder: Path) -> Iterator[Site]:
    family = folder.resolve().name
    if any(_child(folder, name).exists() for name in FILES.values()):
        files = {key: _child(folder, name) for key, name in FILES.items()}
        described = _child(folder, "metadata.json")
        yield _site(files, described if described.exists() else None, family, str(folder))
        return
    folders = {key: _child(folder, name) for key, name in FOLDERS.items()}
    layers = {key: _numbered(path, "img", "npy") for key, path in folders.items()}
    if not layers["heights"]:
        del layers["heights"]
    metadata = _numbered(_child(folder, "metadata"), "trench", "json")
    numbers = set[int]().union(*layers.values())
    bare = numbers - metadata.keys()
    for stray in sorted(metadata.keys() - numbers) if bare else ():
        if _read_metadata(metadata[stray])[
            "trench_axes"
        ]:  # Terra's foundations have other numbers, and no axes
            raise InputError(
                f"{folder}: the numbers are out of step, for img_{min(bare)} has no metadata "
                f"and {metadata[stray].name} has no site"
            )
    for number in sorted(numbers):
        files = {key: found.get(number, folders[key] / f"img_{number}.npy") for key, found in layers.items()}
        yield _site(files, metadata.get(number), family, f"{folder}, img_{number}")


def write_terra(sites: Sequence[Site], folder: Path) -> None:
    """One dataset, numbered from 1."""
    if (highest := max(site.heights.max() for site in sites)) > MAX_HEIGHT:
        raise InputError(f"a pile is {highest} units high; Terra's layout holds at most {MAX_HEIGHT}")
    with atomic(folder) as partial:
        for key, name in FOLDERS.items():
            if key != "heights" or any(site.heights.any() for site in sites):
                (partial / name).mkdir(parents=True)
                for number, site in enumerate(sites, 1):
                    layer = site.heights.astype(np.int8) if key == "heights" else getattr(site, key)
                    np.save(data := io.BytesIO(), layer)  # NumPy's own writes do not name a full disk
                    (partial / name / f"img_{number}.npy").write_bytes(data.getvalue())
        (partial / "metadata").mkdir()
        for number, site in enumerate(sites, 1):
            (partial / "metadata" / f"trench_{number}.json").write_text(json.dumps(_describe(site)))


def _describe(site: Site) -> dict[str, Any]:
    extras = _Extras(**{key: getattr(site, key) for key in _Extras.model_fields if key != "format"})
    axes = [dict(zip("ABC", axis, strict=True)) for axis in site.trench_axes.tolist()]
    return {**({"axes_ABC": axes} if axes else {}), "spadework": extras.model_dump(mode="json")}


def _site(files: dict[str, Path], metadata: Path | None, family: str, name: str) -> Site:
    values: dict[str, Any] = {key: read_npy(path) for key, path in files.items()}
    if metadata:
        values |= _read_metadata(metadata)
    with naming(name):
        site = Site(**{"family": family, **values})
        site.check_work()
    return site


def _read_metadata(path: Path) -> dict[str, Any]:
    values = read_json(path, MAX_METADATA)
    if isinstance(values, dict) and isinstance(extras := values.get("spadework"), dict):
        check_format(path, extras.get("format", FORMAT), FORMAT)
    with naming(path):
        metadata = _Metadata.read(
            {key: value for key, value in json_object(values).items() if key in _Metadata.model_fields}
        )
    ours = {key: value for key, value in metadata.spadework if key != "format" and value is not None}
    return {"trench_axes": [(axis.A, axis.B, axis.C) for axis in metadata.axes_ABC or ()], **ours}


def _child(folder: Path, name: str) -> Path:
    """The entry of this name in any letter case, or where it should be."""
    found = [path for path in entries(folder) if path.name.lower() == name]
    if len(found) > 1:
        raise InputError(f"{folder} holds both {found[0].name} and {found[1].name}")
    return found[0] if found else folder / name


def _numbered(folder: Path, prefix: str, suffix: str) -> dict[int, Path]:
    found: dict[int, Path] = {}
    for path in entries(folder) if folder.is_dir() else ():
        match = re.fullmatch(rf"{prefix}_([0-9]+)\.{suffix}", path.name.lower())
        if match and (first := found.setdefault(int(match[1]), path)) != path:
            raise InputError(f"{folder} holds both {first.name} and {path.name}")
    return found
