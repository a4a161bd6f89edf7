"""What a site keeps of the drawing that it came from.

Shapes are in the *site frame*: true metres from the north-west corner of tile (0, 0), x east and y south,
so the centre of tile (row, col) is at x = (col + 0.5) * tile_size, y = (row + 0.5) * tile_size.
"""

from typing import Literal

import numpy as np
from pydantic import Field

from spadework.core.settings import Settings
from spadework.tasks.earthworks.clearances import Clearances

Role = Literal["boundary", "dig", "obstacle", "no_dump", "dump_zone", "pile", "utility", "start"]


class Shape(Settings):
    role: Role
    name: str = ""
    wkt: str


class Survey(Settings):
    name: str = ""
    depth: float = Field(1.0, gt=0, description="metres of soil that one dug tile gives")
    shapes: tuple[Shape, ...] = ()
    clearances: Clearances = Field(default_factory=Clearances)
    origin: tuple[float, float] = Field((0.0, 0.0), description="the site frame's origin in the drawing")

    def to_drawing(self, points: np.ndarray) -> np.ndarray:
        """The drawing's own coordinates of [n, 2] (x, y) points in the site frame."""
        return self.origin + np.asarray(points) * (1, -1)
