"""Ground in a DXF: faces, or else points, contours and 3D lines."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import ezdxf
import numpy as np
from ezdxf import path as paths
from ezdxf.render import MeshBuilder

from spadework.earthworks.readers.drawings.dxf_shapes import CURVES, is_polyline_mesh
from spadework.earthworks.readers.drawings.features import Drawing, Entry
from spadework.earthworks.readers.drawings.names import listed
from spadework.earthworks.readers.drawings.reading import open_drawing
from spadework.earthworks.readers.drawings.settings import Reading
from spadework.earthworks.readers.ground.source import Survey, joined
from spadework.utils.errors import InputError
from spadework.utils.words import counted

_FILLS = {"HATCH", "MPOLYGON", "SOLID", "TRACE"}
_SAG = 2e-4  # between a curve and its chords, as a share of its size
_UNREAD = "In Civil 3D, extract a surface's triangles, or export it as LandXML"


class _Piece(NamedTuple):
    """A point or a line as [point, xyz], or triangles as [face, 3, xyz]."""

    entry: Entry
    points: np.ndarray


def read_dxf(path: Path, patterns: Sequence[str]) -> Survey:
    """Without `patterns`, all layers that have heights are read."""
    drawing = open_drawing(path, Reading())
    pieces, unread = _pieces(drawing, drawing.matching(patterns) if patterns else list(drawing.layers))
    raised = {piece.entry.layer for piece in pieces if piece.points[..., 2].any()}
    if unread and (patterns or not raised):
        raise InputError(f"{unread[0]} cannot be read as ground. {_UNREAD}")
    if not pieces:
        raise InputError("it has no points, lines or faces")
    if not raised:
        layers = listed(map(repr, dict.fromkeys(piece.entry.layer for piece in pieces)))
        raise InputError(
            f"all heights are 0: {counted(len(pieces), 'shape')} on {layers}. Give the contours their "
            "elevations, or export the drawing in 3D; heights written as text are not read"
        )
    pieces = [piece for piece in pieces if patterns or piece.entry.layer in raised]
    faces = [piece for piece in pieces if piece.points.ndim == 3]
    survey = _from_faces(faces) if faces else _from_lines(pieces)
    layers = listed(map(repr, dict.fromkeys(piece.entry.layer for piece in faces or pieces)))
    if not patterns or 0 < len(faces) < len(pieces):
        survey.defaults.append(
            f"the ground is the {'faces' if faces else 'points and lines'} on {layers} (layer)"
        )
    if unread:
        survey.note(f"not read: {listed(map(str, unread), 3)}. {_UNREAD}", None, len(unread), "shapes")
    survey.units = drawing.units
    return survey


def _from_faces(pieces: list[_Piece]) -> Survey:
    corners = np.concatenate([piece.points for piece in pieces]).reshape(-1, 3)
    points, faces = np.unique(corners, axis=0, return_inverse=True)
    return Survey(points, faces.reshape(-1, 3))


def _from_lines(pieces: list[_Piece]) -> Survey:
    """A shape at 0 is ground only where 0 fits among the other heights, as a contour there does."""
    flat = np.array([not piece.points[:, 2].any() for piece in pieces])
    heights = np.unique(np.concatenate([piece.points[:, 2] for piece in pieces]))
    heights = heights[heights != 0]
    crosses = heights[0] < 0 < heights[-1]
    stray = flat & (not crosses and np.abs(heights).min() > 1.5 * np.diff(heights).max(initial=0) > 0)
    kept = [piece.points for piece, out in zip(pieces, stray, strict=True) if not out]
    survey = joined(np.zeros((0, 3)), kept)
    survey.breaklines = [line for line in survey.breaklines if len(line) > 1]
    if stray.any():
        entry, points = pieces[stray.argmax()]
        message = f"left out: {counted(int(stray.sum()), 'shape')} at height 0, such as {entry}"
        survey.note(message, points[0], stray.sum(), "shapes")
    return survey


def _pieces(drawing: Drawing, layers: list[str]) -> tuple[list[_Piece], list[Entry]]:
    """What is on these layers, in the drawing's coordinates, and what cannot be read."""
    entries = {
        id(entry): entry for layer in layers for entry in drawing.layers[layer] + drawing.guests[layer]
    }
    inserted: dict[int, list[_Piece]] = defaultdict(list)
    unread = []
    for entry in entries.values():
        try:
            found = None if entry.source is None else _vertices(entry.source[0])
        except (ezdxf.DXFError, ValueError, ArithmeticError, IndexError, TypeError) as error:
            raise InputError(f"{entry} is damaged: {error!s:.100}") from None
        if found is None:
            unread.append(entry)
        elif len(found):
            inserted[id(entry.source[1])].append(_Piece(entry, found))
    return [piece for group in inserted.values() for piece in _placed(group)], unread


def _placed(pieces: list[_Piece]) -> Iterator[_Piece]:
    """The pieces of one insertion. A flat block is a survey point's symbol, and stands for that point."""
    first = pieces[0].entry
    at = first.source[1]
    if at.layers and not any(piece.points[..., 2].any() or piece.points.ndim == 3 for piece in pieces):
        pieces = [_Piece(first._replace(layer=at.layers[-1]), np.zeros((1, 3)))]
    for entry, points in pieces:
        yield _Piece(entry, points @ at.rows[:3, :3] + at.rows[3, :3])


def _vertices(entity: Any) -> np.ndarray | None:
    """As in `_Piece`, or None for a kind that cannot be read."""
    kind = entity.dxftype()
    if kind == "POINT":
        return np.array([entity.dxf.location.xyz])
    if kind == "3DFACE":
        return _triangles([entity.wcs_vertices()])
    if kind == "MESH":
        return _triangles(MeshBuilder.from_mesh(entity).faces_as_vertices())
    if is_polyline_mesh(entity):
        return _triangles(MeshBuilder.from_polyface(entity).faces_as_vertices())
    if kind in CURVES:
        path = paths.make_path(entity)
        points = np.array([vertex.xyz for vertex in path.control_vertices()])
        if path.has_curves and (size := np.ptp(points, axis=0).max()) > 0:
            points = np.array([vertex.xyz for vertex in path.flattening(_SAG * size, segments=2)])
        return points
    return np.zeros((0, 3)) if kind in _FILLS else None


def _triangles(faces: Any) -> np.ndarray:
    """A face of four corners is split on the diagonal from its first, as CAD programs draw it."""
    fans = [(face[0].xyz, face[i - 1].xyz, face[i].xyz) for face in faces for i in range(2, len(face))]
    return np.reshape(fans, (-1, 3, 3))
