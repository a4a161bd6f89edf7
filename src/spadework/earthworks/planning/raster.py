"""A job's ground and design in square cells, measured a tile at a time so that cost follows the work."""

import copy
import math
from functools import cached_property
from typing import NamedTuple, Self

import contourpy
import numpy as np
import shapely

from spadework.earthworks.model.job import Job
from spadework.earthworks.planning.design import Design, Levels
from spadework.utils.errors import InputError

MAX_CELLS = 10_000_000  # of work, or in one window
TILE = 64  # cells a side
TOLERANCE = 0.05  # metres within which the ground counts as the design
# A Fibonacci lattice: points spread so evenly over a cell that they measure any straight edge across it.
EVEN_POINTS = np.arange(21)[:, None] * np.array([1, 13]) / 21


def step_cells(size: float) -> int:
    """The cells over which a step in the ground is measured: about 0.4 m."""
    return max(1, round(0.4 / size))


class Tile(NamedTuple):
    """[TILE, TILE] each, with row 0 at the south."""

    ground: np.ndarray
    """The original level; NaN outside the survey."""
    cut: np.ndarray
    """The mean depth to dig, topsoil included, so that a cell on a vertical face holds its true volume.
    Negative in fill."""
    depth: np.ndarray
    """The greatest depth to dig within the cell. Negative in fill."""
    floor_depth: np.ndarray
    """On a batter, the depth of the floor that it runs down to; elsewhere `depth`."""
    feature: np.ndarray
    formation: np.ndarray
    """`cut` for the bulk features alone, before trenches and small pits are dug through them."""
    topsoil: np.ndarray
    """The mean depth to strip."""


class Work(NamedTuple):
    """Every cell that the design cuts or fills, sorted by row and then column. See `Tile`."""

    rows: np.ndarray
    cols: np.ndarray
    xy: np.ndarray
    ground: np.ndarray
    cut: np.ndarray
    depth: np.ndarray
    floor_depth: np.ndarray
    feature: np.ndarray
    formation: np.ndarray
    topsoil: np.ndarray


_FLAT = np.zeros((TILE, TILE), np.float32)
_UNTOUCHED = _FLAT, _FLAT, _FLAT, np.full((TILE, TILE), -1, np.int32), _FLAT, _FLAT


