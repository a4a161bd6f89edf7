"""Surfaces: the level of the ground, or of a design, at any point."""

from typing import Literal

import numpy as np
import shapely

from spadework.core.settings import Settings
from spadework.earthworks.model.fields import Coordinate


class Level(Settings):
    """Level ground without end."""

    kind: Literal["level"] = "level"
    level: Coordinate = 0.0

    def levels(self, points: np.ndarray) -> np.ndarray:
        """The level at each of [n, 2] points, or NaN where the surface has none."""
        return np.full(len(points), float(self.level))

    @property
    def outline(self) -> shapely.Geometry | None:
        """The area that the surface covers, or None if it has no edge."""
        return None

    def cropped(self, area: shapely.Geometry) -> "Level":
        """A surface with the same levels over `area`, and as little else as is easy."""
        return self


Surface = Level
