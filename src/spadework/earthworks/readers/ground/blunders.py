"""Heights that are probably mistakes: spikes, and one place with two heights."""

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
import shapely

from spadework.core.errors import InputError
from spadework.earthworks.model.finding import Finding
from spadework.earthworks.model.frame import Frame
from spadework.earthworks.model.surface import Dem, Tin
from spadework.earthworks.model.triangles import doubled_areas
from spadework.earthworks.readers.ground.source import SurfaceSource

SPIKE = 1.5  # metres above or below all its neighbours
SHARED_SPIKE, FELLOWS = 5.0, 3  # metres, for up to this many wrong points side by side
ROUGHNESS = 2.0  # times the range of the neighbours' own heights
STEEP_POINTS, STEEP_FACES = 0.25, 0.7  # gradients to the nearest neighbour; given faces may be a design's
TWO_HEIGHTS = 0.25  # metres; less may be the top and foot of a kerb
PICK = 0.5  # metres from a place in `drop` or `accept` to its point
LISTED = 10  # findings of a kind


class Inspector:
    """Gathers findings about a survey that is in the job's grid. `up` is its unit of height in metres."""

    def __init__(self, source: SurfaceSource, frame: Frame, near: shapely.Geometry | None, up: float) -> None:
        self.source, self.frame, self.near, self.up = source, frame, near, up
        self.findings: list[Finding] = []

    def chosen(self, key: Literal["drop", "accept"], points: np.ndarray, names: Sequence[str]) -> np.ndarray:
        """Marks the points that the user lists under `key`."""
        marked = np.zeros(len(points), bool)
        for item in getattr(self.source, key):
            if item == "all" and key == "accept":
                return ~marked
            if isinstance(item, str):
                found = np.array([name == item for name in names], bool)
            else:
                away = np.hypot(*(points[:, :2] - self.frame.to_metres(item)).T)
                found = away <= min(PICK, away.min() + 1e-3)
            if not found.any():
                raise InputError(
                    f"{key}: it has no point {item!r:.60}; give a point's name, or its place as [[x, y]]"
                )
            marked |= found
        return marked

    def inspect_repeats(
        self,
        points: np.ndarray,
        faces: np.ndarray,
        place: np.ndarray,
        heights: np.ndarray,
        names: Sequence[str],
        accepted: np.ndarray,
    ) -> None:
        """Each of `heights` was given for the point with the index `place`."""
        low, high = _extremes(place, heights, len(points))
        gap = high - low
        gap[accepted] = 0

        def describe(point: int) -> tuple[str, str]:
            rows = np.flatnonzero(place[: len(names)] == point)
            called = list(dict.fromkeys(names[row] for row in rows[np.argsort(heights[rows])]))
            who = f" (points {called[0]:.40} and {called[-1]:.40})" if len(called) > 1 else ""
            both = f"{low[point] / self.up:.2f} and {high[point] / self.up:.2f}"
            text = (
                f"{self.frame.label(points[point, :2])} has two heights {gap[point]:.2f} m apart, {both}{who}"
            )
            return f"{text}, and their mean is used", called[-1] if len(called) > 1 else ""

        self._report_points(points, faces, np.where(gap > TWO_HEIGHTS, gap, 0), describe)

    def inspect_tin(self, tin: Tin, names: dict[int, str], accepted: np.ndarray, given: bool) -> None:
        points = tin.points
        if given:
            self._inspect_overlap(tin)
        excess = _spikes(points, tin.faces, STEEP_FACES if given else STEEP_POINTS)
        excess[accepted] = 0

        def describe(point: int) -> tuple[str, str]:
            name = names.get(point, "")
            return self._spike(
                f"point {name:.40}" if name else "the point", points[point], excess[point]
            ), name

        self._report_points(points, tin.faces, np.abs(excess), describe)

    def inspect_grid(self, dem: Dem) -> Dem:
        """Also gives each dropped cell the mean height of its neighbours."""
        heights, cell = dem.heights, np.hypot(*np.transpose(dem.steps)).max()
        padded, (rows, columns) = np.pad(heights, 1, constant_values=np.nan), heights.shape
        around = [
            padded[i : i + rows, j : j + columns] for i in range(3) for j in range(3) if (i, j) != (1, 1)
        ]
        low, high = around[0].copy(), around[0].copy()
        for other in around[1:]:
            np.fmin(low, other, out=low)
            np.fmax(high, other, out=high)
        excess = _excess(heights, low, high, max(SPIKE, STEEP_FACES * cell))
        row, column = np.nonzero(excess)
        excess = excess[row, column]
        points = np.column_stack([np.c_[column, row] @ dem.steps + dem.origin, heights[row, column]])
        if len(points):
            dropped = self.chosen("drop", points, ())
            heights[row[dropped], column[dropped]] = (low + high)[row[dropped], column[dropped]] / 2
            excess[dropped | self.chosen("accept", points, ())] = 0
        self._report(
            points,
            np.abs(excess),
            lambda found: found[shapely.dwithin(shapely.points(points[found, :2]), self.near, cell)],
            lambda at: (self._spike("the cell", points[at], excess[at]), ""),
        )
        return dem

    def _spike(self, what: str, point: np.ndarray, excess: float) -> str:
        size = f"{abs(excess):.1f} m {'above' if excess > 0 else 'below'} its neighbours"
        where = f"{what} at {self.frame.label(point[:2])}"
        return f"{where}, with the height {point[2] / self.up:.2f}, is a spike {size}"

    def _inspect_overlap(self, tin: Tin) -> None:
        doubled = np.abs(doubled_areas(tin.points[tin.faces, :2]))
        twice = doubled.sum() / 2 - tin.outline.area
        if twice < 1e-3 * tin.outline.area:
            return
        centres = tin.points[tin.faces[doubled > 1e-4]].mean(1)
        gap = np.nan_to_num(np.abs(tin.levels(centres[:, :2]) - centres[:, 2]))
        if gap.max(initial=0) > TWO_HEIGHTS:
            raise InputError(
                f"its faces overlap on {twice:,.1f} m², and are {gap.max():.2f} m apart in height at "
                f"{self.frame.label(centres[gap.argmax(), :2])}; choose one surface, or one layer"
            )

    def _report_points(
        self,
        points: np.ndarray,
        faces: np.ndarray,
        sizes: np.ndarray,
        describe: Callable[[int], tuple[str, str]],
    ) -> None:
        def bearing(found: np.ndarray) -> np.ndarray:
            theirs = faces[(sizes[faces] > 0).any(1)]
            return np.intersect1d(
                found, theirs[shapely.intersects(shapely.polygons(points[theirs, :2]), self.near)]
            )

        self._report(points, sizes, bearing, describe)

    def _report(
        self,
        points: np.ndarray,
        sizes: np.ndarray,
        bearing: Callable[[np.ndarray], np.ndarray],
        describe: Callable[[int], tuple[str, str]],
    ) -> None:
        """Lists the worst points that have a size. `bearing` picks those that change the ground of the work.

        `describe` gives what is wrong with a point, and its name if it has one.
        """
        found = np.flatnonzero(sizes)
        if not len(found):
            return
        bears = np.ones(len(found), bool) if self.near is None else np.isin(found, bearing(found))
        for rank, at in enumerate(np.lexsort((-sizes[found], ~bears))[:LISTED]):
            text, name = describe(point := found[at])
            if not name.isalnum():
                name = "[{:.{n}f}, {:.{n}f}]".format(
                    *self.frame.to_drawing(points[point, :2]), n=self.frame.decimals
                )
            away = "" if bears[at] else ", away from the work"
            more = f". There are {len(found) - LISTED:,} more like it" * (rank == LISTED - 1 < len(found) - 1)
            remedy = f"give `drop: [{name}]`, or `accept: [{name}]` if it is right"
            self.findings.append(
                Finding(
                    rule="ground",
                    severity="error" if bears[at] else "warning",
                    message=f"{text}{away}; {remedy}{more}",
                    place=tuple(points[point, :2]),
                    value=float(sizes[point]),
                    unit="m",
                )
            )


