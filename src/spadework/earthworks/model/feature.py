"""The parts of the work: pits, trenches, pads and design surfaces."""

from typing import Literal, Self

from pydantic import Field, model_validator

from spadework.earthworks.model.fields import Geometry, Point
from spadework.earthworks.model.surface import Surface
from spadework.utils.settings import Settings

BULK_WIDTH = 3.4  # metres


class Feature(Settings):
    """One floor and the sides that run from it to the ground. Features of one name are measured together.

    A pit or a trench only cuts; a pad or a surface also fills. Just one of `depth`, `level` and `surface` is
    given. A pair runs from the start of `line` to its end, and without a line both are the same.
    """

    name: str = Field(max_length=2000)
    kind: Literal["pit", "trench", "pad", "surface"]
    floor: Geometry = Field(description="an area, working space included; of a surface, its outline")
    line: Geometry | None = Field(None, description="a trench's centre line")
    depth: Point | None = Field(None, description="metres below the ground at each point")
    level: Point | None = None
    surface: Surface | None = None
    balance: bool = Field(
        False, description="the level is still to be found, so that no soil leaves the site"
    )
    fall: Point = Field(
        (0.0, 0.0), description="the floor's rise per metre east and north, about its centroid"
    )
    sides: float = Field(
        0.0, ge=0, le=100, description="metres across for each metre up in cut; 0 is vertical"
    )
    fill_sides: float = Field(0.0, ge=0, le=100, description="the same in fill")
    shored: bool = False

    @model_validator(mode="after")
    def _has_a_formation(self) -> Self:
        if sum(each is not None for each in (self.depth, self.level, self.surface)) != 1:
            raise ValueError("a feature needs just one of depth, level and surface")
        if not self.floor.area:
            raise ValueError("the floor has no area")
        if self.line is not None and not (self.line.geom_type == "LineString" and self.line.length):
            raise ValueError("the centre line is not one line")
        return self

    @property
    def fills(self) -> bool:
        return self.kind in ("pad", "surface")

    @property
    def has_vertical_face(self) -> bool:
        """In cut, or in any fill."""
        return not self.sides or (self.fills and not self.fill_sides)

    @property
    def is_bulk(self) -> bool:
        """It is wide enough to drive on, and is formed before any trench or small pit is dug through it."""
        return self.fills or not self.floor.buffer(-BULK_WIDTH / 2).is_empty
