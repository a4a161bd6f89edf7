"""Sites from drawings: GeoJSON and DXF. The geometry libraries load only when a drawing is read."""

from pathlib import Path

from spadework.core.files import PathLike
from spadework.tasks.earthworks.drawings.imported import Imported
from spadework.tasks.earthworks.drawings.settings import DrawingSettings
from spadework.tasks.earthworks.machine import MachineLike, load_machine

__all__ = ["SUFFIXES", "DrawingSettings", "Imported", "read_drawing"]

SUFFIXES = (".geojson", ".json", ".dxf", ".dwg")  # a DWG file is answered with how to convert it


def read_drawing(
    path: PathLike, settings: DrawingSettings | None = None, machine: MachineLike | None = None
) -> Imported:
    """The site in a drawing, with a start for `machine` (default: tracked). Raises `InputError`."""
    from spadework.tasks.earthworks.drawings.build import build_site
    from spadework.tasks.earthworks.drawings.reading import read_features
    from spadework.tasks.earthworks.site import naming

    settings, machine = settings or DrawingSettings(), load_machine(machine or "tracked")
    with naming(Path(path)):
        return build_site(read_features(Path(path), settings), settings, machine)
