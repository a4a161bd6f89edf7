"""Outlines and lines as arrays of straight segments, for work on many points at once."""

from typing import NamedTuple

import numpy as np
import shapely

from spadework.earthworks.model.triangles import runs

_PAIRS = 30_000  # of a point and a segment, compared at once
_FAN = np.pi / 48  # radians between the sections round a corner


class Sections(NamedTuple):
    """Cross-sections that start on the edge of an area and point square away from it."""

    start: np.ndarray
    outward: np.ndarray
    run: np.ndarray
    """Sections along one side, or in the fan round one corner, are in order and share a number."""

    def at(self, away: np.ndarray) -> np.ndarray:
        """[n, k, 2] points, [n, k] metres out along each section."""
        return self.start[:, None] + away[..., None] * self.outward[:, None]


class Segments:
    def __init__(self, shape: shapely.Geometry) -> None:
        """Of lines, or of the edge of an area, which then lies to their left."""
        parts = shapely.get_parts(shapely.orient_polygons(shape))
        lines = shapely.get_rings(parts) if shape.area else parts
        points, line = shapely.get_coordinates(lines, return_index=True)
        real = (line[1:] == line[:-1]) & (points[1:] != points[:-1]).any(1)
        self.start, self.end, self.line = points[:-1][real], points[1:][real], line[1:][real]
        self.step = self.end - self.start
        self.length = np.hypot(*self.step.T)

    def nearest(self, points: np.ndarray) -> np.ndarray:
        """The nearest point on the segments to each of [n, 2] points."""
        index, share = self._feet(points)
        return self.start[index] + share[:, None] * self.step[index]

    def along(self, points: np.ndarray) -> np.ndarray:
        """How far along the whole line that nearest point is, from 0 to 1."""
        index, share = self._feet(points)
        return (np.cumsum(self.length)[index] - (1 - share) * self.length[index]) / self.length.sum()

    def sections(self, spacing: float) -> Sections:
        """Along each side of an area, at most `spacing` apart, and in a fan round each outside corner."""
        outward = self.step[:, ::-1] * (1, -1) / self.length[:, None]
        gaps = np.ceil(self.length / spacing).astype(int)
        side, number = runs(0, gaps + 1)
        share = (number / gaps[side])[:, None]
        starts = self.start[side] * (1 - share) + self.end[side] * share

        last = np.append(self.line[1:] != self.line[:-1], True)
        following = np.where(last, np.searchsorted(self.line, self.line), np.arange(len(last)) + 1)
        heading = outward @ (1, 1j)
        turn = np.angle(heading[following] / heading)
        gaps = np.ceil(turn / _FAN).astype(int)
        corner, number = runs(0, np.where(turn > 1e-6, gaps + 1, 0))
        fan = heading[corner] * np.exp(1j * turn[corner] * number / gaps[corner])
        return Sections(
            np.concatenate([starts, self.end[corner]]),
            np.concatenate([outward[side], np.column_stack([fan.real, fan.imag])]),
            np.concatenate([side, len(last) + corner]),
        )

    def _feet(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nearest segment and the share of its length. Points are halved until few segments matter."""
        index, share = np.zeros(len(points), int), np.zeros(len(points))
        todo = [(np.arange(len(points)), *points.T, np.arange(len(self.start)))]
        while todo:
            rows, x, y, near = todo.pop()
            if len(rows) * len(near) > _PAIRS and len(rows) > 1:
                near = self._contenders(x, y, near)
                if len(rows) * len(near) > _PAIRS:
                    halves = np.argpartition(x if np.ptp(x) > np.ptp(y) else y, len(rows) // 2)
                    todo += [(rows[half], x[half], y[half], near) for half in np.array_split(halves, 2)]
                    continue
            shares, dx, dy = self._offsets(x, y, near)
            best = (dx * dx + dy * dy).argmin(0)
            index[rows], share[rows] = near[best], shares[best, np.arange(len(rows))]
        return index, share

    def _contenders(self, x: np.ndarray, y: np.ndarray, near: np.ndarray) -> np.ndarray:
        """Those of `near` that may be the nearest somewhere in the box round these points.

        The distance to a segment is convex, so it is never under its tangent plane at the box's centre. A
        segment is out if that plane is above the distance to the centre's nearest at all four corners.
        """
        east, north = np.array([[0, -1, -1, 1, 1], [0, -1, 1, -1, 1]]) * [[np.ptp(x) / 2], [np.ptp(y) / 2]]
        _, dx, dy = self._offsets((x.min() + x.max()) / 2 + east, (y.min() + y.max()) / 2 + north, near)
        away = np.hypot(dx, dy)
        plane = away[:, :1] + (dx[:, :1] * east + dy[:, :1] * north) / np.maximum(away[:, :1], 1e-9)
        return near[(plane <= away[away[:, 0].argmin()] + 1e-6).any(1)]

    def _offsets(self, x: np.ndarray, y: np.ndarray, near: np.ndarray) -> tuple[np.ndarray, ...]:
        """[segment, point]: the share along the segment of the point's foot, and the way from it."""
        east, north = self.step[near, :1], self.step[near, 1:]
        dx, dy = x - self.start[near, :1], y - self.start[near, 1:]
        share = ((dx * east + dy * north) / (east * east + north * north)).clip(0, 1)
        return share, dx - share * east, dy - share * north
