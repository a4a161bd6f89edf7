"""From a drawing's shapes to a site: measured, checked, and cut into tiles."""

import math
from dataclasses import replace

import numpy as np
import shapely

from spadework.core.errors import InputError
from spadework.earthworks.grid.geometry import geometry
from spadework.earthworks.grid.machine import Machine
from spadework.earthworks.grid.plans.roads import Roads
from spadework.earthworks.grid.site import Site
from spadework.earthworks.grid.source_drawing import Shape, SourceDrawing
from spadework.earthworks.grid.tiling.entrance import choose_start
from spadework.earthworks.grid.tiling.imported import Imported
from spadework.earthworks.grid.tiling.tiles import Grid
from spadework.earthworks.readers.drawings import checks
from spadework.earthworks.readers.drawings.features import Drawing, Feature, having, union
from spadework.earthworks.readers.drawings.georeference import Frame, frame_at
from spadework.earthworks.readers.drawings.outlines import assemble
from spadework.earthworks.readers.drawings.settings import ROLES, DrawingSettings, plain

DEPTH = 1.0  # metres
SURROUNDINGS = 20.0  # metres past the site's edge within which shapes still bear on clearances
MAX_NOTES = 30


def build_site(drawing: Drawing, settings: DrawingSettings, machine: Machine) -> Imported:
    notes, tile = drawing.notes, settings.tile_size
    checks.check_layers(drawing, settings)
    known = {plain(name) for name in settings.layers}
    unread = [
        repr(name[:40]) for name in drawing.layers if not settings.role_of(name) and plain(name) not in known
    ]
    if unread:
        listed = ", ".join(unread[:8]).replace("''", "(none)") + ", ..." * (len(unread) > 8)
        notes.append(f"layers with no role were ignored: {listed} (--set layers.NAME=ROLE)")
    frame = _frame(drawing, settings)
    features = [replace(each, geometry=frame.to_metres(each.geometry)) for each in drawing.features]
    checks.check_units(features, frame, settings)
    if frame.units == "in" and not settings.units:
        notes.append("the file says inches, as many do by default; check the sizes (--set units=UNIT)")
    features = assemble(features, settings, notes)
    checks.check_shapes(features, frame, settings)
    depth = _depth(having(features, "dig"), settings, notes)
    if not settings.clearances.pile_units(depth):
        notes.append(
            f"dug {depth:g} m deep, soil is {depth * settings.clearances.bulking:.2f} m high on one tile, "
            "which is over the pile limit, so none can be dumped (--set clearances.pile_height=METRES)"
        )

    west, south, east, north = _extent(features, settings, machine, notes)
    checks.check_size(east - west, north - south, features, frame, settings)
    grid = Grid((math.ceil((north - south) / tile - 1e-6), math.ceil((east - west) / tile - 1e-6)), tile)
    features = _on_site(features, (west, north), grid, drawing)
    layers = _layers(features, grid, depth, settings, notes)

    axes = np.linalg.inv(frame.matrix)
    survey = SourceDrawing(
        name=drawing.name,
        depth=depth,
        shapes=tuple(
            Shape(role=each.role, name=each.name, wkt=shapely.to_wkt(each.geometry, 4)) for each in features
        ),
        clearances=settings.clearances,
        origin=tuple(frame.centre + (west, north) @ axes),
        east=tuple(axes[0]),
        north=tuple(axes[1]),
        units=frame.units,
        crs=frame.crs,
    )
    site = Site(*layers, tile_size=tile, survey=survey)
    site.check_work()
    start = choose_start(site, features, machine, notes)
    # Soil spreads over all of a sector's dumpable tiles, so one inside a setback would bar the whole sector.
    roads = Roads(site, machine, start)
    layers = (*layers[:2], site.dumpable & ~roads.mask(roads.no_spoil), layers[3])
    survey = survey.model_copy(update={"notes": _shortened(notes)})
    limit = max(site.time_limit, 2 * int((site.to_dig | site.to_move).sum()))
    return Imported(
        Site(*layers, start=start, tile_size=tile, time_limit=limit, family=drawing.name, survey=survey),
        {name: (settings.role_of(name), count) for name, count in drawing.layers.items()},
        {role: area for role in ROLES if (area := union(features, role).intersection(grid.box).area)},
        dict(drawing.ignored),
    )


def _frame(drawing: Drawing, settings: DrawingSettings) -> Frame:
    work = [each.geometry for each in having(drawing.features, "dig", "pile")]
    centre = shapely.total_bounds(work).reshape(2, 2).mean(axis=0)
    frame = frame_at(centre, settings.units or drawing.units, settings.crs or drawing.crs)
    if frame.units == "degrees" and not settings.crs:
        checks.check_axis_order(drawing.features, centre)
    return frame


