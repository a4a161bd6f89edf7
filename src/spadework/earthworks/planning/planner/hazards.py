"""Points that plant and spoil keep away from. `kernels` names their columns."""

from collections.abc import Sequence

import numpy as np
import shapely

from spadework.earthworks.planning.planner.kernels import GROUND, KEEP, NO_GROUND, SLOP, SOLID

SPACING = 0.15  # metres between the points that stand for an outline
_BUCKET = 4.0  # metres


def at_points(points: np.ndarray, keep: float, slop: float = 0.0, solid: bool = False) -> np.ndarray:
    hazards = np.zeros((len(points), 8))
    hazards[:, :2], hazards[:, [GROUND, KEEP, SLOP, SOLID]] = points, (NO_GROUND, keep, slop, solid)
    return hazards


def along(shapes: Sequence[shapely.Geometry], keep: float, solid: bool = False) -> np.ndarray:
    """Hazards along the outlines of areas, along lines, and at points."""
    points = shapely.get_coordinates(shapely.segmentize(np.array(shapes, object), SPACING))
    return at_points(points, keep, 0.6 * SPACING, solid)


class Nearby:
    """Finds the points round a place, in time that does not grow with those elsewhere."""

    def __init__(self, points: np.ndarray) -> None:
        self.points, self._corner = points, points[:, :2].min(axis=0, initial=1e15)
        keys = self._keys(*((points[:, :2] - self._corner) // _BUCKET).T)
        self._order = np.argsort(keys, kind="stable")
        self._sorted, (self._x, self._y) = keys[self._order], points[self._order, :2].T.copy()

    def indices(self, centre: np.ndarray, radius: float) -> np.ndarray:
        """Of the points within `radius`."""
        (west, south), (east, north) = (centre - self._corner + [[-radius], [radius]]) // _BUCKET
        rows = np.arange(max(south, 0), north + 1)
        starts = np.searchsorted(self._sorted, self._keys(max(west, 0), rows))
        stops = np.searchsorted(self._sorted, self._keys(east, rows), "right")
        found = np.concatenate([rows[:0].astype(int), *map(np.arange, starts, stops)])
        return self._order[
            found[(self._x[found] - centre[0]) ** 2 + (self._y[found] - centre[1]) ** 2 <= radius**2]
        ]

    def within(self, centre: np.ndarray, radius: float) -> np.ndarray:
        return self.points[self.indices(centre, radius)]

    @staticmethod
    def _keys(col: np.ndarray | float, row: np.ndarray) -> np.ndarray:
        return row * 1e7 + col
