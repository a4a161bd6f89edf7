"""Rough scores, from counts alone, that pick the few sectors worth playing out of the thousands in reach."""

import numpy as np

from spadework.earthworks.grid.geometry import HEADINGS
from spadework.earthworks.grid.planner import search_grid as at
from spadework.earthworks.grid.planner.bits import add, count, has, inner, select, u64
from spadework.earthworks.grid.planner.ground import (
    around,
    find_dirty,
    find_free,
    fraction,
    in_sector,
    square,
)
from spadework.earthworks.grid.planner.heuristic import find_work, grow, spoil_ahead
from spadework.earthworks.grid.planner.search_grid import BANDS, ExpandScratch, Record, SearchGrid


@inner
def prepare(grid: SearchGrid, scratch: ExpandScratch, node: Record) -> None:
    """Fill the planes and prices that `consider` reads."""
    planes = grid.planes
    find_work(grid)
    find_free(grid)
    find_dirty(grid)
    _spare_footing(grid)
    select(planes, at.INLAND_WORK, at.WORK, at.INLAND, at.EMPTY)
    select(planes, at.A, at.SITE, at.SITE, at.WORK)
    square(grid, at.B, at.A, np.int64(2))
    select(planes, at.RIM, at.WORK, at.B, at.EMPTY)
    around(grid, at.STATIONS, at.WORK, at.RING)
    select(planes, at.STRAY, at.PILES, at.MISPLACED, at.EMPTY)
    select(planes, at.FREE_ZONE, at.FREE, at.ZONE, at.EMPTY)
    spoil_ahead(grid, node, scratch.prices)


@inner
def consider(
    grid: SearchGrid,
    scratch: ExpandScratch,
    node: Record,
    pose: int,
    moves: int,
    fare: float,
    tidy: bool,
    urgency: float,
    enough: int,
) -> int:
    """Offer a station's sectors with `enough` work to the shortlists, and with `tidy` any that hold piles.

    Returns the most work in any sector that has somewhere for its soil.
    """
    planes, weights, sizes, tile = grid.planes, grid.weights, grid.sizes, pose // 12
    if not (tidy or has(planes, at.STATIONS, tile)):
        return 0
    fullest, rated = 0, False
    for arm in range(HEADINGS):
        work, aim = in_sector(grid, at.WORK, tile, arm), tile + sizes.aims[arm]
        if work < enough and not (tidy and enough == 1):
            continue
        lift = in_sector(grid, at.DIRTY, tile, arm) > 0
        if lift:
            load = in_sector(grid, at.PILES, tile, arm)
            work = in_sector(grid, at.STRAY, tile, arm) if work else 0
            if not (work or (load and tidy)):
                continue
            gain = weights.dump * (load * _price(grid, scratch, aim) + work * _relay_price(grid, aim))
            gain += in_sector(grid, at.URGENT, tile, arm) * urgency * sizes.sector if urgency else 0.0
        elif work:
            load, gain = work, weights.rough * _dig_gain(grid, tile, arm, work)
        else:
            continue
        if weights.scatter:
            gain *= 1 - weights.scatter * _chance(grid, node, aim)

        options = scratch.options[np.int64(lift)]
        i = len(options) - 1
        if gain / sizes.sector - fare <= options[i].score:
            continue
        if not rated:
            _rate_dumps(grid, scratch, tile)
            rated = True
        cost = np.inf
        for other in range(HEADINGS):
            tiles = scratch.sizes[other] + (load if lift and other == arm else 0)
            if tiles * sizes.max_pile >= load:
                cost = min(cost, min(load, tiles) * scratch.dumps[other])
        score = (gain - weights.dump * cost) / sizes.sector - fare
        if score > options[i].score:
            fullest = max(fullest, work)
            while i and score > options[i - 1].score:
                options[i] = options[i - 1]
                i -= 1
            options[i].score, options[i].pose, options[i].arm, options[i].moves = score, pose, arm, moves
    return fullest


@inner
def _chance(grid: SearchGrid, node: Record, tile: int) -> float:
    """From 0 to 1, and the same over a patch of ground, so that each node favours other places."""
    row, col = divmod(tile, grid.sizes.stride)
    side = np.int64(grid.sizes.reach)
    return fraction(node.pile_key + u64(row // side << 16 | col // side))


@inner
def _dig_gain(grid: SearchGrid, tile: int, arm: int, work: int) -> float:
    weights, aim = grid.weights, tile + grid.sizes.aims[arm]
    gain = work * (1 + weights.haul * grid.haul[aim])
    gain += weights.rim * in_sector(grid, at.RIM, tile, arm)
    gain += weights.urgent * in_sector(grid, at.URGENT, tile, arm)
    inland = in_sector(grid, at.INLAND_WORK, tile, arm)
    for layer in range(at.SHORE + 1, at.LAYERS if inland else 0):
        gain += weights.deep_first * inland * has(grid.planes, at.LAYER + layer, aim)
    return gain + weights.inland_first * inland


@inner
def _rate_dumps(grid: SearchGrid, scratch: ExpandScratch, tile: int) -> None:
    """Each sector's free tiles, and the price of a pile at its middle."""
    for arm in range(HEADINGS):
        aim, tiles = tile + grid.sizes.aims[arm], in_sector(grid, at.FREE_ZONE, tile, arm)
        price = _price(grid, scratch, aim)
        if not tiles:
            tiles = in_sector(grid, at.FREE, tile, arm)
            if has(grid.planes, at.MISPLACED, aim):
                price += _relay_price(grid, aim)
        scratch.sizes[arm], scratch.dumps[arm] = tiles, price


@inner
def _price(grid: SearchGrid, scratch: ExpandScratch, tile: int) -> float:
    price = scratch.prices[BANDS]
    for band in range(BANDS):
        price += scratch.prices[band] * has(grid.planes, at.DISTANCE_BAND + band, tile)
    return price


@inner
def _relay_price(grid: SearchGrid, tile: int) -> float:
    return 1 + grid.weights.misplaced + grid.weights.haul * grid.haul[tile]


@inner
def _spare_footing(grid: SearchGrid) -> None:
    """Rule out digging the ground that the machine must stand on for the work further in."""
    planes, lead = grid.planes, np.int64(grid.weights.lead)
    for layer in range(at.SHORE, at.LAYERS if lead else 0):
        select(planes, at.B, at.WORK, at.LAYER + layer, at.DUG)
        if not count(planes, at.B, at.B):
            break
        for band in range(BANDS - 1):
            grow(grid, at.B, at.B, band)
        select(planes, at.A, at.B, at.TODO, at.LAYER + layer - lead)
        add(planes, at.DIRTY, at.A, np.int64(0))
