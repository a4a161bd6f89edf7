"""A starter job file for a drawing: what the drawing says is filled in, and the rest is left to the user."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spadework.earthworks.model.frame import Frame
from spadework.earthworks.readers import ground
from spadework.earthworks.readers.drawings import assembly, units
from spadework.earthworks.readers.drawings.features import Drawn
from spadework.earthworks.readers.drawings.layers import Layers
from spadework.earthworks.readers.drawings.names import Role, bare, listed, printable
from spadework.earthworks.readers.drawings.reading import open_drawing
from spadework.earthworks.readers.drawings.roles import likely_drainage, likely_work, start_point
from spadework.earthworks.readers.drawings.settings import Reading
from spadework.earthworks.readers.job.file import SITE_ROLES
from spadework.utils.errors import InputError
from spadework.utils.files import PathLike, check_file, naming

_SURVEY_HINTS = {
    ".xml": "surface: NAME          # if the file holds several",
    ".dxf": "layer: CONTOURS        # if not every layer with heights is ground",
    ".csv": "columns: PENZD         # or PNEZD: point, easting, northing, height, description",
}
_METHODS = """\
soil:
  # type: clay             # earth, sand, gravel, clay or rock
  # topsoil: 0.15
plant:
  # excavators: [8t]       # 3t, 8t, 14t, 21t, 36t, or a machine file
  # output: 25             # measured bank m³ an hour, in place of the handbook's
# trucks: {count: auto, payload: 20, body: 15, round_trip_minutes: 60}
# rates: {currency: GBP, excavator_day: 420, load: 280, delivery: 300}
# strata: [{name: Rock, depth: 2.5, output: 10, price: 40}]    # or `level`, or `top: rock.csv`
# as_dug: {file: week-2.csv}    # a later survey, to measure progress and plan the rest"""


class LayerSummary(NamedTuple):
    name: str
    role: Role | None
    kinds: dict[str, int]
    """The number of entities of each kind."""
    shapes: list[Drawn]
    """In the drawing's own coordinates."""
    sizes: dict[str, str]
    """Its width and height under each plausible unit."""

    def size_lines(self) -> list[str]:
        return [f"units={unit}: " * (len(self.sizes) > 1) + size for unit, size in self.sizes.items()]


class Starter(NamedTuple):
    name: str
    text: str
    layers: list[LayerSummary]
    to_do: list[str]
    """What the user must still give."""


def starter(path: PathLike, surveys: Sequence[PathLike], folder: PathLike, settings: Reading) -> Starter:
    """The job file's text, with paths relative to `folder`."""
    for survey in map(check_file, surveys):
        if survey.suffix.lower() not in ground.SUFFIXES:
            raise InputError(f"{survey} is not a survey; those end in {', '.join(ground.SUFFIXES)}")
    with naming(Path(path)):
        drawing = open_drawing(Path(path), settings)
        shapes = {name: drawing.readable([name]) for name in list(drawing.layers)}
        if not (everything := [each for layer in shapes.values() for each in layer]):
            raise InputError("it has no shape that can be read")
    roles = {name: settings.role_of(name) for name in shapes}

    def having(role: Role) -> list[str]:
        return [name for name in shapes if roles[name] == role and shapes[name]]

    digs = having("dig") or likely_work(drawing)
    work = [each for name in digs for each in shapes[name]] or everything
    if not having("dig"):  # after `work`, since a drain may run far off the site and says little of the units
        digs += [name for name in likely_drainage(drawing) if not roles[name] and name not in digs]
    doubt, choices = "", units.plausible(work)
    try:
        frame = units.find_frame(drawing, settings, work, drawing.readable(having("boundary")))
    except InputError as error:
        doubt, frame = str(error), Frame.scaled((choices or ["m"])[0])
    frames: dict[str, Frame] = {} if doubt else {frame.units: frame}
    if doubt or not (settings.units or frame.crs):
        frames |= {unit: Frame.scaled(unit) for unit in choices}
    layers = [
        LayerSummary(
            name,
            roles[name],
            dict(Counter(each.kind for each in drawing.layers[name])),
            found,
            _sizes(found, frames),
        )
        for name, found in shapes.items()
        if drawing.layers[name]
    ]
    source = Layers(drawing, settings, frame, shapes)
    kinds = {name: _kind(source, name) for name in digs}
    no_width = [name for name in digs if kinds[name] == "trench" and not all(map(_has_width, shapes[name]))]
    to_do = (
        ["the drawing's units"] * bool(doubt)
        + ["the layers of the work"] * (not digs)
        + ["each depth or level"]
        + ["each trench's width"] * bool(no_width)
    )
    lines = [
        "# A job for `spadework quantities` and `spadework plan`. Lengths are metres, coordinates are the",
        f"# drawing's, and paths start from this file. Still to give: {', '.join(to_do)}.",
        f"title: {{name: {_text(drawing.name)}}}",
        *_drawing(_relative(path, folder), settings, doubt),
        *_ground([_relative(each, folder) for each in surveys]),
        "site:",
        *(
            f"  {key}: {_names(found)}" if (found := having(role)) else f"  # {key}: LAYER"
            for key, role in SITE_ROLES.items()
        ),
        _gate(drawing.readable(having("start")), frame),
        "work:",
        *_work(shapes, kinds, no_width, bool(having("dig"))),
        *(f"  # - {{name: Design, surface: {{file: {_relative(each, folder)}}}}}" for each in surveys[1:]),
        "spoil:",
        *(
            ["  to: stockpile", f"  area: {_names(zones)}"]
            if (zones := having("dump_zone"))
            else ["  # to: truck              # or beside, or stockpile with `area: LAYER`"]
        ),
        _METHODS,
        "",
        "# The drawing's layers:",
        *(line for layer in layers for line in _listing(layer)),
    ]
    return Starter(drawing.name, "\n".join(lines) + "\n", layers, to_do)


