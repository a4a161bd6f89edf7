"""What can be known without a search: which work is in reach, and why any is left."""

import numpy as np

from spadework.earthworks.grid.geometry import DUMP_MARGIN, HEADINGS
from spadework.earthworks.grid.plans.plan import BUDGET_SPENT, NOWHERE_TO_DUMP, OUT_OF_REACH
from spadework.earthworks.grid.plans.replay import Pose, unfinished_tiles
from spadework.earthworks.grid.plans.roads import Roads
from spadework.earthworks.grid.site import Site
from spadework.earthworks.grid.sites.reach import Poses

_REGIONS = 8  # walled-off regions that are tried


def in_reach(roads: Roads, heights: np.ndarray, pose: Pose, within: np.ndarray | None = None) -> np.ndarray:
    """The tiles that the arm can get to with the piles left where they are, by driving only `within`."""
    area = roads.whole if within is None else roads.grid.board(within)
    poses = roads.drive([fit & area for fit in roads.fitting(heights)], *pose[:3])
    return roads.mask(roads.grid.swept(poses))


def beyond_reach(roads: Roads) -> np.ndarray:
    """The tiles that can only be dug from ground that is itself to be dug."""
    pit = roads.site.target < 0
    fits = roads.fitting(pit)
    # Only the largest stretch of ground counts, since the pit may make islands.
    largest, untried = [0] * HEADINGS, fits
    for _ in range(_REGIONS):
        if _size(untried) <= _size(largest):
            break
        base = max(range(HEADINGS), key=lambda each: untried[each].bit_count())
        places = np.argwhere(roads.mask(untried[base]))
        row, col = places[len(places) // 2].tolist()
        found = roads.drive(fits, row, col, base)
        largest = max(largest, found, key=_size)
        untried = [a & ~b for a, b in zip(untried, found, strict=True)]
    return pit & ~roads.mask(roads.grid.swept(largest))


def _size(poses: Poses) -> int:
    return sum(each.bit_count() for each in poses)


def spoil_ground(site: Site) -> np.ndarray:
    """Where soil may be left for good."""
    zone = site.target > 0
    return site.dumpable & ~site.obstacles & (zone if zone.any() else site.target == 0)


def reasons(
    roads: Roads, heights: np.ndarray, pose: Pose, max_pile: int, timed_out: bool
) -> dict[str, np.ndarray]:
    """The unfinished tiles, by what stands in the way as the plan leaves the site. None is a proof."""
    site = roads.site
    left = unfinished_tiles(site, heights)
    if not left.any():
        return {}
    reached = in_reach(roads, np.minimum(heights, 0), pose)
    room = spoil_ground(site) & reached & (heights == 0) & ~roads.around(heights < 0, DUMP_MARGIN)
    soil = (np.maximum(heights, 0) + (site.target < 0))[left & reached].sum()
    cramped = np.full(site.shape, room.sum() * max_pile < soil)
    if not timed_out:  # no patch of room that one swing of the arm could get to
        cramped |= ~roads.around(~roads.around(~room, 1), int(roads.tables.max_reach))
    causes = {OUT_OF_REACH: ~reached, NOWHERE_TO_DUMP: reached & cramped, BUDGET_SPENT: reached & ~cramped}
    return {reason: np.argwhere(left & mask) for reason, mask in causes.items() if (left & mask).any()}
