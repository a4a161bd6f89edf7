"""A survey's own faces, or the Delaunay triangles of its points with its breaklines as edges."""

import numpy as np
import shapely

from spadework.earthworks.model.surface import Tin
from spadework.earthworks.model.triangles import delaunay, doubled_areas
from spadework.earthworks.readers.ground.blunders import Inspector
from spadework.earthworks.readers.ground.source import Survey
from spadework.utils.errors import InputError

SAME_PLACE = 1e-4  # metres


def convex_hull(points: np.ndarray) -> np.ndarray:
    return shapely.get_coordinates(shapely.LineString(np.r_[points[:1, :2], points[:, :2]]).convex_hull)


def build_tin(survey: Survey, inspector: Inspector) -> Tin:
    """The survey is in the job's grid."""
    dropped = inspector.dropped(survey.points, survey.names)
    if survey.faces is None:
        survey.keep(~dropped)
        tin, place, heights = _triangulate(survey)
        inspector.inspect_repeats(tin, place, heights, survey)
    else:
        _level_with_neighbours(survey.points, survey.faces, dropped)
        tin, place = Tin(points=survey.points, faces=survey.faces.astype(np.int32)), np.arange(len(dropped))
    if not (np.abs(doubled_areas(tin.points[tin.faces, :2])) > SAME_PLACE**2).any():
        raise InputError("none of its faces has an area in plan")

    def name_of(point: int) -> str:
        return next((survey.names[row] for row in np.flatnonzero(place[: len(survey.names)] == point)), "")

    inspector.inspect_tin(tin, name_of, given=survey.faces is not None)
    return tin


def _triangulate(survey: Survey) -> tuple[Tin, np.ndarray, np.ndarray]:
    """A place with several heights takes their mean. Also gives each height's point, and the heights."""
    origin = survey.points[:1, :2].round()
    steps = ((survey.points[:, :2] - origin) / SAME_PLACE).round()
    keys, first, place = np.unique(steps[:, 0] + 1j * steps[:, 1], return_index=True, return_inverse=True)
    plan = survey.points[first, :2] - origin
    if len(plan) < 3 or len(hull := convex_hull(plan)) < 4:
        raise InputError("a surface needs three points that are not in one line")
    # The library may leave out thin triangles along the hull, unless its sides are given as edges.
    ring = keys.searchsorted((hull / SAME_PLACE).round() @ [1, 1j])
    lines = [place[line] for line in survey.breaklines]
    edges = np.concatenate([np.column_stack([line[:-1], line[1:]]) for line in [*lines, ring]])
    edges = np.unique(np.sort(edges[edges[:, 0] != edges[:, 1]]), axis=0)
    try:
        plan, faces = delaunay(plan, edges)
    except RuntimeError:
        raise InputError("its lines cross too closely to be triangulated; remove doubled lines") from None

    known = np.bincount(place, survey.points[:, 2]) / np.bincount(place)
    crossing, heights = _heights_at_crossings(plan[len(known) :], np.c_[plan[: len(known)], known][edges])
    every, heights = np.r_[place, crossing + len(known)], np.r_[survey.points[:, 2], heights]
    points = np.column_stack([plan + origin, np.bincount(every, heights) / np.bincount(every)])
    if survey.boundaries:
        faces = faces[_within(points[faces, :2].mean(1), survey.boundaries)]
    return Tin(points=points, faces=faces.astype(np.int32)), every, heights


def _heights_at_crossings(crossings: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each [2, xyz] edge through each crossing: the crossing's index, and the edge's height there."""
    if not len(crossings):
        return np.zeros(0, int), np.zeros(0)
    lines, points = shapely.linestrings(edges[..., :2]), shapely.points(crossings)
    crossing, edge = shapely.STRtree(lines).query(points, "dwithin", SAME_PLACE)
    along = shapely.line_locate_point(lines[edge], points[crossing], normalized=True)
    return crossing, edges[edge, 0, 2] * (1 - along) + edges[edge, 1, 2] * along


def _within(centres: np.ndarray, boundaries: list[tuple[np.ndarray, bool]]) -> np.ndarray:
    kept = np.full(len(centres), not boundaries[0][1])
    for ring, inside in boundaries:
        kept[shapely.contains_xy(shapely.Polygon(ring), centres)] = inside
    return kept


def _level_with_neighbours(points: np.ndarray, faces: np.ndarray, dropped: np.ndarray) -> None:
    """Given faces stay, so a dropped point moves to the plane that best fits its neighbours."""
    for point in np.flatnonzero(dropped):
        around = np.unique(faces[(faces == point).any(1)])
        if len(around := points[around[~dropped[around]]]):
            centre = around.mean(0)
            slope = np.linalg.lstsq(around[:, :2] - centre[:2], around[:, 2] - centre[2], rcond=1e-4)[0]
            points[point, 2] = centre[2] + (points[point, :2] - centre[:2]) @ slope
