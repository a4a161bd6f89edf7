"""The heuristic: how much a state will still cost, in digs. `weights.py` says what each term is for."""

import numpy as np

from spadework.earthworks.grid.planner import search_grid as sg
from spadework.earthworks.grid.planner.bit_planes import (
    ONE,
    ZERO,
    count,
    dilate_along,
    intersect,
    or_shifted,
    trailing_zeros,
)
from spadework.earthworks.grid.planner.compiling import kernel
from spadework.earthworks.grid.planner.search_grid import BANDS, Record, SearchGrid


@kernel
def grow_band(grid: SearchGrid, out: int, source: int, band: int) -> None:
    dilate_along(grid.planes, sg.HALF_GROWN, source, grid.sizes.steps[band, 0], sg.SITE)
    dilate_along(grid.planes, out, sg.HALF_GROWN, grid.sizes.steps[band, 1], sg.SITE)


@kernel
def find_work(grid: SearchGrid) -> None:
    planes = grid.planes
    intersect(planes, sg.WORK, sg.TODO, sg.WANTED, sg.EMPTY)
    intersect(planes, sg.GROWN, sg.PILES, sg.MISPLACED, sg.EMPTY)
    or_shifted(planes, sg.WORK, sg.GROWN, np.int64(0))
    for band in range(BANDS):
        grow_band(grid, sg.DISTANCE_BAND + band, sg.DISTANCE_BAND + band - 1 if band else sg.WORK, band)


@kernel
def work_cost(grid: SearchGrid, node: Record) -> float:
    """Estimate the digs and travel that the work needs, after `find_work`, and set `node.left`."""
    planes, weights = grid.planes, grid.weights
    work = count(planes, sg.WORK, sg.WORK)
    node.left = work - count(planes, sg.WORK, sg.LANE)
    if not node.left:
        return 0.0
    tiles = weights.area * work
    for band in range(BANDS):
        tiles += weights.band[band] * count(planes, sg.DISTANCE_BAND + band, sg.SITE)
    intersect(planes, sg.A, sg.WORK, sg.INLAND, sg.EMPTY)
    inland = count(planes, sg.A, sg.A)
    tiles += weights.inland[0] * inland
    for layer in range(sg.SHORE + 1, sg.LAYERS if inland else 0):
        tiles += weights.depth * count(planes, sg.A, sg.LAYER + layer)
    for band in range(BANDS - 1 if inland else 0):
        grow_band(grid, sg.A, sg.A, band)
        tiles += weights.inland[band + 1] * count(planes, sg.A, sg.DUG)
    return weights.unfinished + tiles / grid.sizes.sector + _tour_cost(grid, node.pose // 12)


@kernel
def spoil_cost(grid: SearchGrid, node: Record, prices: np.ndarray) -> float:
    """Estimate what piles and lack of room will cost. `prices` gets a piled tile's cost in each band."""
    planes, weights = grid.planes, grid.weights
    tiles = weights.haul * node.haul + weights.misplaced * count(planes, sg.PILES, sg.MISPLACED)
    for band in range(BANDS + 1):
        region = sg.DISTANCE_BAND + band if band < BANDS else sg.SITE
        prices[band] = weights.pile[band]
        tiles += weights.pile[band] * count(planes, sg.PILES, region)
        if weights.room[band]:
            room = count(planes, sg.ROOM, region) - count(planes, sg.USED_ROOM, region)
            crowding = node.soil / (node.soil + room + 1)
            tiles += weights.room[band] * node.soil * crowding
            prices[band] += weights.room[band] * crowding**2
    return tiles / grid.sizes.sector


@kernel
def _tour_cost(grid: SearchGrid, tile: int) -> float:
    """The cost of driving to within reach of both ends of the work, averaged over four directions."""
    planes, sizes, weights = grid.planes, grid.sizes, grid.weights
    top = left = near = low = 1 << 30
    bottom = right = far = high = -(1 << 30)
    for i in range(planes.first, planes.last):
        word = planes.words[sg.WORK, i]
        ends = word & ~(word << ONE & word >> ONE)
        while ends != ZERO:
            row, col = divmod(np.int64(i) * 64 + trailing_zeros(ends) - sizes.origin, sizes.stride)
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
