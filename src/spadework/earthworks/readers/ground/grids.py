"""Elevation grids: GeoTIFF and ESRI ASCII."""

import codecs
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from spadework.earthworks.model.frame import Unit, unit_named
from spadework.earthworks.readers.ground.blunders import stray_zeros
from spadework.earthworks.readers.ground.heights import CLEAR_OF_ZERO, nulls
from spadework.earthworks.readers.ground.source import Grid, Survey, Window, mapped
from spadework.utils.errors import InputError
from spadework.utils.extras import need
from spadework.utils.files import MB, read_file

MAX_CELLS = 25_000_000
WHOLE = 4_000_000  # cells; of a larger GeoTIFF only the part round the work is read
_KEY = re.compile(
    rb"\s*(ncols|nrows|[xy]ll(?:corner|cent(?:er|re))|cellsize|d[xy]|nodata_value)[ \t]+(\S+)", re.I
)


def is_ascii_grid(data: bytes) -> bool:
    return bool(_KEY.match(data[:1000].removeprefix(codecs.BOM_UTF8)))


def read_ascii_grid(data: bytes, path: Path) -> Survey:
    data, header, at = data.removeprefix(codecs.BOM_UTF8).replace(b",", b"."), {}, 0
    try:
        while found := _KEY.match(data, at):
            header[found[1].decode().lower().replace("centre", "center")], at = float(found[2]), found.end()
        rows, columns = int(header["nrows"]), int(header["ncols"])
        dx, dy = (header.get(f"d{axis}") or header["cellsize"] for axis in "xy")
        west, south = (
            header[f"{axis}llcenter"] - size / 2 if f"{axis}llcenter" in header else header[f"{axis}llcorner"]
            for axis, size in (("x", dx), ("y", dy))
        )
        _check_size(rows, columns)
        heights = np.concatenate([np.array(line.split(), float) for line in data[at:].splitlines() or [b""]])
    except KeyError as error:
        raise InputError(f"the grid's header has no {error.args[0]}") from None
    except InputError:
        raise
    except (ValueError, OverflowError) as error:
        raise InputError(f"the grid has a value that is not a number: {error!s:.80}") from None
    if heights.size != rows * columns or min(rows, columns) < 1:
        raise InputError(f"the grid has {heights.size:,} heights for {rows:,} rows of {columns:,}")
    heights[heights == header.get("nodata_value")] = np.nan
    corner = np.array([(dx, 0), (0, -dy), (west, south + rows * dy)])
    return _survey(heights.reshape(rows, columns), corner, _beside(path, ".prj"), None)


def read_geotiff(path: Path, window: Window) -> Survey:
    rasterio = need("rasterio", "survey")
    # Left to itself, GDAL opens any format, and files beside this one that may point to other files or hosts.
    with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR"), warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        try:
            with rasterio.open(path.resolve(), driver="GTiff") as file:
                return _read_band(file, path, window)
        except rasterio.errors.RasterioError as error:
            raise InputError(f"not a readable GeoTIFF: {error.__cause__ or error!s:.150}") from None


def _read_band(file: Any, path: Path, window: Window) -> Survey:
    if file.count > 2 or file.dtypes[0] == "uint8":
        raise InputError("it is a picture, not a grid of heights; export the terrain model (DTM)")
    corner = _world_file(path) if file.transform.is_identity else np.array(file.transform.column_vectors)
    crs = file.crs.to_wkt() if file.crs else _beside(path, ".prj")
    first, last = np.zeros(2, int), np.array([file.width, file.height])
    if last.prod() > WHOLE and (box := window(_corners(file.shape, corner, crs))) is not None:
        cells = (np.array([(x, y) for x in box[:, 0] for y in box[:, 1]]) - corner[2]) @ np.linalg.inv(
            corner[:2]
        )
        first, last = (
            np.floor(cells.min(0)).clip(0, last).astype(int),
            np.ceil(cells.max(0)).clip(0, last).astype(int),
        )
    _check_size(*(last - first)[::-1])
    band = file.read(1, window=((first[1], last[1]), (first[0], last[0])), masked=True)
    heights = band.astype(np.result_type(band.dtype, "f4")).filled(np.nan) * file.scales[0] + file.offsets[0]
    corner[2] += first @ corner[:2]
    return _survey(heights, corner, crs, unit_named(file.units[0]))


def _beside(path: Path, suffix: str) -> str | None:
    found = (path.with_suffix(each) for each in (suffix, suffix.upper()))
    return next((read_file(each, MB).decode("utf-8-sig", "replace") for each in found if each.exists()), None)


def _world_file(path: Path) -> np.ndarray:
    try:
        matrix = np.array((_beside(path, ".tfw") or "").split(), float).reshape(3, 2)
    except ValueError:
        raise InputError(
            "it does not say where it lies; export it as a GeoTIFF, or with its .tfw file"
        ) from None
    matrix[2] -= matrix[:2].sum(0) / 2  # a world file gives the centre of the first cell
    return matrix


def _check_size(rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"{rows:,} by {columns:,} cells are past the limit of {MAX_CELLS:,}; crop it, or use larger cells"
        )


def _corners(shape: tuple[int, ...], corner: np.ndarray, crs: str | None) -> Survey:
    """`corner` takes (column, row, 1) to a cell's corner in the file's coordinates."""
    if not (np.abs(corner) < 1e10).all() or abs(np.linalg.det(corner[:2])) < 1e-20:
        raise InputError("its cells have no size or no place")
    cells = np.array([(column, row, 1) for column in (0, shape[1]) for row in (0, shape[0])])
    return mapped(np.column_stack([cells @ corner, np.zeros(4)]), crs)


def _survey(heights: np.ndarray, corner: np.ndarray, crs: str | None, height_units: Unit | None) -> Survey:
    survey = _corners(heights.shape, corner, crs)
    survey.height_units = height_units or survey.height_units
    empty = nulls(heights)
    empty |= stray_zeros(np.where(empty, np.nan, heights), CLEAR_OF_ZERO)
    if empty.all():
        raise InputError("none of its cells has a height")
    origin = np.array([0.5, 0.5, 1]) @ corner
    if empty.any():
        row, column = divmod(int(empty.argmax()), heights.shape[1])
        message = (
            f"{empty.sum():,} of its {empty.size:,} cells have no data, and the ground there is not known"
        )
        survey.note(message, origin + (column, row) @ corner[:2], 100 * empty.mean(), "%")
    survey.grid = Grid(np.where(empty, np.nan, heights), np.array([*corner[:2], origin]))
    return survey
