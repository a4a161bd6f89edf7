"""How much a state will still cost, in digs. `weights.py` says what each term is for."""

import numpy as np

from spadework.tasks.earthworks.geometry import HEADINGS
from spadework.tasks.earthworks.planner import board as at
from spadework.tasks.earthworks.planner.bits import (
    ONE,
    ZERO,
    add,
    count,
    either,
    inner,
    lowest,
    select,
    stretch,
)
from spadework.tasks.earthworks.planner.board import HALOS, Board, Record
from spadework.tasks.earthworks.planner.driving import close_gates, flood, may_work
from spadework.tasks.earthworks.planner.ground import around, find_dirty, find_free, smear, square, touch

HERE, ONE_TILE = np.int64(0), np.int64(1)


@inner
def grow(board: Board, out: int, source: int, halo: int) -> None:
    stretch(board.planes, at.HALF_GROWN, source, board.sizes.steps[halo, 0], at.SITE)
    stretch(board.planes, out, at.HALF_GROWN, board.sizes.steps[halo, 1], at.SITE)


@inner
def find_work(board: Board) -> None:
    planes = board.planes
    select(planes, at.WORK, at.TODO, at.WANTED, at.EMPTY)
    select(planes, at.GROWN, at.PILES, at.MISPLACED, at.EMPTY)
    add(planes, at.WORK, at.GROWN, HERE)
    for halo in range(HALOS):
        grow(board, at.HALO + halo, at.HALO + halo - 1 if halo else at.WORK, halo)