def _extremes(group: np.ndarray, values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The least and greatest value of each group, or NaN for an empty one."""
    low, high = np.full(count, np.inf), np.full(count, -np.inf)
    np.minimum.at(low, group, values)
    np.maximum.at(high, group, values)
    return np.where(low <= high, low, np.nan), np.where(low <= high, high, np.nan)


def _excess(heights: np.ndarray, low: np.ndarray, high: np.ndarray, least: np.ndarray | float) -> np.ndarray:
    """How far each height is above or below its neighbours' range, where that makes it a spike; else 0."""
    excess = heights - np.clip(heights, low, high)
    return np.where(np.abs(excess) > np.maximum(least, ROUGHNESS * (high - low)), excess, 0)


def _spikes(points: np.ndarray, faces: np.ndarray, steep: float) -> np.ndarray:
    count, heights = len(points), points[:, 2]
    if count < 10:  # a shape that somebody worked out, such as a pyramid
        return np.zeros(count)
    point, other = (
        np.tile(faces.ravel(), 2),
        np.r_[np.roll(faces, 1, 1).ravel(), np.roll(faces, -1, 1).ravel()],
    )
    apart = np.hypot(points[point, 0] - points[other, 0], points[point, 1] - points[other, 1])
    nearest = _extremes(point, apart, count)[0]
    excess = _excess(heights, *_extremes(point, heights[other], count), np.maximum(SPIKE, steep * nearest))
    far = np.abs(heights[point] - heights[other]) > SHARED_SPIKE
    if not far.any():
        return excess
    # Wrong points side by side hide each other, so a few that stand apart from the rest are judged together.
    group, inner, fellow = np.arange(count), point[~far], other[~far]
    for _ in range(FELLOWS - 1):
        np.minimum.at(group, inner, group[fellow])
    few = np.bincount(group, minlength=count) <= FELLOWS
    few[group[inner[group[inner] != group[fellow]]]] = False
    low, high = _extremes(group[point[far]], heights[other[far]], count)
    least = np.maximum(SHARED_SPIKE, steep * _extremes(group[point[far]], apart[far], count)[0])
    return np.where(
        (excess == 0) & few[group], _excess(heights, low[group], high[group], least[group]), excess
    )
