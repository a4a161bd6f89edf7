"""The design, and the ground at the end of each day, as triangles and lines.

A surface covers only the ground that is worked, out to where it meets the original ground.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import shapely

from spadework.earthworks.model.feature import Feature
from spadework.earthworks.model.operation import Operation
from spadework.earthworks.model.surface import Level, Tin
from spadework.earthworks.planning.design import Design, Formation
from spadework.earthworks.planning.terrain import Terrain
from spadework.earthworks.reports.equipment.mesh import HALF_FACE, TOLERANCE, Mesh, triangulate
from spadework.earthworks.reports.layers import lines_of

if TYPE_CHECKING:
    from spadework.earthworks.planning.plan import JobPlan

MAX_DAY_FACES = 4_000_000  # in all the days' surfaces; a larger job has one for every second or third day
_BENCH_CELLS, _MAX_BENCHES = 30, 6  # this many cells at one depth have an outline of their own


class Line(NamedTuple):
    kind: str
    """centre, floor or crest, which in fill is the toe; or grid, whose points are not joined."""
    formation: Formation
    points: np.ndarray
    """[n, xy]. A ring ends where it starts."""


class Surfaces:
    def __init__(self, design: Design) -> None:
        self.design = design
        outer = [_offset(extent, 1) for extent in design.extents]
        self.area = shapely.union_all(outer)
        if (surveyed := design.job.ground.outline) is not None and not surveyed.covers(self.area):
            self.area = _offset(self.area & surveyed, -0.5)
        self.breaklines = [each.boundary for each in outer]
        self.creases: list[shapely.Geometry] = []
        for formation in design.formations:
            feature = formation.feature
            if feature.has_vertical_face:
                self.breaklines += _both_sides(feature.floor)
            else:
                self.breaklines.append(feature.floor.boundary)
            self.creases += _edges_of_surface(feature)

    @cached_property
    def finished(self) -> Mesh:
        return triangulate(lambda xy: self.design.at(xy).design, self.area, self.breaklines, self.creases)

    def days(self, plan: "JobPlan") -> Iterator[tuple[int, Mesh]]:
        """Firm ground, without spoil, after the operations that have ended by each day's end."""
        terrain, day_s = Terrain(plan.job, plan.cells), 3600 * plan.job.plant.day_hours
        by_day: dict[int, list[Operation]] = {}
        for operation in sorted(plan.operations, key=lambda each: each["end_s"]):
            if operation["kind"] != "drive":
                by_day.setdefault(max(math.ceil(operation["end_s"] / day_s - 1e-9), 1), []).append(operation)
        every = math.ceil(len(by_day) * len(self.finished.faces) / MAX_DAY_FACES) or 1
        for index, (day, operations) in enumerate(by_day.items(), 1):
            for operation in operations:
                if operation["kind"] != "rehandle":  # heaps change no firm ground, and are slow to form
                    terrain.apply({**operation, "tips": []})
            if index % every == 0 or index == len(by_day):
                yield day, self._worked(terrain)

    def _worked(self, terrain: Terrain) -> Mesh:
        """Finished ground is the exact design. The rest has the depth of the terrain's cells."""
        cells, work = terrain.cells, terrain.cells.work
        dug, drop = (_sampled(terrain, name, work.xy) for name in ("dug", "drop"))
        done = np.abs(dug - work.cut) < np.minimum(1e-3, np.abs(work.cut) / 2)
        if done.all():
            return self.finished

        def outline(chosen: np.ndarray) -> shapely.Geometry:
            return cells.outline(work.rows[chosen], work.cols[chosen])

        begun, depth = ~done & (dug != 0), np.where(dug > 0, np.maximum(dug, drop), dug).round(3)
        depths, counts = np.unique(depth[begun], return_counts=True)
        benches = depths[counts >= _BENCH_CELLS][np.argsort(-counts[counts >= _BENCH_CELLS])[:_MAX_BENCHES]]
        states = [done, *(begun & (depth == each) for each in benches), begun & ~np.isin(depth, benches)]
        zones, rest, worked = [], np.ones_like(done), shapely.Polygon()
        for state in states:
            # The outline of cells may fall just short of a face, so each zone is widened to its neighbours.
            rest &= ~state
            widened = outline(state).buffer(cells.size, join_style="bevel")
            zones.append(_offset(widened - outline(rest) - worked, 0) if state.any() else widened)
            worked |= zones[-1]
        shapely.prepare(zones)

        def levels(points: np.ndarray) -> np.ndarray:
            ground, design, _, feature = self.design.at(points)
            finished, *on_benches, others = (shapely.intersects_xy(zone, *points.T) for zone in zones)
            below = np.zeros(len(points))
            below[others] = _sampled(terrain, "dug", points[others])
            for rows, bench in zip(on_benches, benches, strict=True):
                below[rows] = bench
            # A cell on a face is partly off the work. Only a strip of topsoil goes below the design.
            lowest = np.minimum(design, ground - self.design.topsoil(points))
            return np.where(finished | (feature < 0), design, np.maximum(ground - below, lowest))

        steps = [line for zone in zones if not zone.is_empty for line in _both_sides(zone)]
        return triangulate(
            levels, _offset(_offset(worked, 1) & self.area, 0), [*self.breaklines, *steps], self.creases
        )


