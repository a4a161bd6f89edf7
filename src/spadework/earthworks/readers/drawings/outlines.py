"""Closed lines as areas: repeats count once, and an outline inside another is a hole. All is in metres."""

from collections import defaultdict

import numpy as np
import shapely

from spadework.earthworks.readers.drawings.features import Drawn, parts


def distinct(outlines: list[Drawn], areas: list[Drawn]) -> list[Drawn]:
    """Less those that repeat an earlier one, or an edge of one of the `areas`, as a hatch's outline does."""
    if not outlines:
        return []
    hatched = [part for area in areas for part in parts(area.geometry) if part.area]
    edges = list(shapely.polygons(shapely.get_rings(hatched))) if hatched else []
    shapes = np.array(edges + [outline.geometry for outline in outlines])
    later, earlier = shapely.STRtree(shapes).query(shapes)
    sizes, bounds = shapely.area(shapes), shapely.bounds(shapes)
    alike = (earlier < later) & np.isclose(sizes[later], sizes[earlier], rtol=0.02)
    alike &= np.abs(bounds[later] - bounds[earlier]).max(axis=1) < 0.05
    later, earlier = later[alike], earlier[alike]
    repeats = later[shapely.area(shapes[later] ^ shapes[earlier]) < 0.02 * sizes[later]]
    return [outlines[i - len(edges)] for i in np.setdiff1d(np.arange(len(edges), len(shapes)), repeats)]


def with_holes(
    outlines: list[Drawn], only_round: shapely.Geometry | None = None
) -> list[tuple[Drawn, list[Drawn]]]:
    """Each area, with the outlines that were cut out of it. `only_round` keeps the holes that touch it."""
    if not outlines:
        return []
    shapes = np.array([outline.geometry for outline in outlines])
    may_be = (
        np.arange(len(shapes))
        if only_round is None
        else np.flatnonzero(shapely.intersects(only_round, shapes))
    )
    inner, outer = shapely.STRtree(shapes).query(shapes[may_be], "within")
    inner = may_be[inner]
    inner, outer = (each[shapely.contains_properly(shapes[outer], shapes[inner])] for each in (inner, outer))
    depth = np.bincount(inner, minlength=len(shapes))
    holes = defaultdict(list)
    for around, hole in zip(outer, inner, strict=True):
        if depth[hole] == depth[around] + 1 and depth[hole] % 2:
            holes[around].append(hole)
    return [
        (
            outline._replace(geometry=shapes[i] - shapely.union_all(shapes[holes[i]]))
            if i in holes
            else outline,
            [outlines[hole] for hole in holes.get(i, ())],
        )
        for i, outline in enumerate(outlines)
        if depth[i] % 2 == 0
    ]
