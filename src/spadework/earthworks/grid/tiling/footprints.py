"""Building footprints from a user's GeoJSON, to cut training sites from."""

from pathlib import Path

import numpy as np
import shapely

from spadework.core.errors import InputError
from spadework.core.files import PathLike
from spadework.earthworks.grid.site import naming
from spadework.earthworks.readers.drawings import geojson
from spadework.earthworks.readers.drawings.features import parts
from spadework.earthworks.readers.drawings.georeference import frame_at
from spadework.earthworks.readers.drawings.outlines import mend
from spadework.earthworks.readers.drawings.settings import DrawingSettings


def read_footprints(path: PathLike, settings: DrawingSettings | None = None) -> list[shapely.Polygon]:
    """Every polygon in the file, whatever its role, in true metres east and north of its own middle."""
    settings, footprints = settings or DrawingSettings(), []
    with naming(Path(path)):
        members, crs = geojson.load(Path(path), settings)
        for where, _, member in members:
            for shape in geojson.geometries(member, where):
                if shape.geom_type == "Polygon":
                    frame = frame_at(np.reshape(shape.bounds, (2, 2)).mean(axis=0), settings.units, crs)
                    footprints += parts(mend(frame.to_metres(shape)))
        if not footprints:
            raise InputError("it holds no polygon")
    return footprints
