"""What a site keeps of the drawing that it came from.

Shapes are in the *site frame*: true metres from the north-west corner of tile (0, 0), x east and y south,
so the centre of tile (row, col) is at x = (col + 0.5) * tile_size, y = (row + 0.5) * tile_size.
"""

import math
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from spadework.core.settings import Settings
from spadework.tasks.earthworks.clearances import Clearances

Role = Literal["boundary", "dig", "obstacle", "no_dump", "dump_zone", "pile", "utility", "start"]
Unit = Literal["mm", "cm", "dm", "m", "km", "in", "ft", "us-ft", "yd"]


class Shape(Settings):
    """A valid geometry in the site frame. A line that was drawn with a width is stored as its area."""

    role: Role
    name: str = ""
    wkt: str


class Survey(Settings):
    name: str = ""
    depth: float = Field(1.0, gt=0, description="metres of soil that one dug tile gives")
    shapes: tuple[Shape, ...] = ()
    clearances: Clearances = Field(default_factory=Clearances)
    origin: tuple[float, float] = Field((0.0, 0.0), description="the site frame's origin in the drawing")
    east: tuple[float, float] = Field((1.0, 0.0), description="one metre east, in the drawing")
    north: tuple[float, float] = Field((0.0, 1.0), description="one metre north, in the drawing")
    units: Unit | Literal["degrees"] = Field("m", description="of the drawing's coordinates")
    crs: str | None = Field(None, description="the drawing's coordinate system, where it is known")
    notes: tuple[str, ...] = Field((), description="what was assumed, mended or left out on reading")

    def to_drawing(self, points: ArrayLike) -> np.ndarray:
        """The drawing's own coordinates of [..., 2] (x, y) points in the site frame."""
        return self.origin + (np.asarray(points) * (1, -1)) @ np.array([self.east, self.north])

    @property
    def decimals(self) -> int:
        """Decimal places that give the drawing's coordinates to a millimetre or better."""
        return max(0, math.ceil(3 - math.log10(math.hypot(*self.north) or 1) - 0.01))
