"""How much a state will still cost, in digs. `weights.py` says what each term is for."""

import numpy as np

from spadework.earthworks.grid.planner import search_grid as at
from spadework.earthworks.grid.planner.bits import (
    ONE,
    ZERO,
    add,
    count,
    inner,
    lowest,
    select,
    stretch,
)
from spadework.earthworks.grid.planner.search_grid import BANDS, Record, SearchGrid


@inner
def grow(grid: SearchGrid, out: int, source: int, band: int) -> None:
    stretch(grid.planes, at.HALF_GROWN, source, grid.sizes.steps[band, 0], at.SITE)
    stretch(grid.planes, out, at.HALF_GROWN, grid.sizes.steps[band, 1], at.SITE)


@inner
def find_work(grid: SearchGrid) -> None:
    planes = grid.planes
    select(planes, at.WORK, at.TODO, at.WANTED, at.EMPTY)
    select(planes, at.GROWN, at.PILES, at.MISPLACED, at.EMPTY)
    add(planes, at.WORK, at.GROWN, np.int64(0))
    for band in range(BANDS):
        grow(grid, at.DISTANCE_BAND + band, at.DISTANCE_BAND + band - 1 if band else at.WORK, band)


@inner
def work_ahead(grid: SearchGrid, node: Record) -> float:
    """Digs and travel for the shape of the work, after `find_work`. Sets the node's count of it."""
    planes, weights = grid.planes, grid.weights
    work = count(planes, at.WORK, at.WORK)
    node.left = work - count(planes, at.WORK, at.LANE)
    if not node.left:
        return 0.0
    tiles = weights.area * work
    for band in range(BANDS):
        tiles += weights.band[band] * count(planes, at.DISTANCE_BAND + band, at.SITE)
    select(planes, at.A, at.WORK, at.INLAND, at.EMPTY)
    inland = count(planes, at.A, at.A)
    tiles += weights.inland[0] * inland
    for layer in range(at.SHORE + 1, at.LAYERS if inland else 0):
        tiles += weights.depth * count(planes, at.A, at.LAYER + layer)
    for band in range(BANDS - 1 if inland else 0):
        grow(grid, at.A, at.A, band)
        tiles += weights.inland[band + 1] * count(planes, at.A, at.DUG)
    return weights.unfinished + tiles / grid.sizes.sector + _tour(grid, node.pose // 12)


@inner
def spoil_ahead(grid: SearchGrid, node: Record, prices: np.ndarray) -> float:
    """What the piles and the lack of room will cost. `prices` gets the cost of a piled tile in each band."""
    planes, weights = grid.planes, grid.weights
    tiles = weights.haul * node.haul + weights.misplaced * count(planes, at.PILES, at.MISPLACED)
    for band in range(BANDS + 1):
        region = at.DISTANCE_BAND + band if band < BANDS else at.SITE
        prices[band] = weights.pile[band]
        tiles += weights.pile[band] * count(planes, at.PILES, region)
        if weights.room[band]:
            room = count(planes, at.ROOM, region) - count(planes, at.USED_ROOM, region)
            crowding = node.soil / (node.soil + room + 1)
            tiles += weights.room[band] * node.soil * crowding
            prices[band] += weights.room[band] * crowding**2
    return tiles / grid.sizes.sector


@inner
def _tour(grid: SearchGrid, tile: int) -> float:
    """The cost of driving to within reach of both ends of the work, averaged over four directions."""
    planes, sizes, weights = grid.planes, grid.sizes, grid.weights
    top = left = near = low = 1 << 30
    bottom = right = far = high = -(1 << 30)
    for i in range(planes.first, planes.last):
        word = planes.words[at.WORK, i]
        ends = word & ~(word << ONE & word >> ONE)
        while ends != ZERO:
            row, col = divmod(np.int64(i) * 64 + lowest(ends) - sizes.origin, sizes.stride)
            ends &= ends - ONE
            top, bottom, left, right = min(top, row), max(bottom, row), min(left, col), max(right, col)
            near, far = min(near, row + col), max(far, row + col)
            low, high = min(low, row - col), max(high, row - col)
    row, col = divmod(tile - sizes.origin, sizes.stride)
    total = 0.0
    for first, last, here, scale in (
        (top, bottom, row, 1.0),
        (left, right, col, 1.0),
        (near, far, row + col, 0.5**0.5),
        (low, high, row - col, 0.5**0.5),
    ):
        slack = weights.slack * sizes.reach
        start, end = (first - here) * scale + slack, (last - here) * scale - slack
        span = max(end - start, 0.0)
        approach = min(abs(start), abs(end)) if span else max(end, -start, 0.0)
        total += weights.span * span + weights.approach * approach
    return weights.travel * total / (4 * sizes.move)