@inner
def work_ahead(board: Board, node: Record) -> float:
    """Digs and travel for the shape of the work, after `find_work`. Sets the node's count of it."""
    planes, weights = board.planes, board.weights
    node.left = count(planes, at.WORK, at.WORK)
    if not node.left:
        return 0.0
    tiles = weights.area * node.left
    for halo in range(HALOS):
        tiles += weights.halo[halo] * count(planes, at.HALO + halo, at.SITE)
    select(planes, at.A, at.WORK, at.INLAND, at.EMPTY)
    inland = count(planes, at.A, at.A)
    tiles += weights.inland[0] * inland
    for layer in range(at.SHORE + 1, at.LAYERS if inland else 0):
        tiles += weights.depth * count(planes, at.A, at.LAYER + layer)
    for halo in range(HALOS - 1 if inland else 0):
        grow(board, at.A, at.A, halo)
        tiles += weights.inland[halo + 1] * count(planes, at.A, at.DUG)
    return weights.unfinished + tiles / board.sizes.sector + _tour(board, node.pose // 12)


@inner
def spoil_ahead(board: Board, node: Record, prices: np.ndarray) -> float:
    """What the piles and the lack of room will cost. `prices` gets the cost of a piled tile in each halo."""
    planes, weights = board.planes, board.weights
    tiles = weights.haul * node.haul + weights.misplaced * count(planes, at.PILES, at.MISPLACED)
    for halo in range(HALOS + 1):
        region = at.HALO + halo if halo < HALOS else at.SITE
        prices[halo] = weights.pile[halo]
        tiles += weights.pile[halo] * count(planes, at.PILES, region)
        if weights.room[halo]:
            room = count(planes, at.ROOM, region) - count(planes, at.USED_ROOM, region)
            crowding = node.soil / (node.soil + room + 1)
            tiles += weights.room[halo] * node.soil * crowding
            prices[halo] += weights.room[halo] * crowding**2
    return tiles / board.sizes.sector


@inner
def find_dumpers(board: Board, out: int, ground: int) -> None:
    """The places with a fair patch of `ground` in the middle of some sector."""
    planes = board.planes
    select(planes, at.A, at.SITE, at.SITE, ground)
    square(board, at.B, at.A, ONE_TILE)
    select(planes, at.A, ground, ground, at.B)
    around(board, out, at.A, at.CORE)


@inner
def find_trouble(board: Board, node: Record) -> None:
    """Judge a state by where the machine can still get to. Fills `URGENT`, and the node's trouble."""
    planes, weights, sector = board.planes, board.weights, board.sizes.sector
    close_gates(board, at.PILES)
    if node.parent >= 0 and not may_work(board, node.pose):
        node.trouble, node.way_out = np.inf, False
        return
    node.way_out = flood(board, node.pose)
    find_work(board)
    find_free(board)
    find_dirty(board)
    find_dumpers(board, at.DUMPERS, at.ROOM)
    find_dumpers(board, at.ANY_DUMPERS, at.FREE)

    # Work that needs the machine to stand on ground that is itself to be dug, or its soil to be moved twice.
    square(board, at.A, at.TODO, np.int64(max(board.sizes.reach / 4, 1.0)))
    select(planes, at.C, at.STATIONS, at.STATIONS, at.A)
    risk = 0.0
    deep = _beyond(board, at.D, at.C)
    if deep:
        grow(board, at.B, at.A, np.int64(1))
        grow(board, at.A, at.B, np.int64(2))
        select(planes, at.URGENT, at.WORK, at.WORK, at.A)
        risk += weights.deep[0] * deep + weights.deep[1] * _spread(board, at.D)
        risk += weights.deeper * _spread(board, at.URGENT)
    select(planes, at.D, at.C, at.DUMPERS, at.EMPTY)
    awkward = _beyond(board, at.URGENT, at.D)
    if awkward:
        risk += weights.awkward[0] * awkward + weights.awkward[1] * _spread(board, at.URGENT)
        select(planes, at.D, at.STATIONS, at.DUMPERS, at.EMPTY)
        risk += weights.relayed[0] * _beyond(board, at.C, at.D) + weights.relayed[1] * _further(board)

    # Work that no dig can take until a pile is lifted.
    select(planes, at.C, at.STATIONS, at.ANY_DUMPERS, at.EMPTY)
    smear(board, at.DIRTY, at.SECTOR)
    for arm in range(HEADINGS):
        touch(board, at.A, at.NO_ARM + arm, at.SECTOR + arm)
        select(planes, at.REACHED + arm, at.C, at.C, at.A)
    select(planes, at.D, at.PILES, at.PILES, at.EMPTY)
    for arm in range(HEADINGS):
        smear(board, at.REACHED + arm, at.SECTOR)
        touch(board, at.D, at.D, at.SECTOR + (arm + HEADINGS // 2) % HEADINGS)
    select(planes, at.STUCK, at.WORK, at.WORK, at.D)
    stuck = weights.buried * _spread(board, at.STUCK)

    lost = 0.0
    if _beyond(board, at.C, at.STATIONS) or not node.way_out:
        stuck += weights.cut_off * _spread(board, at.C) + weights.shut_in * sector * (not node.way_out)
        either(planes, at.FOOTING, at.STATIONS, at.EMPTY)
        close_gates(board, at.EMPTY)
        if not flood(board, node.pose):
            lost = np.inf
        elif _beyond(board, at.C, at.STATIONS):
            lost = weights.lost * _spread(board, at.C)

    # Piles are urgent too where they lie near work that is stuck, or near a machine that is shut in.
    either(planes, at.A, at.STUCK, at.EMPTY if node.way_out else at.FOOTING)
    for halo in range(HALOS - 1 if stuck else 0):
        grow(board, at.A, at.A, halo)
        stuck += weights.in_the_way * count(planes, at.A, at.PILES)
    select(planes, at.B, at.A, at.PILES, at.EMPTY)
    add(planes, at.URGENT, at.B, HERE)
    node.stuck, node.lost = stuck / sector, lost / sector
    node.trouble = (risk + stuck + lost) / sector


@inner
def _beyond(board: Board, out: int, stations: int) -> int:
    """The work out of reach of `stations`. Plane `A` is left with all that is in their reach."""
    around(board, at.A, stations, at.RING)
    select(board.planes, out, at.WORK, at.WORK, at.A)
    return count(board.planes, out, out)


@inner
def _further(board: Board) -> float:
    """After `_beyond`: the sum over the work of how far out of reach it is, in reaches."""
    total = 0
    for _ in range(np.int64(board.sizes.reach)):
        grow(board, at.A, at.A, np.int64(0))
        grow(board, at.A, at.A, np.int64(1))
        left = count(board.planes, at.WORK, at.WORK) - count(board.planes, at.WORK, at.A)
        if not left:
            break
        total += left
    return 3 * total / board.sizes.reach


@inner
def _spread(board: Board, plane: int) -> int:
    """The size of a set, with scraps counting for more."""
    grow(board, at.A, plane, np.int64(0))
    grow(board, at.B, at.A, np.int64(1))
    return count(board.planes, at.B, at.B)


@inner
def _tour(board: Board, tile: int) -> float:
    """The cost of driving to within reach of both ends of the work, averaged over four directions."""
    planes, sizes, weights = board.planes, board.sizes, board.weights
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
