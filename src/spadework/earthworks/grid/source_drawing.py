"""What a site keeps of the drawing that it came from.

Shapes are in the *site frame*: true metres from the north-west corner of tile (0, 0), x east and y south,
so the centre of tile (row, col) is at x = (col + 0.5) * tile_size, y = (row + 0.5) * tile_size.
"""

import math
from typing import TYPE_CHECKING, Annotated, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from spadework.earthworks.model.fields import MAX_COORDINATE, Point
from spadework.earthworks.model.frame import Unit
from spadework.earthworks.readers.drawings.names import Role
from spadework.utils.errors import InputError
from spadework.utils.settings import Settings

if TYPE_CHECKING:
    import shapely

Words = Annotated[str, Field(max_length=2000)]


class Shape(Settings):
    """A valid geometry in the site frame. A line that was drawn with a width is stored as its area."""

    role: Role
    name: Words = ""
    wkt: str

    def geometry(self) -> "shapely.Geometry":
        import shapely

        try:
            with np.errstate(invalid="ignore"):
                found = shapely.from_wkt(self.wkt)
            sound = (np.abs(shapely.get_coordinates(found)) < MAX_COORDINATE).all()
        except (shapely.errors.ShapelyError, NotImplementedError, ValueError):
            sound = False
        if not (sound and (self.role == "start" or found.is_valid)):
            raise InputError(f"the site's {self.role} shape is damaged: {self.wkt!r:.60}")
        return found


class Clearances(Settings):
    """In metres. A structure is any obstacle, and all ground outside the boundary.

    The benchmark's rules ignore these. `bulking` gives piles their heights, and the check in metres holds a
    plan that is `on_site` to the rest.
    """

    track_to_structure: float = Field(
        0.5, ge=0, le=20, description="from the machine's outline to a structure"
    )
    track_to_pit: float = Field(1.0, ge=0, le=20, description="from the machine's outline to a pit's edge")
    spoil_to_structure: float = Field(1.0, ge=0, le=20, description="from spoil to a structure")
    spoil_to_pit: float = Field(1.0, ge=0, le=20, description="from spoil to a pit's edge")
    tail_swing: float | None = Field(
        None, ge=0, le=20, description="radius kept free of structures and piles"
    )
    utility_buffer: float = Field(
        1.0, ge=0, le=20, description="no digging, spoil or tracks this near a utility"
    )
    cross_utilities: bool = Field(False, description="let the machine drive inside a utility's buffer")
    pile_height: float = Field(3.0, gt=0, le=1000, description="the highest pile, after bulking")
    bulking: float = Field(1.25, ge=1, le=3, description="loose volume over volume in the ground")


class SourceDrawing(Settings):
    name: Words = ""
    depth: float = Field(1.0, ge=0.01, le=30, description="metres of soil that one dug tile gives")
    shapes: tuple[Shape, ...] = ()
    clearances: Clearances = Field(default_factory=Clearances)
    origin: Point = Field((0.0, 0.0), description="the site frame's origin in the drawing")
    east: Point = Field((1.0, 0.0), description="one metre east, in the drawing")
    north: Point = Field((0.0, 1.0), description="one metre north, in the drawing")
    units: Unit | Literal["degrees"] = Field("m", description="of the drawing's coordinates")
    crs: str | None = Field(
        None, max_length=10_000, description="the drawing's coordinate system, where it is known"
    )
    notes: tuple[Words, ...] = Field((), description="what was assumed, mended or left out on reading")

    @model_validator(mode="after")
    def _spans_a_plane(self) -> Self:
        if abs(self.east[0] * self.north[1] - self.east[1] * self.north[0]) < 1e-15:
            raise ValueError("east and north must be two different directions")
        return self

    def to_drawing(self, points: ArrayLike) -> np.ndarray:
        """The drawing's own coordinates of [..., 2] (x, y) points in the site frame."""
        return self.origin + (np.asarray(points) * (1, -1)) @ np.array([self.east, self.north])

    @property
    def decimals(self) -> int:
        """Decimal places that give the drawing's coordinates to a millimetre or better."""
        return max(0, math.ceil(3 - math.log10(math.hypot(*self.north)) - 0.01))
