"""Sites from drawings: GeoJSON and DXF. The geometry libraries load only when a drawing is read."""

from pathlib import Path

from spadework.core.files import PathLike
from spadework.earthworks.grid.machine import MachineLike, load_machine
from spadework.earthworks.grid.tiling.imported import Imported
from spadework.earthworks.readers.drawings.settings import DrawingSettings

__all__ = ["SUFFIXES", "DrawingSettings", "Imported", "read_drawing"]

SUFFIXES = (".geojson", ".json", ".dxf", ".dwg")  # a DWG file is answered with how to convert it


def read_drawing(
    path: PathLike, settings: DrawingSettings | None = None, machine: MachineLike | None = None
) -> Imported:
    """The site in a drawing, with a start for `machine` (default: tracked). Raises `InputError`."""
    from spadework.earthworks.grid.site import naming
    from spadework.earthworks.grid.tiling.build import build_site
    from spadework.earthworks.readers.drawings.reading import read_features

    settings, machine = settings or DrawingSettings(), load_machine(machine or "tracked")
    with naming(Path(path)):
        return build_site(read_features(Path(path), settings), settings, machine)