class Cells:
    """The centre of cell (row, col) is `origin + (col + 0.5, row + 0.5) * size`."""

    def __init__(self, job: Job, size: float, design: Design | None = None) -> None:
        assert job.site.boundary is not None
        self.job, self.size, self.design = job, size, design or Design(job)
        if (area := float(shapely.area(self.design.extents).sum())) > MAX_CELLS * size**2:
            raise InputError(
                f"the work covers {area:,.0f} m², which is over {MAX_CELLS:,} cells of {size:g} m"
            )
        self.origin = np.array(job.site.boundary.bounds[:2])
        self._tiles: dict[tuple[int, int], Tile] = {}
        self._faces = shapely.STRtree(
            [each.floor.boundary for each in job.features if each.has_vertical_face]
        )
        self.bulk = tuple(each for each in job.features if each.is_bulk)
        self._mixed = 0 < len(self.bulk) < len(job.features)

    def of(self, job: Job) -> Self:
        """The same cells, measured once, for a job with other plant or another gate."""
        other = copy.copy(self)
        other.job = job
        return other

    def centres(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        return self.origin + (np.stack([cols, rows], axis=-1) + 0.5) * self.size

    def span(self, bounds: np.ndarray | tuple[float, ...], margin: float = 0.0) -> tuple[range, range]:
        """The rows and columns that cover (west, south, east, north) and a margin round it."""
        low = np.floor((np.subtract(bounds[:2], margin) - self.origin) / self.size).astype(int)
        high = np.floor((np.add(bounds[2:], margin) - self.origin) / self.size).astype(int) + 1
        return range(low[1], high[1]), range(low[0], high[0])

    def tile(self, key: tuple[int, int]) -> Tile:
        if key not in self._tiles:
            rows, cols = (np.indices((TILE, TILE)).reshape(2, -1).T + np.multiply(key, TILE)).T
            if key in self._worked_tiles:
                self._tiles[key] = Tile(*(layer.reshape(TILE, TILE) for layer in self._measure(rows, cols)))
            else:
                ground = self.job.ground.levels(self.centres(rows, cols))
                self._tiles[key] = Tile(ground.reshape(TILE, TILE), *_UNTOUCHED)
        return self._tiles[key]

    @cached_property
    def work(self) -> Work:
        parts = []
        for key in sorted(self._worked_tiles) or [(0, 0)]:
            tile = self.tile(key)
            rows, cols = np.nonzero((tile.cut != 0) | (tile.formation != 0) | (tile.topsoil != 0))
            parts.append((rows + key[0] * TILE, cols + key[1] * TILE, *(layer[rows, cols] for layer in tile)))
        rows, cols, *layers = map(np.concatenate, zip(*parts, strict=True))
        order = np.lexsort((cols, rows))
        rows, cols = rows[order], cols[order]
        return Work(rows, cols, self.centres(rows, cols), *(layer[order] for layer in layers))

    @cached_property
    def hand_dig(self) -> dict[str, np.ndarray]:
        """The cells of `work` that only a person may dig, by what they are near."""
        site, clearances, work = self.job.site, self.job.clearances, self.work
        extent, free = shapely.GeometryCollection(self.design.extents), work.cut > 0
        found: dict[str, np.ndarray] = {}
        for kind, word, within in (
            ("utilities", "near a utility", clearances.utility_buffer),
            ("obstacles", "beside an obstacle", clearances.hand_dig),
        ):
            for shape in site.near(kind, extent, within):  # type: ignore[arg-type]
                zone = shape.geometry.buffer(within + 0.4 * self.size)
                inside = free & shapely.intersects_xy(zone, *work.xy.T)
                cause = f"{word} ({shape.name})" if shape.name else word
                if inside.any():
                    found[cause], free = found.get(cause, False) | inside, free & ~inside
        return found

    def outline(self, rows: np.ndarray, cols: np.ndarray) -> shapely.Geometry:
        """An area that holds the centres of just these cells."""
        if not len(rows):
            return shapely.Polygon()
        shape = np.ptp(rows) + 3, np.ptp(cols) + 3
        if math.prod(shape) > 4_000_000:
            along = rows if shape[0] > shape[1] else cols
            half = along < (along.min() + along.max()) / 2
            return shapely.union(self.outline(rows[half], cols[half]), self.outline(rows[~half], cols[~half]))
        mask = np.zeros(shape)
        mask[rows - rows.min() + 1, cols - cols.min() + 1] = 1
        corner = self.centres(rows.min() - 1, cols.min() - 1)
        pieces = []
        for points, offsets in zip(*contourpy.contour_generator(z=mask).filled(0.501, 2), strict=True):
            rings = np.split(corner + points * self.size, offsets[1:-1])
            pieces.append(shapely.Polygon(rings[0], rings[1:]))
        return shapely.MultiPolygon(pieces).simplify(
            0.3 * self.size
        )  # no centre is within 0.35 of the contour

    @cached_property
    def _bulk_design(self) -> Design:
        return Design(self.design.job.model_copy(update={"features": self.bulk}))

    @cached_property
    def _worked_tiles(self) -> set[tuple[int, int]]:
        keys, side = set[tuple[int, int]](), TILE * self.size
        for extent in self.design.extents:
            rows, cols = (
                np.arange(each[0] // TILE, each[-1] // TILE + 1) for each in self.span(extent.bounds)
            )
            rows, cols = (each.ravel() for each in np.meshgrid(rows, cols))
            x, y = self.origin[0] + cols * side, self.origin[1] + rows * side
            hit = shapely.intersects(extent, shapely.box(x, y, x + side, y + side))
            keys.update(zip(rows[hit].tolist(), cols[hit].tolist(), strict=True))
        return keys

    def _measure(self, rows: np.ndarray, cols: np.ndarray) -> Tile:
        centres = self.centres(rows, cols)
        tile = self._at(centres)
        if len(edge := self._on_faces(centres)):
            # Each cell shifts the lattice by its own amount, so that errors cancel along a face.
            shift = (rows[edge, None] * (0.7549, 0.618) + cols[edge, None] * (0.618, 0.5698))[:, None]
            points = centres[edge, None] + ((EVEN_POINTS + shift) % 1 - 0.5) * self.size
            fine = Tile(*(layer.reshape(len(edge), -1) for layer in self._at(points.reshape(-1, 2))))
            for name in "cut", "formation", "topsoil":
                getattr(tile, name)[edge] = getattr(fine, name).mean(1)
            tile.depth[edge], tile.floor_depth[edge] = fine.depth.max(1), fine.floor_depth.max(1)
            tile.feature[edge] = fine.feature[np.arange(len(edge)), np.abs(fine.cut).argmax(1)]
        for layer in tile.cut, tile.formation, tile.topsoil:
            layer[np.isnan(tile.ground) | (np.abs(layer) < 1e-4)] = 0
        return tile

    def _at(self, points: np.ndarray) -> Tile:
        levels, topsoil = self.design.at(points), self.design.topsoil(points)
        fills = np.array([each.fills for each in self.job.features] + [True])

        def depths(found: Levels, only_cuts: np.ndarray) -> np.ndarray:
            """A pit shallower than the topsoil is left at the depth of the strip, where a pad is refilled."""
            depth = np.nan_to_num(found.ground - found.design)
            return np.where(only_cuts & (depth > 0), np.maximum(depth, topsoil), depth).astype(np.float32)

        cut = depths(levels, ~fills[levels.feature])
        formation = cut * bool(self.bulk)
        if self._mixed:
            bulk = self._bulk_design.at(points)
            formation = depths(bulk, ~np.array([each.fills for each in self.bulk] + [True])[bulk.feature])
        floor_depth = np.maximum(np.nan_to_num(levels.ground - levels.floor), cut).astype(np.float32)
        stripped = (topsoil * (levels.feature >= 0)).astype(np.float32)
        return Tile(
            levels.ground, cut, cut.copy(), floor_depth, levels.feature.astype(np.int32), formation, stripped
        )

    def _on_faces(self, centres: np.ndarray) -> np.ndarray:
        """The cells of a tile that a vertical face runs through."""
        corner = centres[0] - self.size / 2
        box = shapely.box(*corner, *(corner + TILE * self.size))
        faces = shapely.intersection(self._faces.geometries[self._faces.query(box)], box)
        points = shapely.get_coordinates(shapely.segmentize(faces, self.size / 8))
        cols, rows = ((points - corner) // self.size).clip(0, TILE - 1).astype(int).T
        return np.unique(rows * TILE + cols)
