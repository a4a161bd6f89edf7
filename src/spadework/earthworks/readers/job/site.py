"""The ground and the layout of a job's site."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import shapely

from spadework.core.errors import InputError
from spadework.core.settings import Settings, unknown
from spadework.earthworks.model.fields import Coordinate
from spadework.earthworks.model.finding import Finding
from spadework.earthworks.model.frame import Frame
from spadework.earthworks.model.job import Shape
from spadework.earthworks.model.surface import Level, Surface
from spadework.earthworks.readers.drawings.features import Drawn
from spadework.earthworks.readers.drawings.settings import Names


class _Unsurveyed(Settings):
    level: Coordinate = 0.0
    layer: Names = ()


class Files:
    """Reads a job's surveys and designs into one frame, and gathers what the readers have to say.

    Without a drawing, the first file that is read sets the frame.
    """

    def __init__(self, folder: Path, frame: Frame | None) -> None:
        self.folder, self.frame = folder, frame
        self.findings: list[Finding] = []
        self.defaults: list[str] = []

    def ground(
        self, given: Mapping[str, Any], drawing: Path | None, near: shapely.Geometry | None
    ) -> Surface:
        if not given:
            self.defaults.append("The ground is level, at a height of 0 (ground)")
            return Level()
        if sum(key in given for key in ("level", "layer", "file")) != 1:
            other = next((key for key in given if key not in ("level", "layer", "file")), None)
            hint = (
                f" ({unknown('key', other, ['level', 'layer', 'file'])})" if other and len(given) == 1 else ""
            )
            raise InputError(f"ground needs just one of level, layer and file{hint}")
        if "file" in given:
            return self.surface(given, near)
        plain = _section(_Unsurveyed, given, "ground")
        if not plain.layer:
            return Level(level=plain.level)
        if drawing is None or self.frame is None or drawing.suffix.lower() != ".dxf":
            raise InputError("ground.layer needs a DXF drawing")
        from spadework.earthworks.readers.ground import read_layer_surface

        return self._noted(read_layer_surface(drawing, plain.layer, self.frame, near))

    def surface(self, given: Mapping[str, Any], near: shapely.Geometry | None = None) -> Surface:
        from spadework.earthworks.readers.ground import SurfaceSource, read_surface

        return self._noted(
            read_surface(_section(SurfaceSource, given, "surface"), self.folder, self.frame, near)
        )

    def pipes(self, given: Mapping[str, Any]) -> Any:
        from spadework.earthworks.readers.ground import SurfaceSource, read_pipes

        found = read_pipes(_section(SurfaceSource, given, "pipes"), self.folder, self.frame)
        self.frame = found.frame
        return found.pipes

    def _noted(self, surveyed: Any) -> Surface:
        self.frame = surveyed.frame
        self.findings += surveyed.findings
        self.defaults += surveyed.defaults
        return surveyed.surface


def named(shapes: Iterable[Drawn]) -> tuple[Shape, ...]:
    return tuple(Shape(name=each.name, geometry=each.geometry) for each in shapes)


def surroundings(shapes: Iterable[shapely.Geometry | None]) -> shapely.Geometry:
    """The area over which a job needs the ground."""
    return shapely.GeometryCollection([each for each in shapes if each is not None]).convex_hull


def _section(kind: Any, given: Mapping[str, Any], name: str) -> Any:
    try:
        return kind.read(given)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
