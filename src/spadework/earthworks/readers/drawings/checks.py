"""The ways in which a drawing cannot be planned, each with a message that names the cause and the shape."""

import numpy as np
import shapely

from spadework.core.errors import InputError
from spadework.core.settings import unknown
from spadework.earthworks.grid.site import MAX_SIDE
from spadework.earthworks.grid.source_drawing import Unit
from spadework.earthworks.readers.drawings.features import METRES, Drawing, Feature, having, union
from spadework.earthworks.readers.drawings.georeference import Frame, looks_swapped
from spadework.earthworks.readers.drawings.settings import DrawingSettings, plain

SMALLEST_WORK = 1.0  # metres across
SMALLEST_SITE = 5.0  # metres across a boundary
GRIDS = 1e5, 3e7  # the range of map grids' coordinates, in metres or feet
OVERLAP = 0.05  # metres by which a dig may cross a fence or post that it was meant to meet
SLANT = 0.3  # the same for a building or the boundary, where the square end of a trench pokes in at an angle


def check_layers(drawing: Drawing, settings: DrawingSettings) -> None:
    found = {plain(name) for name in drawing.layers}
    for name in settings.layers:
        if plain(name) not in found:
            raise unknown("layer", name, drawing.layers)
    if not _has_work(drawing.features):
        names = [repr(name[:60]) for name in drawing.layers if name]
        listed = ", ".join(names[:40]) + f" and {len(names) - 40} more" * (len(names) > 40)
        if not names:
            cause = f"no feature has a {settings.role_property!r} property (--set role_property=NAME)"
            raise InputError(f"no dig shape: {cause if drawing.layers else 'it is empty'}")
        raise InputError(
            f"no dig shape; the layers or roles are {listed}; name one with --set layers.NAME=dig"
        )


def check_axis_order(features: list[Feature], centre: np.ndarray) -> None:
    polygons = [each.geometry for each in features if each.geometry.geom_type == "Polygon"]
    if looks_swapped([shapely.get_coordinates(each.exterior) for each in polygons], centre):
        raise InputError(
            "longitude and latitude look swapped: the corners are square only when read the other way round; "
            "write longitude first, or add --set crs=EPSG:4326 if the file is right"
        )


def check_units(features: list[Feature], frame: Frame, settings: DrawingSettings) -> None:
    """Refuse a plot too small or too large to be one, before any tolerance in metres is applied to it."""
    boundary = having(features, "boundary")
    shapes = boundary or having(features, "dig", "pile", "dump_zone")
    size = np.ptp(shapely.total_bounds([each.geometry for each in shapes]).reshape(2, 2), axis=0)
    if not boundary:
        size += max(each.width or 0 for each in shapes)
    if settings.margin is None or not boundary:
        check_size(size[0], size[1], features, frame, settings)
    if settings.units or frame.crs:
        return
    # GDAL, and AutoCAD's own template, say inches whatever was drawn.
    on_a_grid = frame.units == "in" and GRIDS[0] < np.abs(frame.centre).max() < GRIDS[1]
    smallest = (
        MAX_SIDE * settings.tile_size / 12 if on_a_grid else SMALLEST_SITE if boundary else SMALLEST_WORK
    )
    if size.max() < smallest:
        raise InputError(
            f"implausible units: the file says {frame.units!r}, which makes {shapes[0]} and its like only "
            f"{size.max():.3g} m across" + _other_units(size.max(), frame)
        )


def check_size(
    width: float, height: float, features: list[Feature], frame: Frame, settings: DrawingSettings
) -> None:
    limit = MAX_SIDE * settings.tile_size
    if max(width, height) <= limit:
        return
    boundary = having(features, "boundary")
    shapes = boundary or having(features, "dig", "pile", "dump_zone", "start")
    farthest = max(shapes, key=lambda each: np.abs(each.geometry.bounds).max())
    raise InputError(
        f"the site is {width:,.0f} x {height:,.0f} m, out to {farthest}; the limit is {limit:g} m "
        f"({MAX_SIDE} tiles) a side"
        + "; --set margin=METRES keeps only the ground near the work" * bool(boundary)
        + _other_units(max(width, height), frame)
    )


def check_shapes(features: list[Feature], frame: Frame, settings: DrawingSettings) -> None:
    if not _has_work(features):
        raise InputError("no dig shape has any area")
    boundary = union(features, "boundary").buffer(SLANT)
    obstacles = having(features, "obstacle")
    tree = shapely.STRtree([each.geometry for each in obstacles])
    for dig in having(features, "dig"):
        if not boundary.is_empty and not boundary.covers(dig.geometry):
            outside = dig.geometry.difference(union(features, "boundary"))
            raise InputError(f"{dig} lies outside the boundary{_place(outside, frame)}")
        core = dig.geometry.buffer(-min(OVERLAP, dig.geometry.area / dig.geometry.length / 2))
        for index in sorted(tree.query(core, "intersects")):
            solid = obstacles[index].geometry.buffer(-SLANT, join_style="mitre")
            rim = solid.buffer(SLANT + OVERLAP, join_style="mitre")
            under = dig.geometry.intersection(obstacles[index].geometry)
            if core.intersects(solid) or not rim.covers(under):
                raise InputError(f"{dig} lies under {obstacles[index]}{_place(under, frame)}")


def _has_work(features: list[Feature]) -> bool:
    roles = {each.role for each in features}
    return "dig" in roles or {"pile", "dump_zone"} <= roles


def _place(shape: shapely.Geometry, frame: Frame) -> str:
    x, y = frame.centre + shapely.get_coordinates(shape.point_on_surface())[0] @ np.linalg.inv(frame.matrix)
    digits = 6 if frame.units == "degrees" else 1
    return f": {shape.area:.1f} m²" * (shape.area >= 0.05) + f" at ({x:.{digits}f}, {y:.{digits}f})"


def _other_units(size: float, frame: Frame) -> str:
    """Advice on the common units that would make a plot of this size plausible."""
    if frame.units == "degrees":
        return "; if the coordinates are metres and not degrees, add --set units=m" * bool(size > 50_000)
    drawn = size / METRES[frame.units]
    if drawn < 0.02:
        return "; if the coordinates are longitude and latitude, add --set crs=EPSG:4326"
    common: tuple[Unit, ...] = ("m", "mm", "ft", "cm", "in")
    fitting = [unit for unit in common if 3 <= drawn * METRES[unit] <= 700]
    advice = " or ".join(f"--set units={unit} ({drawn * METRES[unit]:.0f} m)" for unit in fitting[:2])
    return f"; if the units are not {frame.units!r}, add {advice or '--set units=UNIT'}"
