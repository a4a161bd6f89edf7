"""The cut-and-fill map as a GeoTIFF: one band of depths, positive in cut and negative in fill."""

import math
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely
import tifffile

from spadework.earthworks.planning.design import Design
from spadework.earthworks.planning.quantities import Quantities
from spadework.earthworks.planning.raster import EVEN_POINTS
from spadework.earthworks.planning.volumes import cut_depths
from spadework.earthworks.reports.coordinates import Coordinates
from spadework.earthworks.reports.equipment import design_and_notes
from spadework.earthworks.reports.protect import stamp
from spadework.utils.errors import InputError

if TYPE_CHECKING:
    from spadework.earthworks.reports.report import Report

NO_DATA = -9999.0
TILE = 256  # pixels a side
_SIZES = np.outer([0.01, 0.1, 1, 10, 100], [1, 2, 5]).ravel()[2:]  # metres that a pixel may have
_WORKED_PIXELS, _PIXELS = 600_000, 200_000_000  # at most: on the work, and in the whole rectangle


def write(source: "Report | Quantities", path: Path) -> None:
    """A pixel has its mean depth, as `quantities` measures it, so depths times areas add up to volumes."""
    design, notes = design_and_notes(source)
    coordinates = Coordinates.of_system(design.job.frame)
    raster = _Raster(design, coordinates)
    (west, north), (across, down) = raster.corner.tolist(), np.abs(raster.step).tolist()
    about = f"Cut (+) and fill (-) in {coordinates.height_unit}, below any topsoil. {' '.join(notes)}"
    tifffile.imwrite(
        path,
        raster.tiles(),
        shape=raster.shape,
        dtype=np.float32,
        tile=(TILE, TILE),
        compression="zlib",
        metadata=None,
        software="spadework",
        description=f"{stamp('design')}. {about}".encode(),
        extratags=[
            (33550, "d", 3, (across, down, 0.0), True),  # ModelPixelScale
            (33922, "d", 6, (0.0, 0.0, 0.0, west, north, 0.0), True),  # ModelTiepoint
            (42113, "s", 0, f"{NO_DATA:g}", True),  # GDAL_NODATA
            *_system_tags(design.job.frame.crs),
        ],
    )


class _Raster:
    """Pixels that are square on the ground, in rows along the drawing's x axis, from the north-west."""

    def __init__(self, design: Design, coordinates: Coordinates) -> None:
        self.design, self.coordinates = design, coordinates
        work = shapely.union_all(design.extents)
        size = _SIZES[(work.area < _WORKED_PIXELS * _SIZES**2) & (work.envelope.area < _PIXELS * _SIZES**2)][
            0
        ]
        self.step = size * coordinates.scale / np.hypot(*np.transpose(coordinates.frame.matrix)) * (1, -1)
        placed = coordinates.plan(shapely.get_coordinates(work)) / self.step
        first = np.floor(placed.min(0)) - 1
        self.corner = first * self.step
        self.shape = tuple((np.ceil(placed.max(0)) - first + 1).astype(int)[::-1].tolist())

        def in_pixels(shapes: Any) -> Any:
            return shapely.transform(shapes, lambda xy: coordinates.plan(xy) / self.step - first)

        self.work = in_pixels(work)
        shapely.prepare(self.work)
        edges = in_pixels(shapely.boundary([*design.extents, *(each.floor for each in design.job.features)]))
        self.on_edges = np.unique(np.floor(shapely.get_coordinates(shapely.segmentize(edges, 0.1))) @ [1, 1j])

    def tiles(self) -> Iterator[bytes]:
        empty = zlib.compress(np.full(TILE * TILE, NO_DATA, np.float32).tobytes())
        within = np.indices((TILE, TILE))[::-1].reshape(2, -1).T
        for row, col in np.ndindex(*(math.ceil(side / TILE) for side in self.shape)):
            corner = np.array([col, row]) * TILE
            if shapely.intersects(self.work, shapely.box(*corner, *(corner + TILE))):
                yield zlib.compress(self._means(corner + within).astype(np.float32).tobytes())
            else:
                yield empty

    def _means(self, pixels: np.ndarray) -> np.ndarray:
        means, edge = np.full(len(pixels), np.nan), np.isin(pixels @ [1, 1j], self.on_edges)
        inner = ~edge & shapely.contains_xy(self.work, *(pixels + 0.5).T)
        means[inner] = self._depths(pixels[inner] + 0.5)
        # The samples are shifted at random in each pixel, so that errors cancel along a face.
        shifts = np.random.default_rng(0).random((edge.sum(), 1, 2))
        samples = pixels[edge, None] + (EVEN_POINTS + shifts) % 1
        depths = self._depths(samples.reshape(-1, 2)).reshape(-1, len(EVEN_POINTS))
        means[edge] = np.where(np.isnan(depths).all(1), np.nan, np.nan_to_num(depths).mean(1))
        return np.nan_to_num(self.coordinates.heights(means), nan=NO_DATA)

    def _depths(self, places: np.ndarray) -> np.ndarray:
        """NaN where the ground is left alone."""
        frame, scale = self.coordinates.frame, self.coordinates.scale
        points = frame.to_metres((self.corner + places * self.step) / scale)
        levels = self.design.at(points)
        return np.where(levels.feature >= 0, cut_depths(self.design, levels, points), np.nan)


def _system_tags(crs: str | None) -> list[tuple]:
    """GeoTIFF's key directory. A local grid has none."""
    if crs is None:
        return []
    import pyproj

    system = pyproj.CRS.from_user_input(crs)
    keys, texts = [(1025, 0, 1, 1)], []  # a pixel is an area
    if code := 4326 if crs == "OGC:CRS84" else system.to_epsg():
        model, key = (1, 3072) if system.is_projected else (2, 2048)
        keys += [(1024, 0, 1, model), (key, 0, 1, code)]
    else:
        # GDAL and ArcGIS read a system that has no code from this citation.
        try:
            citation = f"ESRI PE String = {system.to_wkt('WKT1_ESRI')}|".encode()
        except pyproj.exceptions.CRSError:
            raise InputError(f"{system.name} has no EPSG code, and a GeoTIFF cannot describe it") from None
        keys += [(1024, 0, 1, 32767), (3073, 34737, len(citation), 0)]
        texts = [(34737, "s", 0, citation, True)]
    directory = [1, 1, 0, len(keys), *(value for key in sorted(keys) for value in key)]
    return [(34735, "H", len(directory), directory, True), *texts]
