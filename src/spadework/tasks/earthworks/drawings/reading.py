"""Opening a drawing: the checks that come before any parsing, and the choice of reader."""

import codecs
from pathlib import Path

from spadework.core.errors import InputError
from spadework.tasks.earthworks.drawings.features import Drawing
from spadework.tasks.earthworks.drawings.settings import DrawingSettings

MAX_BYTES = 200 * 2**20


def read_features(path: Path, settings: DrawingSettings) -> Drawing:
    """Shapes in the drawing's own coordinates."""
    start, suffix = check_file(path), path.suffix.lower()
    if suffix == ".dwg" or start.startswith(b"AC10"):
        raise InputError(
            "this is a DWG file; save it as DXF in your CAD program (SAVEAS or DXFOUT), "
            "or convert it with the ODA File Converter or LibreDWG's dwg2dxf"
        )
    if suffix == ".dxf":
        from spadework.tasks.earthworks.drawings.dxf import read_dxf

        return read_dxf(path, settings, start.startswith(codecs.BOM_UTF8))
    if suffix in (".geojson", ".json"):
        from spadework.tasks.earthworks.drawings.geojson import read_geojson

        return read_geojson(path, settings)
    raise InputError("a drawing's name must end in .geojson, .json or .dxf")


def check_file(path: Path) -> bytes:
    """Refuse a missing, empty or oversized file. Returns its first bytes."""
    try:
        with path.open("rb") as file:
            start = file.read(8)
    except OSError as error:
        raise InputError(str(error.strerror)) from None
    if not start:
        raise InputError("the file is empty")
    if (size := path.stat().st_size) > MAX_BYTES:
        raise InputError(f"the file is {size / 2**20:.0f} MB; the limit is {MAX_BYTES // 2**20} MB")
    return start
