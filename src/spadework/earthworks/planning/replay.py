"""Stepping through a plan, to see the ground after each operation."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from spadework.earthworks.model.operation import Operation
from spadework.earthworks.planning.plan import JobPlan
from spadework.earthworks.planning.raster import TILE, Cells
from spadework.earthworks.planning.terrain import Terrain

MAX_CELLS = 25_000_000  # in a step's arrays; a larger site is given in coarser cells


class _Site:
    """The rectangle round the boundary, in cells that are a whole number of the plan's."""

    def __init__(self, cells: Cells) -> None:
        assert cells.job.site.boundary is not None
        self.cells = cells
        sides = np.subtract(cells.job.site.boundary.bounds[2:], cells.origin)[::-1] / cells.size
        self.stride = min(2 ** max(0, math.ceil(math.log2(math.prod(sides) / MAX_CELLS) / 2)), TILE)
        self.shape = tuple(np.ceil(sides / self.stride - 1e-6).astype(int).tolist())

    @cached_property
    def ground(self) -> np.ndarray:
        """Outside the survey, the level of the nearest surveyed cell."""
        levels, cols = np.empty(self.shape), (np.arange(self.shape[1]) + 0.5) * self.stride - 0.5
        for first in range(0, self.shape[0], TILE):
            rows = (np.arange(first, min(first + TILE, self.shape[0])) + 0.5) * self.stride - 0.5
            centres = self.cells.centres(*np.meshgrid(rows, cols, indexing="ij")).reshape(-1, 2)
            levels[first : first + TILE] = self.cells.job.ground.levels(centres).reshape(len(rows), -1)
        if (unknown := np.isnan(levels)).any():
            from scipy.ndimage import distance_transform_edt

            levels = levels[
                tuple(distance_transform_edt(unknown, return_distances=False, return_indices=True))
            ]
        return levels

    def gather(self, tiles: dict[tuple[int, int], np.ndarray]) -> np.ndarray:
        side, layer = TILE // self.stride, np.zeros(self.shape)
        for (row, col), tile in tiles.items():
            if row >= 0 and col >= 0:
                part = layer[row * side : (row + 1) * side, col * side : (col + 1) * side]
                means = tile.reshape(side, self.stride, side, self.stride).mean(axis=(1, 3))
                part[:] = means[: part.shape[0], : part.shape[1]]
        return layer


class Step:
    """The site after one operation. Its arrays are [row, col] over the site, and are built on request.

    Row 0 is south, and a cell's centre is `origin + (col + 0.5, row + 0.5) * cell`. A cell that a vertical
    face runs through has its mean level, so that volumes are true.
    """

    def __init__(self, operation: Operation | None, terrain: Terrain, site: _Site) -> None:
        self.operation, self._terrain, self._site = operation, terrain.snapshot(), site
        self.exported_m3 = terrain.exported_m3
        """Bank m³ that have left the site so far, less what came in."""
        self.origin, self.cell = site.cells.origin.copy(), site.cells.size * site.stride

    @cached_property
    def ground(self) -> np.ndarray:
        """The level of firm ground."""
        return self._site.ground - self._site.gather(self._terrain.changed["dug"])

    @cached_property
    def spoil(self) -> np.ndarray:
        """The depth of loose soil on it."""
        return self._site.gather(self._terrain.changed["spoil"])


def steps(plan: JobPlan) -> Iterator[Step]:
    """The untouched site, whose operation is None, and then the site after each operation."""
    terrain, site = Terrain(plan.job, plan.cells), _Site(plan.cells)
    yield Step(None, terrain, site)
    for operation in plan.operations:
        terrain.apply(operation)
        yield Step(operation, terrain, site)
