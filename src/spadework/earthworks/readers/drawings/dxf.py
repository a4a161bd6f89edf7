"""DXF: model space, with its blocks opened."""

import logging
import math
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import ezdxf
import numpy as np
import shapely
from ezdxf.entities import DXFTagStorage
from ezdxf.math import Matrix44

from spadework.core.errors import InputError
from spadework.earthworks.grid.source_drawing import Unit
from spadework.earthworks.readers.drawings.dxf_shapes import ANNOTATION, entity_shapes
from spadework.earthworks.readers.drawings.features import METRES, Drawing, Feature, printable
from spadework.earthworks.readers.drawings.settings import DrawingSettings, plain

INSUNITS: dict[int, Unit] = {
    1: "in",
    2: "ft",
    4: "mm",
    5: "cm",
    6: "m",
    7: "km",
    10: "yd",
    14: "dm",
    21: "us-ft",
}
MAX_ENTITIES = 500_000  # with every block opened
MAX_NESTING = 32


@dataclass(frozen=True)
class _Insertion:
    """Where a block's entities go, and the layer that those on layer 0 take."""

    matrix: Matrix44
    layer: str = "0"
    block: str = ""
    handle: str = ""


def read_dxf(path: Path, settings: DrawingSettings, marked: bool) -> Drawing:
    """`marked` says that the file starts with a byte-order mark, which ezdxf does not expect."""
    logging.getLogger("ezdxf").addHandler(logging.NullHandler())
    try:
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as text:  # as Notepad leaves it
            document = ezdxf.read(text) if marked else ezdxf.readfile(path)
        space = document.modelspace()
    except Exception as error:  # ezdxf meets a damaged file with whatever its parser happens to raise
        cause = printable(str(error).replace(f"File '{path}'", "it")).rstrip(".") or "it ends too early"
        raise InputError(f"not a readable DXF file: {cause:.150}; save it again from a CAD program") from None
    drawing = Drawing(printable(path.stem), units=INSUNITS.get(document.header.get("$INSUNITS", 0)))
    if (count := _count(space, {}, 0)) > MAX_ENTITIES:
        raise InputError(f"with its blocks opened it has {count:,} entities; the limit is {MAX_ENTITIES:,}")
    _Reader(drawing, settings).read(space, _Insertion(Matrix44()))
    for layout in document.layouts:
        for entity in () if layout.is_modelspace else layout:
            if entity.dxftype() != "VIEWPORT":
                drawing.ignore(entity.dxftype(), _layer(entity), "in paper space")
    used = {feature.layer.casefold() for feature in drawing.features}
    for layer in document.layers:
        if layer.dxf.name.casefold() in used and (layer.is_off() or layer.is_frozen()):
            drawing.notes.append(f"layer {layer.dxf.name!r} is hidden in the drawing, but was read")
    return drawing


class _Reader:
    def __init__(self, drawing: Drawing, settings: DrawingSettings) -> None:
        self.drawing, self.settings, self.role = drawing, settings, cache(settings.role_of)

    def read(self, entities: Any, at: _Insertion) -> None:
        for entity in entities:
            kind, layer = entity.dxftype(), _layer(entity)
            # A symbol that stands on an obstacle layer blocks, whatever layers it was drawn on.
            if layer == "0" or (self.role(at.layer) == "obstacle" and not self.role(layer)):
                layer = at.layer
            if entity.dxf.is_supported("invisible") and entity.dxf.invisible:
                self.drawing.ignore(kind, layer, "invisible")
            elif kind == "INSERT":
                self.insert(entity, layer, at)
            else:
                self.shape(entity, layer, at)

    def insert(self, entity: Any, layer: str, at: _Insertion) -> None:
        block, name = entity.block(), entity.dxf.name
        if block is None or block.block.is_xref:
            self.drawing.ignore(f"block {name!r}", layer, "not in this file")
            self.drawing.notes.append(f"block {name!r} is not in this file; bind it if it holds any shape")
            return
        for copy in entity.multi_insert() if entity.mcount > 1 else [entity]:
            matrix = copy.matrix44() @ at.matrix
            self.read(
                block, _Insertion(matrix, layer, at.block or printable(name), at.handle or entity.dxf.handle)
            )

    def shape(self, entity: Any, layer: str, at: _Insertion) -> None:
        kind, drawing = entity.dxftype(), self.drawing
        drawing.layers[layer] += 1
        if not (role := self.role(layer)):
            return drawing.ignore(kind, layer, "no role")
        if kind in ANNOTATION:
            return drawing.ignore(kind, layer, "annotation")
        where = f"{kind} in INSERT #{at.handle}" if at.block else f"{kind} #{entity.dxf.handle}"
        name = at.block if at.block[:1] not in ("", "*") else "" if plain(layer) == role else layer
        blank = Feature(role, layer, where, None, name)
        matrix = np.array(list(at.matrix.rows()))
        metres = METRES[self.settings.units or drawing.units or "m"] * math.hypot(*matrix[:2, :2].flat)
        try:
            shapes = entity_shapes(entity, role, matrix, metres)
        except (
            ezdxf.DXFError,
            ValueError,
            ArithmeticError,
            IndexError,
            shapely.errors.ShapelyError,
        ) as error:
            raise InputError(f"{blank} is damaged: {error!s:.100}") from None
        if shapes is None:
            drawing.ignore(kind, layer, "not a kind that can be read")
            drawing.notes.append(
                f"a {kind} on layer {layer!r} was NOT read; explode it into lines if it matters"
            )
        elif not shapes:
            drawing.ignore(kind, layer, "no size")
        drawing.features += [replace(blank, geometry=each, outline=outline) for each, outline in shapes or ()]


def _layer(entity: Any) -> str:
    """Objects that ezdxf does not know, such as Civil 3D's pipes, have a layer too."""
    unknown = isinstance(entity, DXFTagStorage)
    name = entity.graphic_properties().get("layer", "0") if unknown else entity.dxf.layer
    return printable(ezdxf.decode_dxf_unicode(name))


def _count(entities: Any, known: dict[str, int], depth: int) -> int:
    """Entities with every block opened, without opening any."""
    total = len(entities)
    for insert in entities.query("INSERT"):
        name, block = insert.dxf.name, insert.block()
        if depth > MAX_NESTING:
            raise InputError(f"block {name!r} contains itself, or is nested over {MAX_NESTING} deep")
        if name not in known:
            known[name] = 0 if block is None else _count(block, known, depth + 1)
        total += insert.mcount * (known[name] + 1) - 1
    return total
