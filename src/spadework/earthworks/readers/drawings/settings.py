"""What a user can say about a drawing that the drawing does not say itself."""

import re
import typing
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from pydantic import Field, field_validator

from spadework.core.settings import Settings
from spadework.earthworks.grid.clearances import Clearances
from spadework.earthworks.grid.geometry import TILE_SIZE
from spadework.earthworks.grid.source_drawing import Role, Unit

ROLES: tuple[Role, ...] = typing.get_args(Role)
_ROLE_NAMES = {
    name.replace("_", ""): role for role in ROLES for name in (role, f"{role}s".replace("ys", "ies"))
}
_SPELLINGS = {
    "millimetre": "mm",
    "centimetre": "cm",
    "decimetre": "dm",
    "metre": "m",
    "kilometre": "km",
    "inch": "in",
    "inche": "in",
    "foot": "ft",
    "feet": "ft",
    "yard": "yd",
}


class DrawingSettings(Settings):
    units: Unit | None = Field(None, description="of the coordinates, in place of the file's own")
    crs: str | None = Field(None, description="coordinate system, such as EPSG:3067, in place of the file's")
    layers: dict[str, Role | Literal["ignore"]] = Field({}, description="roles of other names: NAME=ROLE")
    role_property: str = Field("role", description="the GeoJSON property that names a feature's layer")
    depth: float | None = Field(None, ge=0.01, le=30, description="metres; default the drawing's, else 1")
    trench_width: float | None = Field(None, gt=0, le=100, description="metres, for dig lines with no width")
    pile_height: float = Field(1.0, gt=0, le=100, description="metres, for piles with no height")
    tile_size: float = Field(TILE_SIZE, ge=0.05, le=10, description="metres")
    margin: float | None = Field(
        None, gt=0, le=5000, description="metres of ground kept round the work; default all of the boundary"
    )
    gap: float = Field(0.05, ge=0, le=5, description="metres: line ends this close are joined")
    clearances: Clearances = Field(default_factory=Clearances)

    def role_of(self, layer: str) -> Role | None:
        name = plain(layer)
        given = next((role for key, role in self.layers.items() if plain(key) == name), name)
        return _ROLE_NAMES.get(given.replace("_", ""))

    @field_validator("units", mode="before")
    @classmethod
    def _short_unit(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        return _SPELLINGS.get(value.lower().replace("meter", "metre").removesuffix("s"), value.lower())

    @field_validator("crs", mode="before")
    @classmethod
    def _epsg_number(cls, value: Any) -> Any:
        return f"EPSG:{value}" if str(value).isdigit() else value

    @field_validator("layers", mode="before")
    @classmethod
    def _names_to_roles(cls, value: Any) -> Any:
        return dict(_pairs(value)) if isinstance(value, Mapping) else value


def plain(name: str) -> str:
    """Names match in any letter case, with spaces, hyphens and underscores alike."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def _pairs(layers: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """(name, role) from NAME=ROLE or ROLE=NAMES. A dot in a name arrives as a nested mapping."""
    for key, value in layers.items():
        name = f"{prefix}{key}"
        if isinstance(value, Mapping):
            yield from _pairs(value, f"{name}.")
        elif plain(name) in ROLES and plain(str(value)) not in (*ROLES, "ignore"):
            yield from ((str(each), plain(name)) for each in (value if isinstance(value, list) else [value]))
        else:
            yield name, plain(str(value))
