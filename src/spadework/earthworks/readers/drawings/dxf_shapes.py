"""One DXF entity as points, lines and polygons."""

from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
import shapely
from ezdxf import path as paths
from ezdxf.math import Vec3

from spadework.earthworks.grid.source_drawing import MAX_COORDINATE, Role
from spadework.earthworks.readers.drawings.features import parts, widen

ANNOTATION = {
    *("TEXT", "MTEXT", "ATTDEF", "DIMENSION", "ARC_DIMENSION", "LARGE_RADIAL_DIMENSION", "LEADER"),
    *("MULTILEADER", "MLEADER", "TOLERANCE", "ACAD_TABLE", "IMAGE", "WIPEOUT", "XLINE", "RAY", "VIEWPORT"),
}
SAG = 0.003  # metres between a curve and the straight lines that stand for it
_CURVES = {"LINE", "ARC", "CIRCLE", "ELLIPSE", "SPLINE", "LWPOLYLINE", "POLYLINE"}
_SPLINE_FRAME = 16  # flags a vertex that steers a smoothed polyline but is not on it


def entity_shapes(
    entity: Any, role: Role, matrix: np.ndarray, metres: float
) -> list[tuple[shapely.Geometry, bool]] | None:
    """(geometry, is it only an outline) in the drawing's frame, or None for a kind that has no flat shape.

    `matrix` is the 4 x 4 placement of the entity's block and `metres` the size of one of the block's units.
    """
    kind, sag, outline = entity.dxftype(), SAG / max(metres, 1e-9), False
    if kind == "POINT":
        geometry = shapely.Point(_finite([entity.dxf.location])[0])
    elif kind in ("HATCH", "MPOLYGON"):
        geometry = _hatch(entity, sag)
    elif kind in ("SOLID", "TRACE", "3DFACE"):
        geometry = _area(_finite(entity.wcs_vertices()))
    elif kind in _CURVES and not (
        kind == "POLYLINE" and (entity.is_polygon_mesh or entity.is_poly_face_mesh)
    ):
        geometry, outline = _curve(entity, role, sag)
    else:
        return None
    placed = shapely.transform(geometry, lambda points: points @ matrix[:2, :2] + matrix[3, :2])
    return [(part, outline) for part in parts(placed)]


def _curve(entity: Any, role: Role, sag: float) -> tuple[shapely.Geometry, bool]:
    if entity.dxftype() == "POLYLINE":
        entity.vertices[:] = [each for each in entity.vertices if not each.dxf.flags & _SPLINE_FRAME]
    points = _flatten(paths.make_path(entity), sag)
    if len(points) < 2 or not np.ptp(points, axis=0).any():
        return shapely.MultiPoint(points[:1] if role in ("obstacle", "start") else []), False
    closed = len(points) > 3 and np.hypot(*(points[0] - points[-1])) <= min(
        sag, np.ptp(points, axis=0).max() / 1000
    )
    if closed:
        points[-1] = points[0]
    vertices = [] if role in ("boundary", "start") else _vertices(entity)
    widths = {width for vertex, _ in pairwise(vertices) for width in vertex[2:4]}
    if len(widths) > 1:
        return _tapered(entity, vertices, sag), False
    if any(widths):
        return widen(shapely.LineString(points), abs(widths.pop())), False
    return (shapely.Polygon(points), True) if closed else (shapely.LineString(points), False)


def _vertices(entity: Any) -> list[tuple[float, ...]]:
    """A flat polyline's (x, y, start width, end width, bulge), with the first repeated if it is closed."""
    dxf = entity.dxf
    if entity.dxftype() == "LWPOLYLINE":
        rows, start, end = entity.get_points("xyseb"), dxf.const_width, dxf.const_width
    elif entity.dxftype() == "POLYLINE" and entity.is_2d_polyline:
        rows = [vertex.format("xyseb") for vertex in entity.vertices]
        start, end = dxf.default_start_width, dxf.default_end_width
    else:
        return []
    rows = [(x, y, s, e, bulge) if s or e else (x, y, start, end, bulge) for x, y, s, e, bulge in rows]
    return rows + rows[:1] * entity.is_closed


def _tapered(entity: Any, vertices: list[tuple[float, ...]], sag: float) -> shapely.Geometry:
    """The area of a polyline whose width changes: a quadrilateral a piece, with bevelled corners."""
    pieces, last = [], np.zeros((0, 2))
    for (x, y, start, end, bulge), (*following, _, _, _) in pairwise(vertices):
        segment = paths.Path()
        paths.add_2d_polyline(
            segment, [(x, y, bulge), (following[0], following[1], 0)], False, entity.ocs(), 0
        )
        points = _flatten(segment, sag)
        along = np.concatenate([[0], np.hypot(*np.diff(points, axis=0).T).cumsum()])
        for (a, b), (near, far) in zip(pairwise(points), pairwise(along), strict=False):
            if far > near:
                across = (b - a)[::-1] * (1, -1) / (far - near) / 2 * [[1], [-1]]
                first, second = np.interp([near, far], along[[0, -1]], [start, end])
                opening, closing = a + across * first, b + across * second
                pieces += [np.vstack([last, opening]), np.vstack([opening, closing])]
                last = closing
    return shapely.union_all([shapely.MultiPoint(piece).convex_hull for piece in pieces])


def _hatch(entity: Any, sag: float) -> shapely.Geometry:
    """Loops alternate between filled and empty, as in the hatch's own style."""
    style = entity.dxf.hatch_style if entity.dxf.is_supported("hatch_style") else 0
    ocs, offset = entity.ocs(), entity.dxf.offset_vector if entity.dxftype() == "MPOLYGON" else Vec3()
    loops = [
        _area(_flatten(loop, sag))
        for boundary in entity.paths
        if not boundary.path_type_flags & 8  # the box round a label is no island
        for loop in paths.from_hatch_boundary_path(boundary, ocs, offset=offset).sub_paths()
    ]
    if style == 2:  # ignore islands
        return shapely.union_all(loops)
    if style == 1:  # outermost area only
        loops = [a for a in loops if sum(b.contains(a) for b in loops) <= 2]
    return reduce(shapely.symmetric_difference, loops, shapely.Polygon())


def _area(points: np.ndarray) -> shapely.Geometry:
    polygon = shapely.Polygon(points if len(points) > 2 else None)
    return shapely.make_valid(polygon, method="structure", keep_collapsed=False)


def _flatten(path: paths.Path, sag: float) -> np.ndarray:
    corners = _finite(path.control_vertices())
    if not path.has_curves:
        return corners
    size = np.ptp(corners, axis=0).max()  # bounds the work and the error where the units are wrong
    return _finite(path.flattening(np.clip(sag, size * 1e-6, size * 1e-3) or sag, segments=2))


def _finite(vertices: Any) -> np.ndarray:
    points = np.array([(vertex.x, vertex.y) for vertex in vertices], float).reshape(-1, 2)
    if not (np.abs(points) < MAX_COORDINATE).all():
        raise ValueError("a coordinate is not a finite number")
    return points
