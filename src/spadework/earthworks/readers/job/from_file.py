"""A job from a job file and the files that it names."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import shapely

from spadework.earthworks.model.feature import Feature
from spadework.earthworks.model.frame import Frame
from spadework.earthworks.model.job import Job, SiteLayout
from spadework.earthworks.readers.drawings import assembly, units
from spadework.earthworks.readers.drawings.features import Drawing, union
from spadework.earthworks.readers.drawings.layers import Layers
from spadework.earthworks.readers.drawings.names import (
    HAZARDS,
    ROLE_NAMES,
    Role,
    all_missing,
    listed,
    matches,
    misspelt,
)
from spadework.earthworks.readers.drawings.reading import open_drawing
from spadework.earthworks.readers.job.file import SITE_ROLES, DrawingSection, JobFile
from spadework.earthworks.readers.job.methods import read_plant, read_soil
from spadework.earthworks.readers.job.site import Files, named, surroundings
from spadework.earthworks.readers.job.strata import read_underground
from spadework.earthworks.readers.job.work import drawn_features, pipe_features, surface_feature
from spadework.utils.errors import InputError
from spadework.utils.files import naming
from spadework.utils.settings import read_yaml

FARTHEST_GATE = 1000.0  # metres


def read_job_file(path: Path, settings: Mapping[str, Any] | None) -> Job:
    file, folder, defaults = JobFile.of(read_yaml(path), settings), path.parent, list[str]()
    soil, plant = read_soil(file.soil, folder, defaults), read_plant(file, folder, defaults)
    drawn = None if file.drawing is None else folder / file.drawing.file
    source, layers = _open(file, drawn)
    files, safe = Files(folder, source.frame if source else None), soil.safe_sides(file.clearances.standard)
    ground = None if source else files.ground(file.ground, None, None)
    features: list[Feature] = []
    for number, item in enumerate(file.work):
        with naming(f"work {item.label!r:.60}"):
            if source and item.layers:
                features += drawn_features(item, source, layers[f"work.{number}"], safe)
            else:
                features += pipe_features(item, files, safe) if item.pipes else [surface_feature(item, files)]
    frame, floors = files.frame or Frame(), [each.floor for each in features]
    site = {} if source is None else _layout(source, layers, floors)
    gate = None if file.site.gate is None else shapely.Point(frame.to_metres(file.site.gate))
    if gate and (away := gate.distance(site.get("boundary") or surroundings(floors))) > FARTHEST_GATE:
        raise InputError(
            f"site.gate is {away:,.0f} m from the site; its coordinates are the drawing's, in its units"
        )
    if ground is None:
        near = surroundings([*floors, gate, *map(site.get, ("boundary", "stockpile", "bay"))])
        ground = files.ground(file.ground, drawn, near)
    underground = read_underground(file, files, ground, floors)
    if source and (unused := source.unused()):
        source.defaults.append(f"Layers that the job does not name are left out: {unused}")
    return Job(
        title=file.title if file.title.name else file.title.model_copy(update={"name": _name(path, source)}),
        frame=frame,
        ground=ground,
        soil=soil,
        site=SiteLayout(gate=gate and gate.coords[0], **site),
        features=tuple(features),
        rates=file.rates,
        clearances=file.clearances,
        defaults=tuple(dict.fromkeys([*(source.defaults if source else ()), *files.defaults, *defaults])),
        findings=(*(source.findings if source else ()), *files.findings),
        **plant,
        **underground,
    )


def _name(path: Path, source: Layers | None) -> str:
    return source.drawing.name if source and path.stem == "job" else path.stem


def _open(file: JobFile, path: Path | None) -> tuple[Layers | None, dict[str, list[str]]]:
    """The drawing, and the layers of each key that names some. One message asks for all that is missing."""
    patterns = {f"site.{field}": getattr(file.site, field) for field in SITE_ROLES}
    patterns |= {"spoil.area": file.spoil.area, "trucks.bay": file.trucks.bay if file.trucks else ()}
    patterns |= {f"work.{number}": item.layers for number, item in enumerate(file.work)}
    missing = [
        f"work {item.label!r:.60} needs a `depth` or a `level` in metres; none is assumed"
        + ". Without `sides: vertical` or `shored`, it is battered" * (item.sides is None)
        for item in file.work
        if item.lacks_depth
    ]
    source, layers = None, {}
    if path is not None and file.drawing is not None:
        with naming(path):
            drawing = open_drawing(path, file.drawing)
        layers = _find_layers(drawing, file.drawing, patterns, missing)
        source = _measure(drawing, file, file.drawing, layers, missing)
    elif any(patterns.values()):
        missing.append("layers are named, but no drawing; add `drawing: {file: NAME.dxf}`")
    if missing:
        raise InputError(all_missing(missing))
    return source, layers


def _find_layers(
    drawing: Drawing, settings: DrawingSection, patterns: dict[str, tuple[str, ...]], missing: list[str]
) -> dict[str, list[str]]:
    layers = {}
    for key, names in patterns.items():
        try:
            layers[key] = [name for name in drawing.matching(names) if not settings.ignores(name)]
        except InputError as error:
            layers[key] = []
            missing.append(f"{key.partition('.')[0] if key.startswith('work') else key}: {error}")
    return layers


def _measure(
    drawing: Drawing,
    file: JobFile,
    settings: DrawingSection,
    layers: dict[str, list[str]],
    missing: list[str],
) -> Layers | None:
    """The drawing in metres. A layer that is called by a role of the site has it, named or not."""
    used, defaults = {name for names in layers.values() for name in names}, []
    for field, role in SITE_ROLES.items():
        key = f"site.{field}"
        found = [name for name in drawing.layers if settings.role_of(name) == role and name not in used]
        if found and not (role == "boundary" and layers[key]):
            layers[key] += found
            used.update(found)
            defaults.append(f"{listed(map(repr, found))} is in {key} by its name (drawing.ignore)")
    ground = file.ground.get("layer", [])
    for pattern in ground if isinstance(ground, list) else [ground]:
        used.update(name for name in drawing.layers if matches(str(pattern), name))
    for name in sorted(drawing.layers.keys() - used):
        if (
            (meant := misspelt(name, ROLE_NAMES))
            and ROLE_NAMES[meant] in HAZARDS
            and not settings.ignores(name)
        ):
            missing.append(f"{name!r} is nearly {meant!r}; name it under `site`, or in drawing.ignore")
    work = drawing.readable(name for key in layers if key.startswith("work") for name in layers[key])
    shapes = work or drawing.readable(layers["site.boundary"]) or drawing.readable(list(drawing.layers))
    if not shapes:
        raise InputError(f"{settings.file} has no shape that can be read")
    for number, item in enumerate(file.work):
        lines = drawing.readable(layers[f"work.{number}"]) if item.trench and not item.width else []
        if lines and not any(each.pen or each.properties.keys() - {"role", "name"} for each in lines):
            missing.append(
                f"work {item.label!r:.60} needs a `width` in metres, or is a `pit` if its outline is drawn"
            )
    try:
        frame = units.find_frame(drawing, settings, shapes, drawing.readable(layers["site.boundary"]))
    except InputError as error:
        line = f"drawing: {{file: {settings.file}, units: {units.to_give(shapes)}}}"
        missing.append(f"{error}" + f"\n  as in `{line}`" * isinstance(error, units.UnitsError))
        return None
    source = Layers(drawing, settings, frame, used)
    source.defaults += units.stated(settings, frame, shapes) + defaults
    return source


def _layout(source: Layers, layers: dict[str, list[str]], floors: list[shapely.Geometry]) -> dict[str, Any]:
    site: dict[str, Any] = {}
    areas: dict[str, tuple[str, Role]] = {
        "boundary": ("site.boundary", "boundary"),
        "stockpile": ("spoil.area", "dump_zone"),
        "bay": ("trucks.bay", "dump_zone"),
    }
    for field, (key, role) in areas.items():
        if layers[key]:
            site[field] = union(assembly.areas(source, source.shapes(layers[key], role)))
            if site[field].is_empty:
                raise InputError(f"{key}: no area is drawn on {listed(map(repr, layers[key]))}")
    work = shapely.union_all(floors)
    for field, role in SITE_ROLES.items():
        if role != "boundary":
            site[field] = named(assembly.hazards(source, source.shapes(layers[f"site.{field}"], role), work))
    return site
