"""Triangulating a surface that is known at any point, along its breaklines and to a tolerance."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import shapely

from spadework.earthworks.model.triangles import delaunay, doubled_areas

HALF_FACE = 0.001
"""Metres. A TIN cannot be vertical, so a vertical face lies between two lines, this far to each side."""
TOLERANCE = 0.005  # metres between a triangle and the surface, at its middle and the middles of its sides
MAX_POINTS = 500_000  # past which no more are added
_GRID = 1e-4  # metres to which points are rounded
_LONGEST, _SHORTEST = 10.0, 0.05  # metres: of a breakline's segment, and of a side that is still halved
_ROUNDS = 12


class Mesh(NamedTuple):
    points: np.ndarray
    """[point, xyz]"""
    faces: np.ndarray
    """[face, 3] indices of points, anticlockwise."""
    breaklines: list[np.ndarray]
    """[n, xyz] each."""


def triangulate(
    levels: Callable[[np.ndarray], np.ndarray],
    area: shapely.Geometry,
    breaklines: Sequence[shapely.Geometry],
    creases: Sequence[shapely.Geometry] = (),
) -> Mesh:
    """Triangles over `area` that cross no line. `creases` are followed too, but not listed as breaklines.

    Where a triangle strays from `levels`, a point is added and all are triangulated again.
    """
    if area.is_empty:
        return Mesh(np.zeros((0, 3)), np.zeros((0, 3), int), [])
    shapely.prepare(area)
    origin = shapely.get_coordinates(area)[0].round()
    breaks = shapely.segmentize([area.boundary, *breaklines], _LONGEST)
    lines = np.array([*breaks, *creases], object)
    plan, fixed = _noded(shapely.transform(lines[shapely.intersects(area, lines)], lambda xy: xy - origin))
    heights = np.zeros(0)
    for rounds_left in reversed(range(_ROUNDS)):
        plan, faces = delaunay(plan, fixed)
        heights = np.r_[heights, levels(plan[len(heights) :] + origin)]
        inside = shapely.intersects_xy(area, *(plan[faces].mean(1) + origin).T)
        faces = faces[inside & np.isfinite(heights[faces]).all(1)]
        if not rounds_left or len(plan) > MAX_POINTS:
            break
        finer, fixed = _refined(np.c_[plan, heights], faces, fixed, lambda xy: levels(xy + origin))
        if len(finer) == len(plan):
            break
        plan = finer

    points, used = np.c_[plan + origin, heights], np.unique(faces)
    segments = points[fixed[np.isin(fixed, used).all(1)]]
    near = shapely.STRtree(shapely.points(segments[..., :2].mean(1))).query(breaks, "dwithin", 3 * _GRID)[1]
    joined = shapely.line_merge(shapely.multilinestrings(shapely.linestrings(segments[np.unique(near)])))
    listed = [shapely.get_coordinates(line, include_z=True) for line in shapely.get_parts(joined)]
    return Mesh(points[used], used.searchsorted(faces), listed)


def _noded(lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points of lines that are cut where they cross, and their segments as pairs of indices."""
    parts = shapely.get_parts(shapely.union_all(shapely.GeometryCollection(list(lines)), grid_size=_GRID))
    points, line = shapely.get_coordinates(parts, return_index=True)
    _, first, index = np.unique(_keys(points), return_index=True, return_inverse=True)
    return points[first], np.c_[index[:-1], index[1:]][line[:-1] == line[1:]]


def _refined(
    points: np.ndarray, faces: np.ndarray, fixed: np.ndarray, levels: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The plan of `points` with more where faces stray, and the fixed edges, halved at those."""
    plan, count = points[:, :2], len(points)
    lengths = np.linalg.norm(plan[faces] - plan[np.roll(faces, 1, 1)], axis=-1)
    wide = doubled_areas(plan[faces]) > 3 * HALF_FACE * lengths.max(1)  # not part of a vertical face
    faces, lengths = faces[wide], lengths[wide]

    def sides_of(start: np.ndarray, end: np.ndarray) -> np.ndarray:
        return np.minimum(start, end) * count + np.maximum(start, end)

    def strays(middles: np.ndarray) -> np.ndarray:
        return np.abs(levels(middles[:, :2]) - middles[:, 2]) > TOLERANCE

    around = sides_of(faces, np.roll(faces, 1, 1))
    sides = np.unique(around[lengths > _SHORTEST])
    middles = (points[sides // count] + points[sides % count]) / 2
    bad = strays(middles)
    centres = points[faces[(lengths.min(1) > _SHORTEST) & ~np.isin(around, sides[bad]).any(1)]].mean(1)
    added = _keys(np.r_[middles[bad], centres[strays(centres)]][:, :2])
    _, first = np.unique(np.r_[_keys(plan), added], return_index=True)
    kept = np.sort(first[first >= count]) - count
    halved, edges = sides[bad][kept[kept < bad.sum()]], sides_of(*fixed.T)
    split = np.isin(edges, halved)
    middle = count + halved.searchsorted(edges[split])
    fixed = np.r_[fixed[~split], np.c_[fixed[split, 0], middle], np.c_[middle, fixed[split, 1]]]
    return np.r_[plan, np.c_[added.real, added.imag][kept] * _GRID], fixed


def _keys(plan: np.ndarray) -> np.ndarray:
    east, north = (plan / _GRID).round().T
    return east + 1j * north