def _sizes(shapes: list[Drawn], frames: dict[str, Frame]) -> dict[str, str]:
    if not shapes:
        return {}
    size = units.extent(shapes)
    return {unit: units.size_in("m", np.abs(size @ frame.matrix)) for unit, frame in frames.items()}


def _drawing(file: str, settings: Reading, doubt: str) -> Iterator[str]:
    yield from ("drawing:", f"  file: {file}")
    for key, value in settings.model_dump(exclude_unset=True).items():
        yield f"  {key}: {json.dumps(value, ensure_ascii=False)}"
    if doubt:
        yield from ["  units:"] * (not settings.units)
        yield from (f"    # {printable(line)}" for line in doubt.replace(". Give", ".\nGive").splitlines())


def _ground(surveys: list[str]) -> Iterator[str]:
    yield "ground:"
    if not surveys:
        yield "  level: 0                 # or `file: survey.csv`, or `layer: CONTOURS`"
        return
    yield f"  file: {surveys[0]}"
    suffix = Path(surveys[0].strip('"')).suffix.lower()
    if hint := _SURVEY_HINTS.get({".txt": ".csv", ".landxml": ".xml"}.get(suffix, suffix)):
        yield f"  # {hint}"


def _gate(starts: list[Drawn], frame: Frame) -> str:
    if not starts:
        return "  # gate: [X, Y]"
    return f"  gate: {np.round(start_point(starts[0]).coords[0], frame.decimals).tolist()}"


def _has_width(shape: Drawn) -> bool:
    return bool(shape.pen) or "width" in shape.properties


def _work(
    layers: dict[str, list[Drawn]], digs: dict[str, str], no_width: list[str], by_role: bool
) -> Iterator[str]:
    """`digs` has the kind of each layer's work."""
    for layer, kind in (digs or {"LAYER": "pit"}).items():
        other = "`trench` if these are centre lines" if kind == "pit" else "`pit` if these are outlines"
        shapes = layers[layer] if digs else []
        yield (
            f"  - name: {_text(bare(layer) if digs else 'Pit')}"
            + "    # chosen by the layer's name" * bool(digs and not by_role)
        )
        yield f"    {kind}: {_names([layer])}    # or {other}"
        if layer in no_width:
            yield "    width:"
        drawn = sorted({printable(each.properties["depth"]) for each in shapes if "depth" in each.properties})
        yield (
            "    depth:                 # below the ground, or give a `level`"
            + f"; the drawing says {listed(drawn)}" * bool(drawn)
        )
        yield "    sides: vertical        # or shored, or metres across for each metre up"


def _kind(source: Layers, layer: str) -> str:
    """`pit` if the layer's lines close outlines that could be floors."""
    try:
        shapes = source.shapes([layer], "dig")
        if all(map(source.width, shapes)):
            return "trench"
        floors = [each.geometry for each in assembly.areas(source, shapes)]
    except InputError:
        return "trench"
    wide = any(2 * floor.area / floor.length > assembly.WIDE_RING for floor in floors)
    return "trench" if wide and re.search("foot|trench", layer, re.IGNORECASE) else "pit"


def _listing(layer: LayerSummary) -> Iterator[str]:
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in layer.kinds.items())
    yield f"#   {_text(layer.name)}: {printable(kinds)}" + f" (role {layer.role})" * bool(layer.role)
    if layer.sizes:
        yield "#       " + "; ".join(layer.size_lines())


def _text(name: str) -> str:
    """Quoted, so that YAML takes a name such as `0`, `NO` or `*A` as text."""
    return json.dumps(name, ensure_ascii=not name.isprintable())


def _names(layers: list[str]) -> str:
    return _text(layers[0]) if len(layers) == 1 else f"[{', '.join(map(_text, layers))}]"


def _relative(path: PathLike, folder: PathLike) -> str:
    return _text(Path(os.path.relpath(Path(path).resolve(), Path(folder).resolve())).as_posix())
