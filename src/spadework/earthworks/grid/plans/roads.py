"""Where a machine can drive as the ground changes. Sets of tiles are the bitboards of `sites.reach`."""

from functools import cached_property

import numpy as np

from spadework.earthworks.grid.geometry import HEADINGS, geometry
from spadework.earthworks.grid.machine import Machine
from spadework.earthworks.grid.site import Site, Start
from spadework.earthworks.grid.sites.reach import Poses, reach, stamp, widen

EDGE_TILES = 6  # a machine this near the site's edge can leave


class Roads:
    def __init__(self, site: Site, machine: Machine, start: Start) -> None:
        self.site, self.start = site, start
        self.tables = geometry(machine, site.tile_size)
        self.grid = reach(self.tables, site.shape)
        self.whole = self.grid.board(np.ones(site.shape, bool))

    def mask(self, board: int) -> np.ndarray:
        return self.grid.masks([board & self.whole])[0]

    def near(self, board: int, offsets: np.ndarray) -> int:
        """The places from which one of `offsets` is a tile of `board`."""
        runs = self.grid.runs_of(-offsets)
        return stamp(widen(board, max(length for _, length in runs)), runs) & self.whole

    def around(self, mask: np.ndarray, tiles: int) -> np.ndarray:
        """A mask grown by so many rows and columns."""
        board = self.grid.board(mask)
        while tiles > 0:
            step = min(tiles, int(self.tables.max_reach))
            board = self.near(board, np.argwhere(np.ones((2 * step + 1,) * 2)) - step)
            tiles -= step
        return self.mask(board)

    def fitting(self, heights: np.ndarray) -> Poses:
        """The poses that are clear of obstacles, pits and piles."""
        return self.grid.fitting(self.site.obstacles | (heights != 0))

    def drive(self, fits: Poses, row: int, col: int, base: int, goal: int = 0) -> Poses:
        """Every pose that the machine can get to from one, or enough of them to get to a `goal` tile."""
        first = [1 << row * self.grid.stride + col if base == each else 0 for each in range(HEADINGS)]
        fits = [a | b for a, b in zip(fits, first, strict=True)]  # a start may overhang the site's edge
        for found in self.grid.spread(first, fits, self.grid.onward):
            if any(each & goal for each in found):
                break
        return found

    def can_leave(self, heights: np.ndarray, row: int, col: int, base: int) -> bool:
        found = self.drive(self.fitting(heights), row, col, base, self.exits)
        return any(each & self.exits for each in found)

    @cached_property
    def exits(self) -> int:
        """The places where the machine has left the works."""
        # A machine too wide to get its centre that near the edge need only get as near as it can.
        margin = max(EDGE_TILES, self.tables.width // 2 + 2)
        inland = np.zeros(self.site.shape, bool)
        inland[margin + 1 : -margin - 1, margin + 1 : -margin - 1] = True
        return self.grid.board(~inland)
