"""What may go wrong from a state, judged by where the machine can still get to."""

import numpy as np

from spadework.earthworks.grid.geometry import HEADINGS
from spadework.earthworks.grid.planner import board as at
from spadework.earthworks.grid.planner.bits import (
    ONE,
    add,
    count,
    either,
    flip,
    has,
    inner,
    lowest,
    read,
    select,
)
from spadework.earthworks.grid.planner.board import HALOS, Board, Record
from spadework.earthworks.grid.planner.driving import close_gates, flood, may_work
from spadework.earthworks.grid.planner.estimate import find_work, grow
from spadework.earthworks.grid.planner.ground import (
    around,
    find_dirty,
    find_free,
    in_sector,
    in_sight,
    smear,
    square,
    touch,
)


@inner
def find_blind(board: Board) -> None:
    """Fill `BLIND`, after `find_work`. Each run of a sector is judged by its first tile of work."""
    planes = board.planes
    around(board, at.A, at.WORK, at.RING)
    for arm in range(HEADINGS):
        either(planes, at.BLIND + arm, at.NO_ARM + arm, at.EMPTY)
        select(planes, at.B, at.A, at.SITE, at.NO_ARM + arm)
        for tile in range(
            np.int64(planes.first) * 64, np.int64(planes.last) * 64 if board.sizes.gates else 0
        ):
            if has(planes, at.B, tile) and in_sector(board, at.OBSTACLES, tile, arm):
                hidden = 0
                for run in range(board.shapes[arm], board.shapes[arm + 1]):
                    start = tile + board.runs[run].offset
                    bits = read(planes, at.WORK, start) & board.runs[run].bits
                    if bits:
                        hidden += -1 if in_sight(board, tile, start + lowest(bits)) else 1
                if hidden > 0:
                    flip(planes, at.BLIND + arm, tile, ONE)


@inner
def _find_dumpers(board: Board, out: int, ground: int) -> None:
    """The places with a fair patch of `ground` in the middle of some sector."""
    planes = board.planes
    select(planes, at.A, at.SITE, at.SITE, ground)
    square(board, at.B, at.A, np.int64(1))
    select(planes, at.A, ground, ground, at.B)
    around(board, out, at.A, at.CORE)


@inner
def find_trouble(board: Board, node: Record) -> None:
    """Fill `URGENT`, and the node's trouble."""
    planes, weights, sector = board.planes, board.weights, board.sizes.sector
    close_gates(board, at.PILES)
    if node.parent >= 0 and not may_work(board, node.pose):
        node.trouble, node.way_out = np.inf, False
        return
    node.way_out = flood(board, node.pose)
    find_work(board)
    find_free(board)
    find_dirty(board)
    _find_dumpers(board, at.DUMPERS, at.ROOM)
    _find_dumpers(board, at.ANY_DUMPERS, at.FREE)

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
        touch(board, at.A, at.BLIND + arm, at.SECTOR + arm)
        select(planes, at.REACHED + arm, at.C, at.C, at.A)
    select(planes, at.D, at.PILES, at.PILES, at.EMPTY)
    for arm in range(HEADINGS):
        smear(board, at.REACHED + arm, at.SECTOR)
        touch(board, at.D, at.D, at.SECTOR + (arm + HEADINGS // 2) % HEADINGS)
    select(planes, at.STUCK, at.WORK, at.WORK, at.D)
    stuck = weights.buried * _spread(board, at.STUCK)

    lost = 0.0
    node.cut_off = _unseen(board, at.C)
    if node.cut_off or not node.way_out:
        stuck += weights.cut_off * _spread(board, at.C) + weights.shut_in * sector * (not node.way_out)
        either(planes, at.FOOTING, at.STATIONS, at.EMPTY)
        close_gates(board, at.EMPTY)
        if not flood(board, node.pose):
            lost = np.inf
        elif _unseen(board, at.C):
            lost = weights.lost * _spread(board, at.C)
        stuck += weights.walled_off * (
            count(planes, at.STATIONS, at.SITE) - count(planes, at.FOOTING, at.SITE)
        )

    # Piles are urgent too where they lie near work that is stuck, or near a machine that is shut in.
    either(planes, at.A, at.STUCK, at.EMPTY if node.way_out else at.FOOTING)
    for halo in range(HALOS - 1 if stuck else 0):
        grow(board, at.A, at.A, halo)
        stuck += weights.in_the_way * count(planes, at.A, at.PILES)
    select(planes, at.B, at.A, at.PILES, at.EMPTY)
    add(planes, at.URGENT, at.B, np.int64(0))
    node.stuck, node.lost = stuck / sector, lost / sector
    node.trouble = (risk + stuck + lost) / sector


@inner
def _beyond(board: Board, out: int, stations: int) -> int:
    """The work out of reach of `stations`. Plane `A` is left with all that is in their reach."""
    around(board, at.A, stations, at.RING)
    select(board.planes, out, at.WORK, at.WORK, at.A)
    return count(board.planes, out, out)


@inner
def _unseen(board: Board, out: int) -> int:
    """The work that no station reaches, if need be only counting sectors that are not blind."""
    planes = board.planes
    if not board.sizes.gates:
        return _beyond(board, out, at.STATIONS)
    either(planes, at.A, at.EMPTY, at.EMPTY)
    for arm in range(HEADINGS):
        select(planes, at.B, at.STATIONS, at.STATIONS, at.BLIND + arm)
        smear(board, at.B, at.SECTOR)
        touch(board, at.A, at.A, at.SECTOR + (arm + HEADINGS // 2) % HEADINGS)
    select(planes, out, at.WORK, at.WORK, at.A)
    return count(planes, out, out)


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
