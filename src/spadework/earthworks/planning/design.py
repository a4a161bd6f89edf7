"""The finished ground that a job's features ask for."""

from typing import NamedTuple

import numpy as np
import shapely

from spadework.earthworks.model.feature import Feature
from spadework.earthworks.model.job import Job


class Levels(NamedTuple):
    """At each of some points. All are NaN outside the survey."""

    ground: np.ndarray
    design: np.ndarray
    """The ground's own level where the work leaves it alone."""
    floor: np.ndarray
    """The level of the floor that a batter rises from; elsewhere the design's."""
    feature: np.ndarray
    """The index of the feature that decides the level, or -1 where the ground is not disturbed."""


class Design:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.extents = [self._extent(feature) for feature in job.features]
        """For each feature, an area that holds its floor and all its batters."""
        shapely.prepare(self.extents)
        self._tree = shapely.STRtree(self.extents)

    def at(self, points: np.ndarray) -> Levels:
        """Where features overlap the lowest level wins, and of equal ones the first."""
        ground = self.job.ground.levels(points)
        design, floor, owner = np.full(len(points), np.inf), ground.copy(), np.full(len(points), -1)
        nearby = self._tree.query(shapely.box(*points.min(0), *points.max(0))) if len(points) else []
        for index in sorted(nearby):
            inside = np.flatnonzero(shapely.intersects_xy(self.extents[index], *points[:].T))
            level, base = self._of(self.job.features[index], points[inside], ground[inside])
            lower = level < design[inside] - 1e-9
            won = inside[lower]
            design[won], floor[won], owner[won] = level[lower], base[lower], index
        return Levels(ground, np.where(owner < 0, ground, design), floor, owner)

    def _of(self, feature: Feature, points: np.ndarray, ground: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One feature's level, NaN where it leaves the ground alone, and that of its nearest floor."""
        nearest, outside = points.copy(), ~shapely.intersects_xy(feature.floor, *points.T)
        lines = shapely.shortest_line(feature.floor, shapely.points(points[outside]))
        nearest[outside] = shapely.get_coordinates(lines)[::2]
        away, base = np.hypot(*(points - nearest).T), self._floor_level(feature, nearest)
        with np.errstate(divide="ignore", invalid="ignore"):
            cut, fill = base + away / feature.sides, base - away / feature.fill_sides
        level = np.where(outside, np.where(base < ground, cut, fill), base)
        disturbed = (level < ground) & (base < ground)
        if feature.fills:
            disturbed |= (level >= ground) & (base >= ground)
        return np.where(disturbed, level, np.nan), base

    def _floor_level(self, feature: Feature, points: np.ndarray) -> np.ndarray:
        if feature.surface is not None:
            return feature.surface.levels(points)
        start, end = feature.level or feature.depth or (0, 0)
        value = np.full(len(points), float(start))
        if feature.line is not None and start != end:
            value += (end - start) * shapely.line_locate_point(
                feature.line, shapely.points(points), normalized=True
            )
        level = value if feature.level else self.job.ground.levels(points) - value
        return level + (points - shapely.get_coordinates(feature.floor.centroid)) @ feature.fall

    def _extent(self, feature: Feature) -> shapely.Geometry:
        """Grown until no batter is still on its way to the ground at the edge."""
        shapely.prepare(feature.floor)
        if not (feature.sides or (feature.fills and feature.fill_sides)):
            return feature.floor
        for width in 1.4 ** np.arange(21):
            extent = feature.floor.buffer(width)
            edge = shapely.get_coordinates(shapely.segmentize(extent.boundary, max(0.5, width / 10)))
            if np.isnan(self._of(feature, edge, self.job.ground.levels(edge))[0]).all():
                break
        return extent
