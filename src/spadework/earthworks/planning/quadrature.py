"""Four-sided cells that cover areas exactly and cross none of their edges, for integration.

A cell is [2, 2, 2]: its bottom and top, the left and right end of each, and x and y.
"""

import numpy as np
import shapely

from spadework.earthworks.model.triangles import runs
from spadework.earthworks.planning.segments import Segments

_TURN = np.array([[np.cos(0.4), np.sin(0.4)], [-np.sin(0.4), np.cos(0.4)]])
"""Cells lie askew, so that their samples never fall in step with a survey's rows or a building's walls."""
_CROSSINGS = 2_000_000  # of an edge and a strip, held at once
_OUT = 0.45  # of a cell's side: how far its outer samples are from its centre
_ACROSS, _UP = 0.5 + _OUT * np.array([[0, -1, 1, -1, 1], [0, -1, -1, 1, 1]])
_WEIGHTS = np.array([1 - 1 / (12 * _OUT**2), *[1 / (48 * _OUT**2)] * 4])  # exact for cubics


def cover(areas: list[shapely.Geometry], sizes: np.ndarray, breaks: list[shapely.Geometry]) -> np.ndarray:
    """Cells over the areas, about as wide as each one's size. None crosses a line in `breaks`."""
    origin = shapely.get_coordinates(areas[0])[0]
    lines = shapely.transform([*shapely.boundary(areas), *breaks], lambda points: (points - origin) @ _TURN)
    cells = _trapezoids(shapely.union_all(lines)) @ _TURN.T + origin
    area, cell = shapely.STRtree(shapely.points(cells.mean((1, 2)))).query(areas, "intersects")
    size = np.full(len(cells), np.inf)
    np.minimum.at(size, cell, sizes[area])
    cells, size = cells[size < np.inf], size[size < np.inf]

    across = np.linalg.norm(cells[:, :, 1] - cells[:, :, 0], axis=-1).max(1) / size
    up = np.linalg.norm(cells[:, 1] - cells[:, 0], axis=-1).max(1) / size
    # A slanting sliver is long both ways, but needs cells only for its area and its length.
    needed = 2 * samples(cells)[1].sum(1) / size**2 + across + up
    fewer = np.sqrt(np.maximum(across * up / needed, 1))
    return divided(cells, np.ceil(across / fewer).astype(int), np.ceil(up / fewer).astype(int))


def divided(cells: np.ndarray, across: np.ndarray, up: np.ndarray) -> np.ndarray:
    """Each cell cut into this many columns and rows."""
    parent, number = runs(0, across * up)
    row, column = np.divmod(number, across[parent])
    right = (column[:, None] + (0, 1, 0, 1)) / across[parent, None]
    top = (row[:, None] + (0, 0, 1, 1)) / up[parent, None]
    return (_blend(right, top) @ cells[parent].reshape(-1, 4, 2)).reshape(-1, 2, 2, 2)


def samples(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[n, 5, 2] points, the centre first and then one near each corner, and the area that each stands for."""
    (x0, y0), (x1, y1) = (cells[:, :, 1] - cells[:, :, 0]).transpose(1, 2, 0)
    east, north = (cells[:, 1] - cells[:, 0]).mean(1).T
    bottom, top = np.abs(x0 * north - y0 * east), np.abs(x1 * north - y1 * east)  # each times the height
    weights = (bottom[:, None] * (1 - _UP) + top[:, None] * _UP) * _WEIGHTS
    return _blend(_ACROSS, _UP) @ cells.reshape(-1, 4, 2), weights


def _blend(right: np.ndarray, top: np.ndarray) -> np.ndarray:
    """The share of each of a cell's corners in the points this far across it and up it."""
    return np.stack([(1 - right) * (1 - top), right * (1 - top), (1 - right) * top, right * top], -1)


def _trapezoids(lines: shapely.Geometry) -> np.ndarray:
    """The spaces between lines that meet only at their points, cut level with those points."""
    edges = Segments(lines)
    rising = edges.step[:, 1:] > 0
    low, high = np.where(rising, edges.start, edges.end), np.where(rising, edges.end, edges.start)
    levels = np.unique([low[:, 1], high[:, 1]])
    first, last = np.searchsorted(levels, [low[:, 1], high[:, 1]])

    def x_at(edge: np.ndarray, y: np.ndarray) -> np.ndarray:
        return low[edge, 0] + (y - low[edge, 1]) / edges.step[edge, 1] * edges.step[edge, 0]

    found = []
    for strips in np.array_split(np.arange(len(levels) - 1), (last - first).sum() // _CROSSINGS + 1):
        begin, end = np.clip([first, last], strips[0], strips[-1] + 1)
        edge, strip = runs(begin, end - begin)
        order = np.lexsort((x_at(edge, (levels[strip] + levels[strip + 1]) / 2), strip))
        spaces = np.array([strip[order[:-1]], edge[order[1:]], edge[order[:-1]]])
        spaces = spaces[:, np.diff(strip[order]) == 0]
        strip, right, left = spaces = spaces[:, np.lexsort(spaces)]
        # Spaces between the same two edges, in one strip after another, are one trapezoid.
        new = np.append(True, (np.diff(spaces).T != (1, 0, 0)).any(1))
        y = np.column_stack([levels[strip[new]], levels[strip[np.roll(new, -1)] + 1]])[:, :, None]
        x = x_at(np.column_stack([left[new], right[new]])[:, None], y)
        found.append(np.stack(np.broadcast_arrays(x, y), -1))
    cells = np.concatenate(found)
    return cells[
        (cells[:, :, 1, 0] - cells[:, :, 0, 0]).sum(1) * (cells[:, 1, 0, 1] - cells[:, 0, 0, 1]) > 1e-10
    ]
