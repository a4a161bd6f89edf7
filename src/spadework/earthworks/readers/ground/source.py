"""What a user says about a survey's file, and what the file itself holds."""

import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field, field_validator

from spadework.earthworks.model.fields import Point
from spadework.earthworks.model.finding import Finding
from spadework.earthworks.model.frame import GivenCrs, GivenUnit, Unit, unit_named
from spadework.utils.files import MB
from spadework.utils.settings import Settings

MAX_POINTS = 2_000_000
MAX_BYTES = 300 * MB  # of a text file
Name = Annotated[str, Field(coerce_numbers_to_str=True)]


class SurfaceSource(Settings):
    file: Name = Field(description="LandXML, a point file, a grid, a point cloud or a DXF")
    surface: Name | None = Field(None, description="of a LandXML file that holds several")
    network: Name | None = Field(None, description="one pipe network of a LandXML file; default all")
    layer: tuple[Name, ...] = Field((), description="of a DXF; default all that have heights")
    columns: str | None = Field(None, description="of a point file, such as PENZD, PNEZD or ENZ")
    classes: tuple[int, ...] = Field((2,), min_length=1, description="of a point cloud; 2 is ground")
    units: GivenUnit = Field(None, description="of the coordinates, in place of the file's own")
    height_units: GivenUnit = Field(None, description="where they differ from `units`")
    crs: GivenCrs = Field(None, description="such as EPSG:3067, or `none`, in place of the file's own")
    drop: tuple[Point | Name, ...] = Field((), description="points to leave out, by name or as [x, y]")
    accept: tuple[Point | Name, ...] = Field((), description="apparent blunders that are right, or `all`")

    @field_validator("layer", "classes", "drop", "accept", mode="before")
    @classmethod
    def _one_or_more(cls, value: Any) -> Any:
        return value if isinstance(value, list | tuple) else [value]

    @field_validator("columns")
    @classmethod
    def _one_letter_a_column(cls, value: str | None) -> str | None:
        if value is None:
            return None
        letters = re.sub(r"[\s,;]", "", value.upper()).translate(str.maketrans("XYH", "ENZ"))
        if not re.fullmatch(r"[PENZD_-]+", letters) or any(letters.count(each) != 1 for each in "ENZ"):
            raise ValueError("give a letter a column: P name, E easting, N northing, Z height, D any other")
        return letters


class Grid(NamedTuple):
    heights: np.ndarray
    matrix: np.ndarray
    """Takes (column, row, 1) to the centre of a cell."""


@dataclass
class Survey:
    """A file's ground, in its own coordinates and units."""

    points: np.ndarray
    """[point, (east, north, up)]. Of a grid, its corners."""
    faces: np.ndarray | None = None
    breaklines: list[np.ndarray] = field(default_factory=list)
    """Each as the indices of its points."""
    boundaries: list[tuple[np.ndarray, bool]] = field(default_factory=list)
    """Rings in plan, each with whether the ground is inside it. Later ones overrule earlier ones."""
    grid: Grid | None = None
    names: list[str] = field(default_factory=list)
    units: Unit | None = None
    height_units: Unit | None = None
    crs: str | None = None
    columns: str | None = None
    """Of a point file, as read."""
    order_known: bool = True
    """False if the first two coordinates may just as well be north and east."""
    defaults: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    """Placed in the file's coordinates."""

    def keep(self, kept: np.ndarray) -> None:
        """Leave out the points that are not marked, and their faces. Lines are joined up past them."""
        index = kept.cumsum() - 1
        self.points = self.points[kept]
        self.names = list(itertools.compress(self.names, kept))
        self.breaklines = [index[line[kept[line]]] for line in self.breaklines]
        if self.faces is not None:
            self.faces = index[self.faces[kept[self.faces].all(1)]]

    def note(self, message: str, at: np.ndarray | None, value: float, unit: str) -> None:
        place = None if at is None else (at[0], at[1])
        self.findings.append(
            Finding(rule="ground", severity="warning", message=message, place=place, value=value, unit=unit)
        )


Window = Callable[[Survey], np.ndarray | None]
"""From a file's corners and system to [(west, south), (east, north)] round the work, in its coordinates."""


def joined(points: np.ndarray, lines: list[np.ndarray]) -> Survey:
    """A survey of loose points, and of lines that its faces must not cross."""
    ends = len(points) + np.cumsum([len(line) for line in lines], dtype=int)
    indices = [np.arange(end - len(line), end) for line, end in zip(lines, ends, strict=True)]
    return Survey(np.concatenate([points, *lines]), breaklines=indices)


def mapped(points: np.ndarray, crs: str | None) -> Survey:
    """A survey whose system may also give the unit of heights, or be a local grid with only a unit."""
    if not crs:
        return Survey(points)
    import pyproj

    try:
        system = pyproj.CRS(crs)
    except pyproj.exceptions.CRSError:
        return Survey(points, crs=crs)  # refused later, unless the user overrules it
    up = next((unit_named(axis.unit_name) for axis in system.axis_info if axis.direction == "up"), None)
    if system.is_engineering:
        return Survey(points, units=unit_named(system.axis_info[0].unit_name), height_units=up)
    # The code counts, since the writer's database may define it in other words than ours does.
    code = system.to_2d().to_json_dict().get("id")
    return Survey(points, crs=f"{code['authority']}:{code['code']}" if code else crs, height_units=up)


def overruled(survey: Survey, source: SurfaceSource) -> Survey:
    """With the user's units and system in place of the file's."""
    if source.units and survey.height_units == survey.units != source.units:
        survey.height_units = None
    survey.units = source.units or survey.units
    survey.height_units = source.height_units or survey.height_units
    survey.crs = None if (source.crs or "").lower() == "none" else source.crs or survey.crs
    return survey
