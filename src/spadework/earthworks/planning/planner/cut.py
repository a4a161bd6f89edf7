"""The cells that the excavator is to dig, and which of them are still open as the plan is made backwards."""

import copy
from typing import Self

import numpy as np
import shapely

from spadework.earthworks.planning.planner import hazards
from spadework.earthworks.planning.planner.kernels import DEEP, DEPTH, GROUND, REACH_STEP
from spadework.earthworks.planning.planner.trenches import in_line_poses
from spadework.earthworks.planning.planner.yard import Yard
from spadework.earthworks.planning.raster import TOLERANCE

APART = 5.0  # metres between two parts of the work that are dug one after the other


class Cut:
    """Arrays have one entry for each cell of `Cells.work`."""

    def __init__(self, yard: Yard) -> None:
        cells, machine, work, clearances = yard.cells, yard.machine, yard.cells.work, yard.job.clearances
        self.cells, self.slop = cells, 0.6 * cells.size + 0.01
        self.nearby = hazards.Nearby(work.xy)
        self.volume = np.maximum(work.cut, 0).astype(float) * cells.size**2
        self.needed = work.depth > TOLERANCE - 0.01
        """A thinner cell is dug if it is in reach, but is worth no set-up."""
        self.open = work.cut > 0
        """Dug at the moment that the search has come back to."""
        for mask in cells.hand_dig.values():
            self.open &= ~mask
        self.poses, self.narrow = in_line_poses(cells, self.nearby, work.floor_depth, machine)
        self.rows = np.column_stack([work.xy, work.ground - work.depth, self.volume, self.narrow])
        """As `kernels.gains` takes them."""
        self.hazards = hazards.at_points(work.xy, clearances.track_to_pit, self.slop)
        self.hazards[:, GROUND], self.hazards[:, DEPTH] = work.ground, work.depth
        # A pit's floor lies deeper for a vehicle that stands uphill of it, and only its rim is looked at.
        uphill = 6 * yard.lattice.gradient.ravel()[yard.lattice.nodes(work.xy)] * ~self.narrow
        self.hazards[:, DEEP] = deep = work.floor_depth + uphill > clearances.shallow
        self.part = np.zeros(len(deep), np.int32)
        """The number of the part of the work, such as one house of an estate, that each cell is in."""
        parts = shapely.get_parts(
            shapely.union_all(shapely.buffer(cells.design.extents, APART / 2, quad_segs=2))
        )
        for number, part in enumerate(parts[1:], 1):
            low, high = np.reshape(part.bounds, (2, 2))
            near = self.nearby.indices((low + high) / 2, np.hypot(*(high - low)) / 2)
            self.part[near[shapely.intersects_xy(part, *work.xy[near].T)]] = number
        depths = np.arange(0, machine.depth, REACH_STEP) + 0.02
        self.reach = np.maximum(machine.reach_at(depths) - self.slop, 0)
        """By depth below the tracks, in steps of REACH_STEP."""

        keys = (work.rows.astype(np.int64) << 32) + work.cols
        wanted = keys[:, None] + [1, -1, 1 << 32, -(1 << 32)]
        found = np.searchsorted(keys, wanted).clip(max=len(keys) - 1).astype(np.int32)
        self._neighbours, self._outermost = found, (keys[found] != wanted).any(axis=1)
        self._toe = (work.depth[:, None] - work.depth[found]).max(axis=1, initial=0) > 1.05 * cells.size
        self._toe |= deep & ~deep[found].all(axis=1)

    def copy(self) -> Self:
        other = copy.copy(self)
        other.open = self.open.copy()
        return other

    def open_near(self, centre: np.ndarray, radius: float) -> np.ndarray:
        found = self.nearby.indices(centre, radius)
        return found[self.open[found]]

    def edges(self, cells: np.ndarray) -> np.ndarray:
        """Those of these open cells that can decide a setback: on the rim, or under a face steeper than
        45°."""
        return cells[
            self._outermost[cells] | self._toe[cells] | ~self.open[self._neighbours[cells]].all(axis=1)
        ]