def _depth(digs: list[Feature], settings: DrawingSettings, notes: list[str]) -> float:
    drawn = {round(each.depth, 3): each for each in reversed(digs) if each.depth}
    if settings.depth:
        if set(drawn) - {settings.depth}:
            notes.append(f"the depth is set to {settings.depth:g} m, in place of the drawing's")
        return settings.depth
    if len(drawn) > 1:
        mixed = " and ".join(f"{each} is {depth:g} m deep" for depth, each in sorted(drawn.items())[:3])
        raise InputError(
            f"mixed depths: {mixed}; plan each depth apart, or dig all to one with --set depth=METRES"
        )
    if not drawn:
        notes.append(f"no depth is given, so {DEPTH:g} m is assumed (--set depth=METRES)")
        return DEPTH
    (depth,) = drawn
    notes += [
        f"{each} has no depth, and is dug to {depth:g} m like the rest" for each in digs if not each.depth
    ]
    return depth


def _extent(
    features: list[Feature], settings: DrawingSettings, machine: Machine, notes: list[str]
) -> np.ndarray:
    boundary, margin = union(features, "boundary"), settings.margin
    if margin is None and not boundary.is_empty:
        return np.array(boundary.bounds)
    if margin is None:  # room to stand at full reach from the work, and to pass behind the spoil
        margin = math.ceil(
            geometry(machine, settings.tile_size).max_reach * settings.tile_size + 2 * machine.length
        )
    if boundary.is_empty:
        notes.append(
            f"no boundary is drawn, so the site runs {margin:g} m past the work (--set margin=METRES)"
        )
    work = [each.geometry for each in having(features, "dig", "pile", "dump_zone", "start")]
    box = shapely.box(*(shapely.total_bounds(work) + margin * np.array([-1, -1, 1, 1])))
    return np.array((box if boundary.is_empty else box.intersection(boundary)).bounds)


def _on_site(
    features: list[Feature], corner: tuple[float, float], grid: Grid, drawing: Drawing
) -> list[Feature]:
    """The shapes in the site frame, less what is far from the site."""
    near, kept = grid.box.buffer(SURROUNDINGS, join_style="mitre"), []
    for feature in features:
        shape = shapely.transform(feature.geometry, lambda points: (points - corner) * (1, -1))
        if feature.role != "start":
            shape = shapely.make_valid(shape, method="structure").intersection(near)
            rounded = shapely.set_precision(shape, 1e-4)
            shape = shape.centroid if rounded.is_empty else rounded
        if shape.is_empty:
            drawing.ignore("shape", feature.layer, "far outside the site")
        else:
            kept.append(replace(feature, geometry=shape))
    return kept


def _layers(
    features: list[Feature], grid: Grid, depth: float, settings: DrawingSettings, notes: list[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Target, obstacles, dumpable and heights."""
    obstacles = grid.touched(
        shapely.GeometryCollection([each.geometry for each in having(features, "obstacle")])
    )
    if having(features, "boundary"):
        obstacles |= grid.touched(grid.box.difference(union(features, "boundary")))
    dig = grid.covering(union(features, "dig"))
    if lost := (dig & obstacles).sum():
        area = lost * grid.tile**2
        notes.append(
            f"{area:.1f} m² of the dig shares tiles with an obstacle or the boundary, and is not planned"
        )
    dig &= ~obstacles
    dumpable = ~obstacles & ~grid.touched(union(features, "no_dump", "utility"))
    zone = grid.centres(union(features, "dump_zone")) & dumpable & ~dig
    if (zones := having(features, "dump_zone")) and not zone.any():
        raise InputError(f"{zones[0]} has no whole tile of ground on the site where soil may be dumped")
    heights = np.zeros(grid.shape, int)
    for pile in having(features, "pile"):
        units = max(1, round((pile.height or settings.pile_height) / (depth * settings.clearances.bulking)))
        heights = np.maximum(heights, units * (grid.covering(pile.geometry) & ~obstacles))
    return zone.astype(int) - dig, obstacles, dumpable, heights


def _shortened(notes: list[str]) -> tuple[str, ...]:
    distinct = list(dict.fromkeys(notes))
    if len(distinct) <= MAX_NOTES:
        return tuple(distinct)
    half = MAX_NOTES // 2
    return (*distinct[:half], f"... and {len(distinct) - 2 * half} more ...", *distinct[-half:])
