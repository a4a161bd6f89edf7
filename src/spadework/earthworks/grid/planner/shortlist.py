"""Rough scores, from counts alone, that pick the few sectors worth playing out of the thousands in reach."""

import numpy as np

from spadework.earthworks.grid.geometry import HEADINGS
from spadework.earthworks.grid.planner import board as at
from spadework.earthworks.grid.planner.bits import add, count, has, inner, popcount, read, select, u64
from spadework.earthworks.grid.planner.board import HALOS, Board, Desk, Record
from spadework.earthworks.grid.planner.estimate import find_work, grow, spoil_ahead
from spadework.earthworks.grid.planner.ground import (
    around,
    find_dirty,
    find_free,
    fraction,
    in_sector,
    square,
)


@inner
def prepare(board: Board, desk: Desk, node: Record) -> None:
    """Fill the planes and prices that `consider` reads."""
    planes = board.planes
    find_work(board)
    find_free(board)
    find_dirty(board)
    _spare_footing(board)
    select(planes, at.INLAND_WORK, at.WORK, at.INLAND, at.EMPTY)
    select(planes, at.A, at.SITE, at.SITE, at.WORK)
    square(board, at.B, at.A, np.int64(2))
    select(planes, at.RIM, at.WORK, at.B, at.EMPTY)
    around(board, at.STATIONS, at.WORK, at.RING)
    select(planes, at.STRAY, at.PILES, at.MISPLACED, at.EMPTY)
    select(planes, at.FREE_ZONE, at.FREE, at.ZONE, at.EMPTY)
    spoil_ahead(board, node, desk.prices)


@inner
def consider(
    board: Board,
    desk: Desk,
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
    planes, weights, sizes, tile = board.planes, board.weights, board.sizes, pose // 12
    if not (tidy or has(planes, at.STATIONS, tile)):
        return 0
    fullest, rated = 0, False
    for arm in range(HEADINGS):
        work, aim = in_sector(board, at.WORK, tile, arm), tile + sizes.aims[arm]
        if (work < enough and not (tidy and enough == 1)) or has(planes, at.BLIND + arm, tile):
            continue
        lift = in_sector(board, at.DIRTY, tile, arm) > 0
        if lift:
            load = in_sector(board, at.PILES, tile, arm)
            work = in_sector(board, at.STRAY, tile, arm) if work else 0
            if not (work or (load and tidy)):
                continue
            gain = weights.dump * (load * _price(board, desk, aim) + work * _relay_price(board, aim))
            gain += in_sector(board, at.URGENT, tile, arm) * urgency * sizes.sector if urgency else 0.0
        elif work:
            load, gain = work, weights.rough * _dig_gain(board, tile, arm, work)
        else:
            continue
        if weights.scatter:
            gain *= 1 - weights.scatter * _chance(board, node, aim)

        options = desk.options[np.int64(lift)]
        i = len(options) - 1
        if gain / sizes.sector - fare <= options[i].score:
            continue
        if not rated:
            _rate_dumps(board, desk, tile)
            rated = True
        cost = np.inf
        for other in range(HEADINGS):
            tiles = desk.sizes[other]
            if lift and other == arm and tiles >= 0:
                tiles += load
            if max(tiles * sizes.max_pile, -tiles) >= load:
                cost = min(cost, min(load, abs(tiles)) * desk.dumps[other])
        score = (gain - weights.dump * cost) / sizes.sector - fare
        if score > options[i].score:
            fullest = max(fullest, work)
            while i and score > options[i - 1].score:
                options[i] = options[i - 1]
                i -= 1
            options[i].score, options[i].pose, options[i].arm, options[i].moves = score, pose, arm, moves
    return fullest


@inner
def _chance(board: Board, node: Record, tile: int) -> float:
    """From 0 to 1, and the same over a patch of ground, so that each node favours other places."""
    row, col = divmod(tile, board.sizes.stride)
    side = np.int64(board.sizes.reach)
    return fraction(node.pile_key + u64(row // side << 16 | col // side))


@inner
def _dig_gain(board: Board, tile: int, arm: int, work: int) -> float:
    weights, aim = board.weights, tile + board.sizes.aims[arm]
    gain = work * (1 + weights.haul * board.haul[aim])
    gain += weights.rim * in_sector(board, at.RIM, tile, arm)
    gain += weights.urgent * in_sector(board, at.URGENT, tile, arm)
    inland = in_sector(board, at.INLAND_WORK, tile, arm)
    for layer in range(at.SHORE + 1, at.LAYERS if inland else 0):
        gain += weights.deep_first * inland * has(board.planes, at.LAYER + layer, aim)
    return gain + weights.inland_first * inland


@inner
def _rate_dumps(board: Board, desk: Desk, tile: int) -> None:
    """Each sector's free tiles, and the price of a pile at its middle."""
    for arm in range(HEADINGS):
        aim, tiles = tile + board.sizes.aims[arm], in_sector(board, at.FREE_ZONE, tile, arm)
        price = _price(board, desk, aim)
        if not tiles:
            tiles = in_sector(board, at.FREE, tile, arm)
            if has(board.planes, at.MISPLACED, aim):
                price += _relay_price(board, aim)
        if has(board.planes, at.NO_ARM + arm, tile):
            tiles = 0
        elif board.sizes.gates:
            tiles = _safe_load(board, tile, arm, tiles)
        desk.sizes[arm], desk.dumps[arm] = tiles, price


@inner
def _safe_load(board: Board, tile: int, arm: int, tiles: int) -> int:
    """`tiles` if no free tile is unsafe. Otherwise minus the load that stops short of the first such row."""
    safe = 0
    for run in range(board.shapes[arm], board.shapes[arm + 1]):
        start, bits = tile + board.runs[run].offset, board.runs[run].bits
        free = read(board.planes, at.FREE, start) & bits
        if free & read(board.planes, at.UNSAFE, start):
            return -safe
        safe += popcount(free)
    return tiles


@inner
def _price(board: Board, desk: Desk, tile: int) -> float:
    price = desk.prices[HALOS]
    for halo in range(HALOS):
        price += desk.prices[halo] * has(board.planes, at.HALO + halo, tile)
    return price


@inner
def _relay_price(board: Board, tile: int) -> float:
    return 1 + board.weights.misplaced + board.weights.haul * board.haul[tile]


@inner
def _spare_footing(board: Board) -> None:
    """Rule out digging the ground that the machine must stand on for the work further in."""
    planes, lead = board.planes, np.int64(board.weights.lead)
    for layer in range(at.SHORE, at.LAYERS if lead else 0):
        select(planes, at.B, at.WORK, at.LAYER + layer, at.DUG)
        if not count(planes, at.B, at.B):
            break
        for halo in range(HALOS - 1):
            grow(board, at.B, at.B, halo)
        select(planes, at.A, at.B, at.TODO, at.LAYER + layer - lead)
        add(planes, at.DIRTY, at.A, np.int64(0))
