"""Surfaces: the level of the ground, or of a design, at any point.

Each has `levels(points)`, the level at each of [n, 2] points or NaN where it has none; `outline`, the area
that it covers, edge included, or None if it has no edge; and `cropped(area)`, a surface with the same levels
over `area` and as little else as is easy.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
import shapely
from pydantic import Field, model_validator

from spadework.earthworks.model.fields import MAX_COORDINATE, Array, Coordinate, Geometry, Point
from spadework.earthworks.model.triangles import TOLERANCE, Triangles
from spadework.utils.settings import Settings

_FEW_FACES = 200_000  # up to this many are cropped one by one, and more only by the area's bounds


class Level(Settings):
    """Level ground without end."""

    kind: Literal["level"] = "level"
    level: Coordinate = 0.0

    def levels(self, points: np.ndarray) -> np.ndarray:
        return np.full(len(points), float(self.level))

    @property
    def outline(self) -> shapely.Geometry | None:
        return None

    def cropped(self, area: shapely.Geometry) -> "Level":
        return self


class _WithArrays(Settings):
    """Pydantic cannot compare or hash arrays."""

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._values() == other._values()

    def __hash__(self) -> int:
        return hash(self._values())

    def _values(self) -> tuple[object, ...]:
        values = (getattr(self, name) for name in type(self).model_fields)
        return tuple((v.shape, v.tobytes()) if isinstance(v, np.ndarray) else v for v in values)


class Tin(_WithArrays):
    """A triangulated irregular network. Faces may be wound either way, and may leave holes."""

    kind: Literal["tin"] = "tin"
    points: Array = Field(description="[point, xyz]")
    faces: Array = Field(description="[face, 3] indices of points")

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        points, faces = self.points, self.faces
        if points.shape[1:] != (3,) or points.dtype != float or not (np.abs(points) < MAX_COORDINATE).all():
            raise ValueError("each point must be three finite 64-bit numbers")
        if faces.shape[1:] != (3,) or faces.dtype.kind != "i" or ((faces < 0) | (faces >= len(points))).any():
            raise ValueError("each face must be the indices of three points")
        return self

    @classmethod
    def of_faces(cls, points: np.ndarray, faces: np.ndarray) -> Self:
        """Without the points that no face has."""
        used, faces = np.unique(faces, return_inverse=True)
        return cls(points=points[used], faces=faces.reshape(-1, 3).astype(np.int32))

    @cached_property
    def _triangles(self) -> Triangles:
        return Triangles(self.points, self.faces)

    def levels(self, points: np.ndarray) -> np.ndarray:
        return self._triangles.levels(np.asarray(points, float))

    @cached_property
    def outline(self) -> shapely.Geometry:
        places, place = np.unique(self.points[:, 0] + 1j * self.points[:, 1], return_inverse=True)
        faces = place[self._triangles.faces]
        start, end = faces.ravel(), np.roll(faces, -1, axis=1).ravel()
        edges, edge = np.unique(
            np.minimum(start, end) * len(places) + np.maximum(start, end), return_inverse=True
        )
        # An inner edge is walked once in each direction.
        outer = edges[np.bincount(edge, np.sign(end - start)) != 0]
        ends = places[np.column_stack(np.divmod(outer, max(len(places), 1)))]
        return _enclosed(np.stack([ends.real, ends.imag], axis=-1), self.levels)

    def cropped(self, area: shapely.Geometry) -> "Tin":
        west, south, east, north = area.bounds
        x, y = self.points[self.faces, 0], self.points[self.faces, 1]
        boxes = np.array([x.min(1), y.min(1), x.max(1), y.max(1)]) + TOLERANCE * np.c_[[-1, -1, 1, 1]]
        kept = np.flatnonzero(
            (boxes[0] <= east) & (boxes[1] <= north) & (boxes[2] >= west) & (boxes[3] >= south)
        )
        if area.area < area.envelope.area / 2 and len(kept) < _FEW_FACES:  # such as a long trench on the skew
            kept = kept[np.sort(shapely.STRtree(shapely.box(*boxes[:, kept])).query(area, "intersects"))]
        return self if len(kept) == len(self.faces) else Tin.of_faces(self.points, self.faces[kept])


class Dem(_WithArrays):
    """A digital elevation model. It covers each cell with a height, and is bilinear between centres."""

    kind: Literal["dem"] = "dem"
    heights: Array = Field(description="[row, column], NaN where there is no data")
    origin: Point = Field(description="the centre of the first cell")
    steps: tuple[Point, Point] = Field(description="from a cell to the next in its row, and to the next row")

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        heights = self.heights
        if heights.ndim != 2 or heights.dtype.kind != "f" or not heights.size:
            raise ValueError("the heights must be rows of numbers")
        if (np.abs(heights) >= MAX_COORDINATE).any():
            raise ValueError("a height is not finite")
        if abs(np.linalg.det(self.steps)) < TOLERANCE**2:
            raise ValueError("the cells have no area")
        return self

    @cached_property
    def _inverse(self) -> np.ndarray:
        return np.linalg.inv(self.steps)

    @cached_property
    def _padded(self) -> np.ndarray:
        return np.pad(self.heights, (1, 2), constant_values=np.nan)

    def levels(self, points: np.ndarray) -> np.ndarray:
        cells = (np.asarray(points, float).reshape(-1, 2) - self.origin) @ self._inverse
        cells = np.fmin(np.fmax(cells + 1, 0), np.add(self.heights.shape[::-1], 1))
        (column, row), (across, along) = cells.astype(int).T, (cells % 1).T
        half = 0.5 - TOLERANCE * np.abs(self._inverse).max()
        total, weight, covered = np.zeros(len(cells)), np.zeros(len(cells)), np.zeros(len(cells), bool)
        for i, a in enumerate((1 - along, along)):
            for j, b in enumerate((1 - across, across)):
                height = self._padded[row + i, column + j]
                known = ~np.isnan(height)
                total += np.where(known, a * b * height, 0)
                weight += a * b * known
                covered |= known & (a >= half) & (b >= half)
        return np.divide(total, weight, out=np.full(len(cells), np.nan), where=covered)

    @cached_property
    def outline(self) -> shapely.Geometry:
        known = ~np.isnan(self._padded)
        sides = []
        for axis, ends in enumerate(([(-0.5, -1.5), (-0.5, -0.5)], [(-1.5, -0.5), (-0.5, -0.5)])):
            sides.append(np.argwhere(np.diff(known, axis=axis))[:, None] + np.array(ends))
        return _enclosed(np.concatenate(sides)[..., ::-1] @ self.steps + self.origin, self.levels)

    def cropped(self, area: shapely.Geometry) -> "Dem":
        cells = (shapely.get_coordinates(area) - self.origin) @ self._inverse
        last = np.subtract(self.heights.shape[::-1], 1)
        low = np.floor(cells.min(0, initial=np.inf)).clip(0, last).astype(int)
        high = np.ceil(cells.max(0, initial=-np.inf)).clip(low, last).astype(int) + 1
        heights = self.heights[low[1] : high[1], low[0] : high[0]].copy()
        return Dem(heights=heights, origin=tuple(low @ self.steps + self.origin), steps=self.steps)


class Heaped(Settings):
    """Ground with piles on it. Each raises its area by its height; where they overlap, the highest counts."""

    kind: Literal["heaped"] = "heaped"
    base: Annotated[Level | Tin | Dem, Field(discriminator="kind")]
    areas: tuple[Geometry, ...]
    heights: tuple[Annotated[float, Field(ge=0, le=1000)], ...]

    @model_validator(mode="after")
    def _has_a_height_for_each(self) -> Self:
        if len(self.areas) != len(self.heights):
            raise ValueError("each pile needs one area and one height")
        return self

    @cached_property
    def _tree(self) -> shapely.STRtree:
        shapely.prepare(self.areas)
        return shapely.STRtree(self.areas)

    def levels(self, points: np.ndarray) -> np.ndarray:
        points, raised = np.asarray(points, float), np.zeros(len(points))
        if len(points):
            for pile in self._tree.query(shapely.box(*np.fmin.reduce(points), *np.fmax.reduce(points))):
                on = shapely.intersects_xy(self.areas[pile], points[:, 0], points[:, 1])
                raised[on] = np.maximum(raised[on], self.heights[pile])
        return self.base.levels(points) + raised

    @property
    def outline(self) -> shapely.Geometry | None:
        return self.base.outline

    def cropped(self, area: shapely.Geometry) -> "Heaped":
        kept = sorted(self._tree.query(area, "intersects"))
        areas, heights = tuple(self.areas[i] for i in kept), tuple(self.heights[i] for i in kept)
        return Heaped(base=self.base.cropped(area), areas=areas, heights=heights)


Surface = Annotated[Level | Tin | Dem | Heaped, Field(discriminator="kind")]


def _enclosed(edges: np.ndarray, levels: Callable[[np.ndarray], np.ndarray]) -> shapely.Geometry:
    """Of the areas that [edge, 2, xy] lines enclose, those that have a level."""
    lines = shapely.get_parts(shapely.union_all(shapely.linestrings(edges)))
    areas = shapely.get_parts(shapely.polygonize(lines))
    covered = areas[~np.isnan(levels(shapely.get_coordinates(shapely.point_on_surface(areas))))]
    return shapely.union_all(covered) if len(covered) else shapely.Polygon()
