"""Field types that let a record hold geometries and arrays, and go to and from JSON with them."""

import base64
import math
import zlib
from typing import Annotated, Any

import numpy as np
import shapely
from pydantic import Field, PlainSerializer, PlainValidator

MAX_COORDINATE = 1e13
MAX_NUMBERS = 100_000_000  # in one array of a file


def _geometry(value: Any) -> shapely.Geometry:
    if isinstance(value, shapely.Geometry):
        return value
    with np.errstate(invalid="ignore"):
        found = shapely.from_wkt(value, on_invalid="ignore") if isinstance(value, str) else None
    if found is None or not (
        (np.abs(shapely.get_coordinates(found)) < MAX_COORDINATE).all() and found.is_valid
    ):
        raise ValueError("not a valid shape")
    return found


def _array(value: Any) -> np.ndarray:
    if isinstance(value, np.ndarray):
        return value
    match value:
        case {"type": "<f8" | "<f4" | "<i4" | "<i8" as kind, "shape": [*shape], "zlib": str(text)} if (
            all(type(side) is int and side >= 0 for side in shape) and math.prod(shape) <= MAX_NUMBERS
        ):
            try:
                data = zlib.decompressobj().decompress(base64.b64decode(text), 8 * math.prod(shape) + 1)
            except zlib.error:
                raise ValueError("the array is damaged") from None
            return np.frombuffer(data, kind).reshape(shape).copy()
    raise ValueError("not a packed array")


def _packed(array: np.ndarray) -> dict[str, Any]:
    text = base64.b64encode(zlib.compress(array.tobytes(), 1)).decode()
    return {"type": array.dtype.str, "shape": list(array.shape), "zlib": text}


Geometry = Annotated[
    Any, PlainValidator(_geometry), PlainSerializer(lambda shape: shapely.to_wkt(shape, -1), when_used="json")
]
"""A Shapely geometry, stored as WKT."""
Array = Annotated[np.ndarray, PlainValidator(_array), PlainSerializer(_packed, when_used="json")]
Coordinate = Annotated[float, Field(gt=-MAX_COORDINATE, lt=MAX_COORDINATE)]
Point = tuple[Coordinate, Coordinate]
