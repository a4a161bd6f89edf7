"""A drawing whose roles say what each shape is."""

import re
import shlex
from pathlib import Path

import shapely

from spadework.earthworks.readers.drawings import assembly, units
from spadework.earthworks.readers.drawings.features import Drawing, Drawn, having, union
from spadework.earthworks.readers.drawings.layers import Layers
from spadework.earthworks.readers.drawings.names import (
    HAZARDS,
    ROLE_NAMES,
    ROLES,
    Role,
    all_missing,
    bare,
    listed,
    near_miss,
)
from spadework.earthworks.readers.drawings.reading import open_drawing
from spadework.earthworks.readers.drawings.settings import RoleSettings
from spadework.utils.errors import InputError

_LIKE_WORK = re.compile(
    r"foot(?!pr|pa|w)|f(ou)?nd(atio)?n|trench|excav|basement|(?<![a-z])pit", re.IGNORECASE
)
_DRAINAGE = re.compile(r"drain|soak.?away", re.IGNORECASE)
_ALREADY_THERE = re.compile(r"exist|(?<![a-z])(ex|extg|exg|exst)(?![a-z])", re.IGNORECASE)


def read_roles(path: Path, settings: RoleSettings, need_depth: bool) -> tuple[Layers, list[Drawn]]:
    """Every shape with a role, in metres. Boundaries, digs, dump zones and piles are all areas."""
    drawing = open_drawing(path, settings)
    drawing.matching(key for key, role in settings.layers.items() if role != "ignore")
    layers = {role: [name for name in drawing.layers if settings.role_of(name) == role] for role in ROLES}
    source = _ask_what_is_missing(drawing, settings, layers, need_depth)
    shapes = _digs(source, source.shapes(layers["dig"], "dig"), settings.trench_width)
    role: Role
    for role in "boundary", "dump_zone", "pile":
        shapes += assembly.areas(source, source.shapes(layers[role], role))
    if not (having(shapes, "dig") or (having(shapes, "pile") and having(shapes, "dump_zone"))):
        raise InputError("no dig shape has any area")
    work = union(having(shapes, "dig", "pile", "dump_zone"))
    for role in HAZARDS:
        shapes += assembly.hazards(source, source.shapes(layers[role], role), work)
    starts = source.shapes(layers["start"], "start")
    if any(not starts[0].geometry.dwithin(each.geometry, 1.0) for each in starts):
        raise InputError(f"more than one start: {starts[0]} and {starts[-1]}; keep one")
    if unused := source.unused():
        source.report(f"layers with no role were left out: {unused} (--set layers.NAME=ROLE)")
    return source, shapes + starts[:1]


def likely_work(drawing: Drawing) -> list[str]:
    """Layers that are named as excavations are. They are only ever suggested."""
    return [name for name in drawing.layers if _LIKE_WORK.search(bare(name)) and drawing.readable([name])]


def likely_drainage(drawing: Drawing) -> list[str]:
    """Layers that are named as drains are, and not as existing ones."""
    names = (name for name in drawing.layers if not _ALREADY_THERE.search(bare(name)))
    return [name for name in names if _DRAINAGE.search(bare(name)) and drawing.readable([name])]


def start_point(start: Drawn) -> shapely.Point:
    """A line starts at its first point, and heads for its second."""
    geometry = start.geometry
    return shapely.get_point(geometry, 0) if geometry.geom_type == "LineString" else geometry.centroid


def _ask_what_is_missing(
    drawing: Drawing, settings: RoleSettings, layers: dict[Role, list[str]], need_depth: bool
) -> Layers:
    """One message asks for all that is missing, so that the second attempt can be right."""
    missing, remedy = list[str](), list[str]()
    for name in drawing.layers:
        if not (settings.role_of(name) or settings.ignores(name)) and (meant := near_miss(name, ROLE_NAMES)):
            missing.append(
                f"{bare(name)!r} is nearly the role {ROLE_NAMES[meant]!r}; give it that role, or `ignore`"
            )
            remedy.append(f"layers.{bare(name)}={ROLE_NAMES[meant]}")
            layers = layers | {ROLE_NAMES[meant]: [*layers[ROLE_NAMES[meant]], name]}
    digs, named = layers["dig"], bool(layers["dig"] or (layers["pile"] and layers["dump_zone"]))
    if not named:
        digs = likely_work(drawing)
        missing.append(_no_dig(drawing, settings))
        remedy += [f"layers.{bare(name)}=dig" for name in digs[:4] or ["NAME"]]
    work = drawing.readable(digs + layers["pile"]) or drawing.readable(list(drawing.layers))
    if not work:
        raise InputError(missing[0] if missing else "no dig shape has any area")
    try:
        frame = units.find_frame(drawing, settings, work, drawing.readable(layers["boundary"]))
        if not named and not (settings.units or frame.crs):
            missing.append(f"check the units too, which the file gives as {frame.units}:{units.sizes(work)}")
    except units.UnitsError as error:
        missing.append(str(error))
        remedy.append(f"units={units.to_give(work)}")
    bare_digs = [each for each in work if each.entry.layer in digs and "depth" not in each.properties]
    if need_depth and not settings.depth and (bare_digs or not named):
        what = str(bare_digs[0]) if bare_digs and named else "the work"
        close = [key for each in bare_digs[:1] for key in each.properties if near_miss(key, ["depth"])]
        missing.append(
            f"{what} has no depth, and none is assumed"
            + "".join(f"; rename its {key!r:.40}" for key in close)
        )
        remedy.append("depth=METRES")
    if missing:
        raise InputError(
            f"{all_missing(missing)}\nAdd: --set {' '.join(map(shlex.quote, remedy))}"
            + "\nOr start a job file, with a picture of each layer: spadework job DRAWING -o job.yaml"
            * (not named)
        )
    source = Layers(drawing, settings, frame, [name for names in layers.values() for name in names])
    source.defaults += units.stated(settings, frame, work)
    return source


def _no_dig(drawing: Drawing, settings: RoleSettings) -> str:
    if names := [repr(bare(name)[:60]) for name in drawing.layers if name]:
        return f"no dig shape; the layers or roles are {listed(names, 40)}"
    cause = f"no feature has a {settings.role_property!r} property (--set role_property=NAME)"
    return f"no dig shape: {cause if drawing.layers else 'it is empty'}"


def _digs(source: Layers, shapes: list[Drawn], trench_width: float | None) -> list[Drawn]:
    """Lines with a width are trenches, and so are open ones if there is a `trench_width`."""
    wide, rest = list[Drawn](), list[Drawn]()
    for shape in shapes:
        if ring := assembly.is_ring_trench(source, shape):
            source.defaults.append(
                f"{shape} is closed and {shape.pen:.2f} m wide, so it is a ring trench (pen_width)"
            )
        (wide if ring or assembly.is_wide_line(source, shape) else rest).append(shape)
    found, spare = assembly.closed_areas(source, rest)
    found += [assembly.trench_floor(source, line) for line in assembly.trenches(source, wide)]
    if trench_width:
        lines = assembly.trenches(source, [each for each in spare if each.geometry.length])
        found += [assembly.trench_floor(source, line, trench_width) for line in lines]
        spare = [each for each in spare if not each.geometry.length]
    assembly.refuse_spare(source, spare, found, ", or give a trench its width (--set trench_width=METRES)")
    return found
