"""Which part of the site a picture shows, and its scale bar."""

from typing import NamedTuple

import numpy as np

from spadework.earthworks.grid.plans.plan import Plan

SMALL_SITE = 64  # metres


class View(NamedTuple):
    """In metres, in the site frame."""

    x: float
    y: float
    width: float
    height: float

    @property
    def bar(self) -> float:
        """A round number of metres, up to a quarter of the width."""
        power = 10 ** np.floor(np.log10(self.width / 4))
        return float(max(step * power for step in (1, 2, 5) if step * power <= self.width / 4 + 1e-9))

    @property
    def unit(self) -> float:
        """About a hundredth of the width: marks sized by it look the same at any scale."""
        return max(self.width, 1.2 * self.height) / 100

    def padded(self) -> "View":
        border = 0.03 * max(self.width, self.height)
        return View(self.x - border, self.y - border, self.width + 2 * border, self.height + 2 * border)


def whole_view(plan: Plan) -> View:
    rows, cols = plan.site.shape
    return View(0, 0, cols * plan.site.tile_size, rows * plan.site.tile_size)


def closest_view(plan: Plan) -> View:
    """For a large map: a small site is clear enough whole, and then all its hazards are in sight."""
    whole = whole_view(plan)
    return whole if max(whole) <= SMALL_SITE else work_view(plan)


def work_view(plan: Plan) -> View:
    """Whole tiles round the work and the stations, or all the site where that is not much more."""
    site = plan.site
    worked = [np.vstack([work.tiles, work.pose[:2]]) for work in plan.waypoints] or [plan.route[:, :2]]
    tiles = np.vstack([np.argwhere(site.to_dig | site.to_move), *worked])
    border = int(plan.machine.length / site.tile_size)
    low, high = (
        np.maximum(tiles.min(axis=0) - border, 0),
        np.minimum(tiles.max(axis=0) + border + 1, site.shape),
    )
    if np.prod(high - low) > 0.55 * site.target.size:
        return whole_view(plan)
    return View(*(np.r_[low[::-1], (high - low)[::-1]] * site.tile_size).tolist())
