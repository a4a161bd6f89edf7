"""A plan as map features in the drawing's own coordinates, for the GeoJSON and DXF files."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import shapely

from spadework.earthworks.grid.geometry import compass
from spadework.earthworks.reports import summary
from spadework.earthworks.reports.coordinates import Coordinates
from spadework.earthworks.reports.report import Report
from spadework.earthworks.reports.steps import Step, bearing


class MapFeature(NamedTuple):
    kind: str
    geometry: shapely.Geometry
    properties: dict[str, Any]


def map_features(report: Report, coordinates: Coordinates) -> Iterator[MapFeature]:
    decimals, _ = coordinates.decimals
    for kind, geometry, properties in _in_metres(report):
        if not geometry.is_empty:
            placed = shapely.transform(geometry, lambda xy: coordinates.plan(xy).round(decimals))
            rounded = {key: round(x, 3) if isinstance(x, float) else x for key, x in properties.items()}
            yield MapFeature(kind, shapely.orient_polygons(placed), rounded)


def line_through(points: Any) -> shapely.Geometry:
    """Empty if it goes nowhere."""
    points = np.reshape(points, (-1, 2))
    points = points[np.diff(points, axis=0, prepend=np.nan).any(axis=1)]
    return shapely.LineString(points if len(points) > 1 else [])


def lines_of(geometry: shapely.Geometry) -> list[tuple[np.ndarray, bool]]:
    """([n, 2] points, is it a ring) for every ring, line and point. A ring's holes wind the other way."""
    if hasattr(geometry, "geoms"):
        return [line for part in geometry.geoms for line in lines_of(part)]
    if geometry.is_empty:
        return []
    if geometry.geom_type == "Polygon":
        rings = shapely.get_rings(shapely.orient_polygons(geometry))
        return [(shapely.get_coordinates(ring)[:-1], True) for ring in rings]
    return [(shapely.get_coordinates(geometry), False)]


def first_bearing(report: Report) -> int:
    """Of the tracks, before the first step."""
    if report.grid:
        return compass(report.grid.plan.start[2])
    path = report.steps[0].path if report.steps else np.zeros((1, 2))
    return bearing(path[0], path[:2][-1])


def _in_metres(report: Report) -> Iterator[MapFeature]:
    gate, grid = report.job.site.gate, report.grid
    for machine in range(len(report.job.plant.excavators)):
        route = line_through(
            [point for step in report.steps if step.machine == machine for point in step.path]
        )
        yield MapFeature("route", route, {"length_m": route.length, "machine": machine})
    yield MapFeature("start", shapely.Point(gate), {"tracks_bearing": first_bearing(report)})
    for step in report.setups:
        facts = {"station": step.setup, "step": step.number, "tracks_bearing": step.tracks}
        facts["machine"] = step.machine
        yield MapFeature("station", shapely.Point(step.position), facts)
    for step in report.steps:
        yield from _work(step)
    for heap in report.heaps:
        yield MapFeature("pile", heap.toe, {"volume_m3": heap.bank_m3, "height_m": heap.height_m})
    for kind, leftovers in (("left", report.left), ("hand_dig", report.verdict.hand_dig)):
        for each in leftovers:
            tiles = len(grid.plan.left[each.cause]) if grid and each.cause in grid.plan.left else None
            sizes = {"reason": each.cause, "tiles": tiles, "volume_m3": each.bank_m3, "detail": each.detail}
            yield MapFeature(kind, each.area, sizes)
    notes = summary.notes(report)
    for note in (each for each in notes if each.number):
        severity = "error" if note.kind == "error" else "warning"
        about = {"finding": note.number, "rule": note.rule, "severity": severity, "step": note.step}
        yield MapFeature("finding", shapely.Point(note.place or gate), about | {"message": note.text})
    general = " ".join(str(note) for note in notes if not note.number)
    outcome = {"verdict": report.headline, "ok": report.verdict.ok, "message": general}
    yield MapFeature("verdict", shapely.Point(gate), outcome)


def _work(step: Step) -> Iterator[MapFeature]:
    facts: dict[str, Any] = {"step": step.number, "station": step.setup, "arm_bearing": step.arm}
    sizes: dict[str, dict[str, Any]] = {
        "dump": {"height_m": step.pile},
        "dig": {"depth_m": step.depth, "bench_m": step.bench},
    }
    facts |= {"volume_m3": step.volume, "machine": step.machine, "stage": step.stage or None}
    area = step.area.geoms[0] if len(getattr(step.area, "geoms", ())) == 1 else step.area
    yield MapFeature(step.kind_in_files, area, facts | sizes.get(step.kind, {}) | {"name": step.name})
    if step.truck and (step.unloads or step.kind == "fill"):
        yield MapFeature("truck", line_through(step.truck["path"] + step.truck.get("haul", [])), facts)
