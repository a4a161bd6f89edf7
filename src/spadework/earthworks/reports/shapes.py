"""Tiles as geometries in the site frame, and geometries as lines."""

import numpy as np
import shapely


def outline_of(tiles: np.ndarray, size: float) -> shapely.Geometry:
    """The area of [n, 2] (row, col) tiles, each `size` across."""
    if not len(tiles):
        return shapely.Polygon()
    rows, cols = np.unique(tiles, axis=0).T
    starts = np.flatnonzero(np.r_[True, (np.diff(rows) != 0) | (np.diff(cols) != 1)])
    ends = np.r_[starts[1:], len(rows)] - 1
    runs = shapely.box(cols[starts], rows[starts], cols[ends] + 1, rows[starts] + 1)
    return shapely.transform(shapely.union_all(runs).simplify(0), lambda points: points * size)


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