def design_lines(design: Design) -> Iterator[Line]:
    """Each feature's centre line, the edge of its floor, and the edge of its batters."""
    for each in design.formations:
        feature = each.feature
        crest = each.extent if each.extent.area > feature.floor.area * 1.001 else None
        for kind, shape in (("centre", feature.line), ("floor", feature.floor), ("crest", crest)):
            for points, ring in lines_of(shape) if shape is not None else ():
                yield Line(kind, each, np.r_[points, points[:1]] if ring else points)


def levels_on(line: Line, design: Design, points: np.ndarray) -> np.ndarray:
    """At points of a line: the level of its own floor, or at a crest that of the finished ground."""
    if line.kind == "crest":
        return design.at(points).design
    return line.formation.floor_levels(points)


def draped(line: Line, design: Design) -> np.ndarray:
    """[n, xyz], with as many points between its own as keep it on the surface."""
    points = line.points
    if not isinstance(design.job.ground, Level) or line.formation.feature.line is not None:
        points = shapely.get_coordinates(shapely.LineString(points).segmentize(0.5))
    heights = levels_on(line, design, points)
    points, heights = points[np.isfinite(heights)], heights[np.isfinite(heights)]
    if len(points) < 2:
        return np.zeros((0, 3))
    along = chainages(points)
    profile = shapely.LineString(np.c_[along, heights]).simplify(TOLERANCE, preserve_topology=False)
    kept = np.isin(along, shapely.get_coordinates(profile)[:, 0]) | np.isin(
        points @ [1, 1j], line.points @ [1, 1j]
    )
    return np.c_[points, heights][kept]


def chainages(points: np.ndarray) -> np.ndarray:
    """The distance along a line to each of its points."""
    return np.r_[0, np.hypot(*np.diff(points, axis=0).T).cumsum()]


def _offset(area: shapely.Geometry, half_faces: float) -> shapely.Geometry:
    return area.buffer(half_faces * HALF_FACE, join_style="mitre")


def _both_sides(area: shapely.Geometry) -> list[shapely.Geometry]:
    return [_offset(area, side).boundary for side in (-1, 1)]


def _edges_of_surface(feature: Feature) -> list[shapely.Geometry]:
    """Of a design that came as a TIN, so that its own faces are kept. Ends on its edge move just inside."""
    if not isinstance(tin := feature.surface, Tin):
        return []
    plan, inner = tin.points[:, :2].copy(), _offset(feature.floor, -1)
    edges = np.unique(np.sort(np.stack([tin.faces, np.roll(tin.faces, 1, 1)], -1).reshape(-1, 2)), axis=0)
    edges = edges[shapely.contains_xy(_offset(feature.floor, -2), *plan[edges].mean(1).T)]
    outside = ~shapely.contains_xy(inner, *plan.T)
    outside[outside] = shapely.dwithin(feature.floor, shapely.points(plan[outside]), HALF_FACE)
    plan[outside] = shapely.get_coordinates(shapely.shortest_line(inner, shapely.points(plan[outside])))[::2]
    return list(shapely.linestrings(plan[edges]))


def _sampled(terrain: Terrain, layer: str, points: np.ndarray) -> np.ndarray:
    """A layer that work changes, at points that may lie far apart."""
    values, blocks = np.zeros(len(points)), (points // (256 * terrain.cells.size)).astype(int) @ [1, 2**30]
    order = np.argsort(blocks, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(blocks[order])) + 1) if len(points) else ():
        some = points[rows]
        values[rows] = terrain.window((*some.min(0), *some.max(0))).at(layer, some)
    return values
