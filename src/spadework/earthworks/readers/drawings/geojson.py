"""GeoJSON: RFC 7946, and the older `crs` member that QGIS and GDAL write for projected layers."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.errors import ShapelyError
from shapely.geometry import shape

from spadework.core.errors import InputError
from spadework.core.files import read_json
from spadework.earthworks.grid.source_drawing import MAX_COORDINATE
from spadework.earthworks.readers.drawings.features import MAX_BYTES, Drawing, Feature, parts, printable
from spadework.earthworks.readers.drawings.settings import DrawingSettings, plain

LONGITUDE_LATITUDE = "OGC:CRS84"
_MALFORMED = ShapelyError, ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError
_MEASURES = {"dig": ("width", "depth"), "pile": ("width", "height"), "start": ("heading",), "boundary": ()}


def read_geojson(path: Path, settings: DrawingSettings) -> Drawing:
    members, crs = load(path, settings)
    drawing = Drawing(printable(path.stem), crs=crs)
    for where, properties, member in members:
        layer = printable(properties.get(plain(settings.role_property), ""))
        drawing.layers[layer] += 1
        if not (role := settings.role_of(layer)):
            drawing.ignore("feature", layer, "no role")
            continue
        name = printable(properties.get("name", ""))
        label = str(Feature(role, layer, where, None, name))
        measures: dict[str, Any] = {
            key: _number(properties[key], key, label)
            for key in _MEASURES.get(role, ("width",))
            if key in properties
        }
        pieces = geometries(member, label)
        if not pieces:
            drawing.ignore("feature", layer, "no geometry")
        drawing.features += [Feature(role, layer, where, piece, name, **measures) for piece in pieces]
    return drawing


def load(
    path: Path, settings: DrawingSettings
) -> tuple[Iterator[tuple[str, dict[str, Any], Any]], str | None]:
    """Each feature's place, its properties (plain names, blanks dropped) and geometry; and the `crs`."""
    document = read_json(path, MAX_BYTES)
    kind = document.get("type") if isinstance(document, dict) else None
    if kind not in ("FeatureCollection", "Feature"):
        raise InputError("not a GeoJSON FeatureCollection or Feature")
    features = [document] if kind == "Feature" else document.get("features")
    if not isinstance(features, list):
        raise InputError("the FeatureCollection has no list of features")
    crs = settings.crs or _crs(document.get("crs")) or LONGITUDE_LATITUDE
    plain_units = settings.units and crs.endswith(("CRS84", ":4326")) and not settings.crs
    return (_member(f"feature {i}", each) for i, each in enumerate(features, 1)), None if plain_units else crs


def geometries(member: Any, label: str) -> list[shapely.Geometry]:
    """The flat points, lines and polygons in a GeoJSON geometry."""
    if member is None:
        return []
    try:
        with np.errstate(invalid="ignore"):
            geometry = shapely.force_2d(shape(member))
    except _MALFORMED as error:
        raise InputError(f"{label} is not a GeoJSON geometry: {error!s:.100}") from None
    if not (np.abs(shapely.get_coordinates(geometry)) < MAX_COORDINATE).all():
        raise InputError(f"{label} has a coordinate that is not a finite number")
    return parts(geometry)


def _member(where: str, feature: Any) -> tuple[str, dict[str, Any], Any]:
    if not isinstance(feature, dict) or not isinstance(properties := feature.get("properties") or {}, dict):
        raise InputError(f"{where} is not a GeoJSON feature")
    given = {plain(key): value for key, value in properties.items() if value not in (None, "")}
    return where, given, feature.get("geometry")


def _crs(member: Any) -> str | None:
    match member:
        case None:
            return None
        case str(name) | {"properties": {"name": str(name)}}:
            return name
        case {"properties": {"code": code}}:
            return f"EPSG:{code}"
    raise InputError("the crs member names no coordinate system")


def _number(value: Any, key: str, label: str) -> float:
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    low, high = {"heading": (-360, 360), "depth": (0.01, 30)}.get(key, (0, 100))
    if not low <= number <= high:
        unit = "degrees" if key == "heading" else "metres"
        raise InputError(f"{label}: {key} must be a number from {low} to {high} {unit}, not {value!r:.40}")
    return number
