"""True outlines, in metres in the site frame: the machine's, and those of what it must keep clear of."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import shapely

from spadework.earthworks.grid.clearances import Clearances
from spadework.earthworks.grid.geometry import HEADINGS, Geometry, facing, turn
from spadework.earthworks.grid.site import Site
from spadework.earthworks.grid.tiling.tiles import Grid

HAIR = 1e-3  # metres: a clearance that is short by less is met
_SLICES = 8  # per 30° of a curved move; chords then miss the true sweep by about a centimetre


class Surroundings(NamedTuple):
    structures: shapely.Geometry
    """Obstacles, and all ground past the boundary or off the site."""
    utilities: shapely.Geometry

    def bars(self, outline: shapely.Geometry, margins: Clearances) -> bool:
        """Whether the machine may not cover this ground."""
        on_utility = not margins.cross_utilities and too_near(self.utilities, outline, margins.utility_buffer)
        return bool(on_utility or too_near(self.structures, outline, margins.track_to_structure))

    def utility_tiles(self, site: Site, buffer: float) -> np.ndarray:
        """A mask of the tiles with any part inside a utility's buffer."""
        mask = Grid(site.shape, site.tile_size).touched(self.utilities.buffer(buffer + site.tile_size))
        mask[mask] = too_near(self.utilities, squares(np.argwhere(mask), site.tile_size), buffer)
        return mask


def surroundings(site: Site) -> Surroundings:
    grid = Grid(site.shape, site.tile_size)
    structures = _outside(site).union(_drawn(site, "obstacle"))
    undrawn = site.obstacles & ~grid.touched(structures.buffer(HAIR, quad_segs=1))
    structures = shapely.union_all([structures, *squares(np.argwhere(undrawn), site.tile_size)])
    found = Surroundings(structures, _drawn(site, "utility"))
    shapely.prepare(list(found))
    return found


def beyond_boundary(site: Site) -> np.ndarray:
    return Grid(site.shape, site.tile_size).centres(_outside(site))


def squares(tiles: np.ndarray, tile_size: float) -> np.ndarray:
    """The outlines of [n, 2] (row, col) tiles."""
    rows, cols = tiles.T * tile_size
    return shapely.box(cols, rows, cols + tile_size, rows + tile_size)


def placed(shape: shapely.Geometry, row: int, col: int, tile_size: float) -> shapely.Geometry:
    """A shape that was drawn for a machine on tile (0, 0), for a machine on another."""
    return shapely.transform(shape, lambda points: points + (col * tile_size, row * tile_size))  # noqa: RUF005


@lru_cache(maxsize=1024)
def sweep(
    tables: Geometry, base: int, down: int = 0, right: int = 0, new_base: int | None = None
) -> shapely.Geometry:
    """The ground that the machine's outline passes over as it leaves tile (0, 0), on a line or a circle."""
    steps = 0 if new_base is None else (new_base - base + HEADINGS // 2) % HEADINGS - HEADINGS // 2
    angle, offset = steps * math.tau / HEADINGS, np.array([down, right]) * tables.tile_size
    half = np.array([(1, 1), (1, -1), (-1, -1), (-1, 1)]) * (tables.machine.width, tables.machine.length) / 2
    corners = turn(half, base * math.tau / HEADINGS)
    if steps:
        pole = offset / 2 + turn(offset, math.pi / 2) / (2 * math.tan(angle / 2))
        parts = np.linspace(0, angle, abs(steps) * _SLICES + 1)
        outlines = np.array([pole + turn(corners - pole, part) for part in parts])
    else:
        outlines = np.array([corners, corners + offset])
    outlines = outlines[..., ::-1] + tables.tile_size / 2
    pairs = shapely.multipoints(np.concatenate([outlines[:-1], outlines[1:]], axis=1))
    return shapely.union_all(shapely.convex_hull(pairs))


def centre(tables: Geometry) -> shapely.Geometry:
    return shapely.Point(tables.tile_size / 2, tables.tile_size / 2)


@lru_cache(maxsize=64)
def approach(tables: Geometry, arm: int) -> shapely.Geometry:
    """The ground between a machine on tile (0, 0) and its arm's sector."""
    arc = [facing(heading)[::-1] * tables.min_reach for heading in np.linspace(arm - 1, arm + 1, 2 * _SLICES)]
    return shapely.Polygon((np.array([(0, 0), *arc]) + 0.5) * tables.tile_size)


def tiles_near(shape: shapely.Geometry, distance: float, tile_size: float) -> np.ndarray:
    """The (row, col) tiles, in row-major order, that `too_near` a shape holds for."""
    left, top, right, bottom = np.floor(
        np.add(shape.bounds, [-distance, -distance, distance, distance]) / tile_size
    )
    tiles = np.mgrid[int(top) - 1 : int(bottom) + 2, int(left) - 1 : int(right) + 2].reshape(2, -1).T
    shapely.prepare(shape)
    return tiles[too_near(shape, squares(tiles, tile_size), distance)]


def too_near(shape: shapely.Geometry, others: shapely.Geometry | np.ndarray, distance: float) -> np.ndarray:
    """Whether shapes are nearer than `distance` or, where that is 0, touch."""
    return shapely.dwithin(shape, others, max(distance - HAIR, 0))


def _outside(site: Site) -> shapely.Geometry:
    box, boundary = Grid(site.shape, site.tile_size).box, _drawn(site, "boundary")
    return box.buffer(100, join_style="mitre").difference(box if boundary.is_empty else box & boundary)


def _drawn(site: Site, role: str) -> shapely.Geometry:
    assert site.survey is not None
    return shapely.union_all([shape.geometry() for shape in site.survey.shapes if shape.role == role])
