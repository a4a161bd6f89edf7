"""Triangulating points, and finding the triangle under each of many."""

from itertools import pairwise

import numpy as np

TOLERANCE = 1e-6  # metres: a point this near an edge is on it
_PAIRS = 50_000  # of a face and a point or strip, taken at once; more would leave the processor's cache


def doubled_areas(corners: np.ndarray) -> np.ndarray:
    """Of [face, 3, xy] triangles in plan, positive if they run anticlockwise."""
    b, c = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]
    return b[:, 0] * c[:, 1] - b[:, 1] * c[:, 0]


def delaunay(plan: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Triangulate [n, xy] points, keeping these [m, 2] edges. Raises `RuntimeError` if it cannot.

    Returns the points, followed by any more where the edges cross, and the faces.
    """
    import pythoncdt as cdt

    mesh = cdt.Triangulation(cdt.VertexInsertionOrder.AUTO, cdt.IntersectingConstraintEdges.TRY_RESOLVE, 1e-7)
    mesh.insert_vertices(np.ascontiguousarray(plan))  # type: ignore[call-overload]
    mesh.insert_edges(np.ascontiguousarray(edges, np.uintc))  # type: ignore[call-overload]
    mesh.erase_super_triangle()
    vertices = mesh.vertices_array()
    return np.c_[vertices["x"], vertices["y"]], mesh.triangles_array()["vertices"].astype(int)


def runs(starts: np.ndarray | int, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For runs of whole numbers laid end to end: the run that each number is in, and the number."""
    run = np.repeat(np.arange(len(counts)), counts)
    return run, np.arange(len(run)) + (starts - counts.cumsum() + counts)[run]


class Triangles:
    """An index of strips that run east, each cut into cells that list the faces which touch them.

    Cuts follow the faces, not distance, so the index's size is in proportion to their number however uneven
    they are. Faces with no width in plan, such as walls, are left out.
    """

    def __init__(self, points: np.ndarray, faces: np.ndarray) -> None:
        self._origin = points[faces[0, 0], :2] if len(faces) else np.zeros(2)
        x, y = (column[faces.T.copy()] for column in (points[:, :2] - self._origin).T)  # [corner, face]
        dx, dy = x[[2, 0, 1]] - x[[1, 2, 0]], y[[2, 0, 1]] - y[[1, 2, 0]]  # of the side opposite each corner
        doubled, lengths = dx[1] * dy[2] - dy[1] * dx[2], np.sqrt(dx * dx + dy * dy)
        wide = np.abs(doubled) > TOLERANCE * lengths.max(0)
        if not wide.all():
            faces, doubled = faces[wide], doubled[wide]
            x, y, dx, dy, lengths = (each.compress(wide, axis=1) for each in (x, y, dx, dy, lengths))
        self.faces = np.where(doubled[:, None] > 0, faces, faces[:, ::-1])
        """Those with a width, anticlockwise."""
        self._heights = points[:, 2][faces]
        self._slack = TOLERANCE * lengths / np.abs(doubled)
        self._reach = self._slack.max(0)
        # A corner's barycentric weight grows at right angles to the side opposite it.
        gradients = [side / doubled for corner in (1, 2) for side in (-dy[corner], dx[corner])]
        self._planes = np.column_stack([x[0], y[0], *gradients])
        if len(faces):
            self._index(x, y)

    def _index(self, x: np.ndarray, y: np.ndarray) -> None:
        low, high = y.min(0) - TOLERANCE, y.max(0) + TOLERANCE
        self._strips, face, strip = _cut(low, high)
        edges = np.concatenate([[low.min()], self._strips, [high.max()]])
        west, east = np.empty((2, len(face)))
        for start in range(0, len(face), _PAIRS):
            part = slice(start, start + _PAIRS)
            limits = edges[strip[part]] - TOLERANCE, edges[strip[part] + 1] + TOLERANCE
            west[part], east[part] = _spans(x.take(face[part], axis=1), y.take(face[part], axis=1), *limits)
        self._west, self._width = west.min() - 1, east.max() - west.min() + 2
        self._cells, piece, cell = _cut(
            self._key(strip, west - TOLERANCE), self._key(strip, east + TOLERANCE)
        )
        self._listed = face.astype(np.int32)[piece[np.argsort(cell, kind="stable")]]
        self._counts = np.bincount(cell, minlength=len(self._cells) + 1)
        self._starts = self._counts.cumsum() - self._counts

    def _key(self, strip: np.ndarray, x: np.ndarray) -> np.ndarray:
        """The distance along all the strips, laid end to end."""
        return strip * self._width + (x - self._west)

    def levels(self, points: np.ndarray) -> np.ndarray:
        levels = np.full(len(points), np.nan)
        if not len(self.faces) or not len(points):
            return levels
        x, y = points[:, 0] - self._origin[0], points[:, 1] - self._origin[1]
        cell = self._cells.searchsorted(self._key(self._strips.searchsorted(y), x))
        counts = self._counts[cell]
        total = counts.cumsum()
        for first, last in pairwise([0, *total.searchsorted(np.arange(_PAIRS, total[-1], _PAIRS)), len(x)]):
            point, entry = runs(self._starts[cell[first:last]], counts[first:last])
            self._interpolate(levels, x, y, point + first, self._listed[entry])
        return levels

    def _interpolate(
        self, levels: np.ndarray, x: np.ndarray, y: np.ndarray, point: np.ndarray, face: np.ndarray
    ) -> None:
        """Set the level of each point that is on the face paired with it."""
        x0, y0, ux, uy, vx, vy = self._planes.take(face, axis=0).T
        dx, dy = x[point] - x0, y[point] - y0
        u, v = dx * ux + dy * uy, dx * vx + dy * vy
        least = np.minimum(np.minimum(u, v), 1 - u - v)
        near = np.flatnonzero(least >= -self._reach[face])
        weights = np.column_stack([1 - u[near] - v[near], u[near], v[near]])
        inside = least[near] >= 0
        # A face that holds the point overrules one that it only touches.
        if not inside.all():
            edge = ~inside & (weights >= -self._slack[:, face[near]].T).all(1)
            share = np.maximum(weights[edge], 0)
            levels[point[near[edge]]] = (share * self._heights[face[near[edge]]]).sum(1) / share.sum(1)
            near, weights = near[inside], weights[inside]
        levels[point[near]] = np.einsum("ij,ij->i", weights, self._heights.take(face[near], axis=0))


def _cut(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cuts across a line that split the average interval about once, or more often if there are few.

    Also gives each piece's interval, and the number of cuts before it.
    """
    ends = np.sort(np.concatenate([low, high]))
    spanned = (ends.searchsorted(np.sort(high)) - ends.searchsorted(np.sort(low))).mean()  # quicker in order
    step = max(1, int(spanned / np.clip(150_000 / len(low), 1, 16)))
    cuts = np.unique(ends[step // 2 :: step])
    first = cuts.searchsorted(low)
    return cuts, *runs(first, cuts.searchsorted(high) - first + 1)


def _spans(
    x: np.ndarray, y: np.ndarray, south: np.ndarray, north: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How far west and east each face goes between two northings. `x` and `y` are [corner, face]."""
    dx, dy = x[[1, 2, 0]] - x, y[[1, 2, 0]] - y
    crosses = (np.minimum(y, y + dy) <= north) & (np.maximum(y, y + dy) >= south)
    ends = x + dx * ((np.array([south, north])[:, None] - y) / np.where(dy == 0, np.inf, dy)).clip(0, 1)
    return np.where(crosses, ends.min(0), np.inf).min(0), np.where(crosses, ends.max(0), -np.inf).max(0)
