"""A plan as map features in the drawing's own coordinates, for the GeoJSON and DXF files."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import shapely

from spadework.earthworks.grid.plans.plan import Plan
from spadework.earthworks.reports.shapes import outline_of
from spadework.earthworks.reports.steps import (
    bearing,
    centres,
    list_steps,
    stations_of,
    survey_of,
    unit_height,
    unit_volume,
)


class MapFeature(NamedTuple):
    kind: str
    """route, start, station, dig, lift, dump, pile (as it stands at the end) or left."""
    geometry: shapely.Geometry
    properties: dict[str, Any]


def map_features(plan: Plan) -> Iterator[MapFeature]:
    survey = survey_of(plan)
    for kind, geometry, properties in _in_site_frame(plan):
        placed = shapely.transform(geometry, lambda xy: survey.to_drawing(xy).round(survey.decimals))
        rounded = {key: round(x, 3) if isinstance(x, float) else x for key, x in properties.items()}
        yield MapFeature(kind, shapely.orient_polygons(placed), rounded)


def route_points(plan: Plan) -> np.ndarray:
    """[n, 2] places that the machine's centre passes through, in the site frame."""
    points = centres(plan, plan.route)
    return points[np.r_[True, np.diff(points, axis=0).any(axis=1)]]


def _in_site_frame(plan: Plan) -> Iterator[MapFeature]:
    size, steps, route = plan.site.tile_size, list_steps(plan), route_points(plan)
    if len(route) > 1:
        yield MapFeature("route", shapely.LineString(route), {"length_m": plan.metrics["travel_m"]})
    yield MapFeature("start", shapely.Point(route[0]), {"tracks_bearing": bearing(plan.start[2])})
    for step in stations_of(steps):
        point = shapely.Point(centres(plan, np.array([step.tile]))[0])
        yield MapFeature(
            "station", point, {"station": step.station, "step": step.number, "tracks_bearing": step.tracks}
        )
    for step in steps:
        if step.work:
            facts = {
                "step": step.number,
                "station": step.station,
                "arm_bearing": step.arm,
                "volume_m3": step.volume,
            }
            facts |= {"height_m": step.pile} if step.kind == "dump" else {}
            facts |= {"depth_m": survey_of(plan).depth} if step.kind == "dig" else {}
            yield MapFeature(step.kind, outline_of(step.work.tiles, size), facts | {"name": step.name})
    heights = plan.replay.heights
    tiles = np.argwhere(heights > 0)
    piles = shapely.get_parts(outline_of(tiles, size)) if len(tiles) else []
    inside, owners = shapely.STRtree(piles).query(shapely.points(centres(plan, tiles)), "intersects")
    for index, pile in enumerate(piles):
        units = heights[tuple(tiles[inside[owners == index]].T)]
        sizes = {
            "volume_m3": int(units.sum()) * unit_volume(plan),
            "height_m": int(units.max()) * unit_height(plan),
        }
        yield MapFeature("pile", pile, sizes)
    for reason, tiles in plan.left.items():
        yield MapFeature("left", outline_of(tiles, size), {"reason": reason, "tiles": len(tiles)})
