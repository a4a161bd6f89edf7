"""Rough scores, from counts alone, that pick the few sectors worth playing out of the thousands in reach."""

import numpy as np

from spadework.earthworks.grid.geometry import HEADINGS
from spadework.earthworks.grid.planner import rules
from spadework.earthworks.grid.planner import search_grid as sg
from spadework.earthworks.grid.planner.bit_planes import count, has, intersect, or_shifted, u64
from spadework.earthworks.grid.planner.compiling import kernel
from spadework.earthworks.grid.planner.heuristic import find_work, grow_band, spoil_cost
from spadework.earthworks.grid.planner.search_grid import BANDS, ExpandScratch, Record, SearchGrid


@kernel
def prepare_shortlist(grid: SearchGrid, scratch: ExpandScratch, node: Record) -> None:
    """Fill the planes and prices that `shortlist_sectors` reads."""
    planes = grid.planes
    find_work(grid)
    rules.find_free(grid)
    rules.find_undiggable(grid)
    _spare_footing(grid)
    intersect(planes, sg.INLAND_WORK, sg.WORK, sg.INLAND, sg.EMPTY)
    intersect(planes, sg.A, sg.SITE, sg.SITE, sg.WORK)
    rules.dilate_square(grid, sg.B, sg.A, np.int64(2))
    intersect(planes, sg.RIM, sg.WORK, sg.B, sg.EMPTY)
    rules.dilate(grid, sg.SETUPS, sg.WORK, sg.RING)
    intersect(planes, sg.STRAY, sg.PILES, sg.MISPLACED, sg.EMPTY)
    intersect(planes, sg.FREE_ZONE, sg.FREE, sg.ZONE, sg.EMPTY)
    spoil_cost(grid, node, scratch.prices)


@kernel
def shortlist_sectors(
    grid: SearchGrid,
    scratch: ExpandScratch,
    node: Record,
    pose: int,
    moves: int,
    travel: float,
    tidying: bool,
    urgency: float,
    enough: int,
) -> int:
    """Offer a set-up's sectors with `enough` work to the shortlists, and with `tidying` any that hold piles.

    Returns the most work in any sector that has somewhere for its soil.
    """
    planes, weights, sizes, tile = grid.planes, grid.weights, grid.sizes, pose // 12
    if not (tidying or has(planes, sg.SETUPS, tile)):
        return 0
    fullest, rated = 0, False
    for arm in range(HEADINGS):
        work, aim = rules.in_sector(grid, sg.WORK, tile, arm), tile + sizes.aims[arm]
        if work < enough and not (tidying and enough == 1):
            continue
        rehandle = rules.in_sector(grid, sg.UNDIGGABLE, tile, arm) > 0
        if rehandle:
            load = rules.in_sector(grid, sg.PILES, tile, arm)
            work = rules.in_sector(grid, sg.STRAY, tile, arm) if work else 0
            if not (work or (load and tidying)):
                continue
            gain = weights.dump * (load * _price(grid, scratch, aim) + work * _relay_price(grid, aim))
            gain += rules.in_sector(grid, sg.URGENT, tile, arm) * urgency * sizes.sector if urgency else 0.0
        elif work:
            load, gain = work, weights.rough * _dig_gain(grid, tile, arm, work)
        else:
            continue
        if weights.scatter:
            gain *= 1 - weights.scatter * _patch_noise(grid, node, aim)

        options = scratch.options[np.int64(rehandle)]
        i = len(options) - 1
        if gain / sizes.sector - travel <= options[i].score:
            continue
        if not rated:
            _rate_dumps(grid, scratch, tile)
            rated = True
        cost = np.inf
        for other in range(HEADINGS):
            tiles = scratch.sizes[other] + (load if rehandle and other == arm else 0)
            if tiles * sizes.max_pile >= load:
                cost = min(cost, min(load, tiles) * scratch.dumps[other])
        score = (gain - weights.dump * cost) / sizes.sector - travel
        if score > options[i].score:
            fullest = max(fullest, work)
            while i and score > options[i - 1].score:
                options[i] = options[i - 1]
                i -= 1
            options[i].score, options[i].pose, options[i].arm, options[i].moves = score, pose, arm, moves
    return fullest


@kernel
def _patch_noise(grid: SearchGrid, node: Record, tile: int) -> float:
    """From 0 to 1, and the same over a patch of ground, so that each node favours other places."""
    row, col = divmod(tile, grid.sizes.stride)
    side = np.int64(grid.sizes.reach)
    return rules.uniform(node.pile_key + u64(row // side << 16 | col // side))


@kernel
def _dig_gain(grid: SearchGrid, tile: int, arm: int, work: int) -> float:
    weights, aim = grid.weights, tile + grid.sizes.aims[arm]
    gain = work * (1 + weights.haul * grid.haul[aim])
    gain += weights.rim * rules.in_sector(grid, sg.RIM, tile, arm)
    gain += weights.urgent * rules.in_sector(grid, sg.URGENT, tile, arm)
    inland = rules.in_sector(grid, sg.INLAND_WORK, tile, arm)
    for layer in range(sg.SHORE + 1, sg.LAYERS if inland else 0):
        gain += weights.deep_first * inland * has(grid.planes, sg.LAYER + layer, aim)
    return gain + weights.inland_first * inland


@kernel
def _rate_dumps(grid: SearchGrid, scratch: ExpandScratch, tile: int) -> None:
    """Each sector's free tiles, and the price of a pile at its middle."""
    for arm in range(HEADINGS):
        aim, tiles = tile + grid.sizes.aims[arm], rules.in_sector(grid, sg.FREE_ZONE, tile, arm)
        price = _price(grid, scratch, aim)
        if not tiles:
            tiles = rules.in_sector(grid, sg.FREE, tile, arm)
            if has(grid.planes, sg.MISPLACED, aim):
                price += _relay_price(grid, aim)
        scratch.sizes[arm], scratch.dumps[arm] = tiles, price


@kernel
def _price(grid: SearchGrid, scratch: ExpandScratch, tile: int) -> float:
    price = scratch.prices[BANDS]
    for band in range(BANDS):
        price += scratch.prices[band] * has(grid.planes, sg.DISTANCE_BAND + band, tile)
    return price


@kernel
def _relay_price(grid: SearchGrid, tile: int) -> float:
    return 1 + grid.weights.misplaced + grid.weights.haul * grid.haul[tile]


@kernel
def _spare_footing(grid: SearchGrid) -> None:
    """Rule out digging the ground that the machine must stand on for the work further in."""
    planes, lead = grid.planes, np.int64(grid.weights.lead)
    for layer in range(sg.SHORE, sg.LAYERS if lead else 0):
        intersect(planes, sg.B, sg.WORK, sg.LAYER + layer, sg.DUG)
        if not count(planes, sg.B, sg.B):
            break
        for band in range(BANDS - 1):
            grow_band(grid, sg.B, sg.B, band)
        intersect(planes, sg.A, sg.B, sg.TODO, sg.LAYER + layer - lead)
        or_shifted(planes, sg.UNDIGGABLE, sg.A, np.int64(0))
