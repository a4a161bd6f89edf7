"""What the readers of both formats hand on: shapes with roles, and a tally of all else."""

from collections import Counter
from dataclasses import dataclass, field

import shapely

from spadework.core.files import MB
from spadework.earthworks.grid.source_drawing import Role, Unit

MAX_BYTES = 100 * MB
METRES: dict[Unit, float] = {
    "mm": 0.001,
    "cm": 0.01,
    "dm": 0.1,
    "m": 1.0,
    "km": 1000.0,
    "in": 0.0254,
    "ft": 0.3048,
    "us-ft": 1200 / 3937,
    "yd": 0.9144,
}


@dataclass(frozen=True)
class Feature:
    """One point, line or polygon. Lengths are in metres, whatever frame the geometry is in."""

    role: Role
    layer: str
    where: str
    """How to find it in the file: `feature 3`, `LWPOLYLINE #2F`."""
    geometry: shapely.Geometry
    name: str = ""
    outline: bool = False
    """A polygon that is only a closed line, so that another inside it may be a hole."""
    width: float | None = None
    depth: float | None = None
    height: float | None = None
    heading: float | None = None
    """Degrees clockwise from north."""

    def __str__(self) -> str:
        name = f" {self.name[:60]!r}" if self.name else ""
        return f"{self.role}{name} ({self.where})"


@dataclass
class Drawing:
    name: str
    units: Unit | None = None
    crs: str | None = None
    features: list[Feature] = field(default_factory=list)
    layers: Counter[str] = field(default_factory=Counter)
    """Shapes on every layer, with a role or not."""
    ignored: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By (what, why)."""
    notes: list[str] = field(default_factory=list)

    def ignore(self, kind: str, layer: str, why: str) -> None:
        self.ignored[f"{kind} on {layer!r}" if layer else kind, why] += 1


def printable(text: object) -> str:
    """A name from a file, on one line and without control characters or undecodable bytes."""
    return "".join(char if char.isprintable() else " " for char in str(text)[:200]).strip()


def having(features: list[Feature], *roles: Role) -> list[Feature]:
    return [feature for feature in features if feature.role in roles]


def union(features: list[Feature], *roles: Role) -> shapely.Geometry:
    return shapely.union_all([feature.geometry for feature in having(features, *roles)])


def parts(geometry: shapely.Geometry) -> list[shapely.Geometry]:
    """The single points, lines and polygons in any geometry."""
    if hasattr(geometry, "geoms"):
        return [part for member in geometry.geoms for part in parts(member)]
    return [] if geometry.is_empty else [geometry]


def widen(line: shapely.Geometry, width: float) -> shapely.Geometry:
    """A line's area as CAD draws it: square ends and mitred corners."""
    return line.buffer(width / 2, cap_style="flat", join_style="mitre", mitre_limit=3)
