"""One DXF entity as points, lines and polygons."""

import math
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import shapely
from ezdxf import path as paths
from ezdxf.math import Vec3

from spadework.earthworks.model.fields import MAX_COORDINATE
from spadework.earthworks.readers.drawings.features import mend, widen

ANNOTATION = {
    *("TEXT", "MTEXT", "ATTDEF", "DIMENSION", "ARC_DIMENSION", "LARGE_RADIAL_DIMENSION", "LEADER"),
    *("MULTILEADER", "MLEADER", "TOLERANCE", "ACAD_TABLE", "IMAGE", "WIPEOUT", "XLINE", "RAY", "VIEWPORT"),
}
SAG = 0.003  # metres between a curve and the straight lines that stand for it
CURVES = {"LINE", "ARC", "CIRCLE", "ELLIPSE", "SPLINE", "LWPOLYLINE", "POLYLINE"}
_SPLINE_FRAME = 16  # flags a vertex that steers a smoothed polyline but is not on it


class Shape(NamedTuple):
    """The fields mean what they do in `Drawn`."""

    geometry: shapely.Geometry
    outline: bool = False
    pen: float = 0.0
    strip: shapely.Geometry | None = None
    tapered: bool = False


def entity_shape(entity: Any, metres: float) -> Shape | None:
    """None for a kind that has no flat shape. `metres` is the size of one of the entity's units."""
    kind, sag = entity.dxftype(), SAG / max(metres, 1e-9)
    if kind == "POINT":
        return Shape(shapely.Point(_finite([entity.dxf.location])[0]))
    if kind == "LINE":
        return _line(_finite([entity.dxf.start, entity.dxf.end]), sag)
    if kind == "CIRCLE" and entity.dxf.radius and not entity.ocs().transform:
        return Shape(_circle(_finite([entity.dxf.center])[0], abs(entity.dxf.radius), sag), True)
    if kind in ("HATCH", "MPOLYGON"):
        return Shape(_hatch(entity, sag))
    if kind in ("SOLID", "TRACE", "3DFACE"):
        return Shape(_area(_finite(entity.wcs_vertices())))
    if kind == "MLINE":
        return _multiline(entity, sag)
    if kind in CURVES and not is_polyline_mesh(entity):
        return _curve(entity, sag)
    return None


def is_polyline_mesh(entity: Any) -> bool:
    return entity.dxftype() == "POLYLINE" and (entity.is_polygon_mesh or entity.is_poly_face_mesh)


def _line(points: np.ndarray, sag: float) -> Shape:
    if len(points) < 2 or (points == points[0]).all():
        return Shape(shapely.MultiPoint(points[:1]))
    if len(points) > 3 and math.dist(points[0], points[-1]) <= min(sag, np.ptp(points, axis=0).max() / 1000):
        return Shape(shapely.polygons(points[:-1]), True)
    return Shape(shapely.linestrings(points))


def _circle(centre: np.ndarray, radius: float, sag: float) -> shapely.Geometry:
    """A polygon with the circle's own area."""
    if not radius < MAX_COORDINATE:
        raise ValueError("the radius is not a finite number")
    step = math.tau / min(max(4 * math.ceil(math.pi / 4 * math.sqrt(radius / sag / 2)), 16), 2048)
    turns = np.exp(1j * np.arange(0, math.tau - step / 2, step)).view(float).reshape(-1, 2)
    return shapely.polygons(centre + turns * radius * math.sqrt(step / math.sin(step)))


def _multiline(entity: Any, sag: float) -> Shape:
    """The line midway between the outermost two, with their distance apart as its width."""
    points, width = [], 0.0
    for vertex in entity.vertices:
        offsets = [each[0] for each in vertex.line_params if each] or [0]
        points.append(vertex.location + vertex.miter_direction * (min(offsets) + max(offsets)) / 2)
        width = width or np.ptp(offsets) * vertex.miter_direction.cross(vertex.line_direction).magnitude
    return _wide(_finite(points + points[:1] * entity.is_closed), float(width), sag)


def _curve(entity: Any, sag: float) -> Shape:
    if entity.dxftype() == "POLYLINE":
        entity.vertices[:] = [each for each in entity.vertices if not each.dxf.flags & _SPLINE_FRAME]
    points, vertices = _flatten(paths.make_path(entity), sag), _vertices(entity)
    if len(vertices) and not len(points):
        points = _finite([entity.ocs().to_wcs(Vec3(vertices[0][:2]))])
    widths = {width for vertex, _ in pairwise(vertices) for width in vertex[2:4]}
    shape = _wide(points, max(widths, default=0), sag)
    return shape._replace(strip=_tapered(entity, vertices, sag), tapered=True) if len(widths) > 1 else shape


def _wide(points: np.ndarray, width: float, sag: float) -> Shape:
    shape = _line(points, sag)
    if not (0 < width < MAX_COORDINATE and shape.geometry.length):
        return shape
    return shape._replace(
        pen=width, strip=widen(shape.geometry.boundary if shape.outline else shape.geometry, width)
    )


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
    rows = [(x, y, max(s, 0), max(e, 0), bulge) for x, y, s, e, bulge in rows]  # QGIS writes -1 for none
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
    return mend(shapely.Polygon(points if len(points) > 2 else None))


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
