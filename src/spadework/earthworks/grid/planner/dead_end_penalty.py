"""A penalty for states that may lead to a dead end, judged by where the machine can still get to."""

import numpy as np

from spadework.earthworks.grid.geometry import HEADINGS
from spadework.earthworks.grid.planner import search_grid as at
from spadework.earthworks.grid.planner.bits import (
    add,
    count,
    either,
    inner,
    select,
)
from spadework.earthworks.grid.planner.driving import find_blocked, flood
from spadework.earthworks.grid.planner.ground import (
    around,
    dilate,
    find_dirty,
    find_free,
    square,
    touch,
)
from spadework.earthworks.grid.planner.heuristic import find_work, grow
from spadework.earthworks.grid.planner.search_grid import BANDS, Record, SearchGrid


@inner
def _find_dumpers(grid: SearchGrid, out: int, ground: int) -> None:
    """The places with a fair patch of `ground` in the middle of some sector."""
    planes = grid.planes
    select(planes, at.A, at.SITE, at.SITE, ground)
    square(grid, at.B, at.A, np.int64(1))
    select(planes, at.A, ground, ground, at.B)
    around(grid, out, at.A, at.CORE)


@inner
def find_penalty(grid: SearchGrid, node: Record) -> None:
    """Fill `URGENT`, and the node's penalty."""
    planes, weights, sector = grid.planes, grid.weights, grid.sizes.sector
    find_blocked(grid, at.PILES)
    node.way_out = flood(grid, node.pose)
    find_work(grid)
    find_free(grid)
    find_dirty(grid)
    _find_dumpers(grid, at.DUMPERS, at.ROOM)
    _find_dumpers(grid, at.ANY_DUMPERS, at.FREE)

    # Work that needs the machine to stand on ground that is itself to be dug, or its soil to be moved twice.
    square(grid, at.A, at.TODO, np.int64(max(grid.sizes.reach / 4, 1.0)))
    select(planes, at.C, at.STATIONS, at.STATIONS, at.A)
    risk = 0.0
    deep = _beyond(grid, at.D, at.C)
    if deep:
        grow(grid, at.B, at.A, np.int64(1))
        grow(grid, at.A, at.B, np.int64(2))
        select(planes, at.URGENT, at.WORK, at.WORK, at.A)
        risk += weights.deep[0] * deep + weights.deep[1] * _spread(grid, at.D)
        risk += weights.deeper * _spread(grid, at.URGENT)
    select(planes, at.D, at.C, at.DUMPERS, at.EMPTY)
    awkward = _beyond(grid, at.URGENT, at.D)
    if awkward:
        risk += weights.awkward[0] * awkward + weights.awkward[1] * _spread(grid, at.URGENT)
        select(planes, at.D, at.STATIONS, at.DUMPERS, at.EMPTY)
        risk += weights.relayed[0] * _beyond(grid, at.C, at.D) + weights.relayed[1] * _further(grid)

    # Work that no dig can take until a pile is lifted.
    select(planes, at.C, at.STATIONS, at.ANY_DUMPERS, at.EMPTY)
    dilate(grid, at.DIRTY, at.SECTOR)
    for arm in range(HEADINGS):
        touch(grid, at.A, at.EMPTY, at.SECTOR + arm)
        select(planes, at.REACHED + arm, at.C, at.C, at.A)
    select(planes, at.D, at.PILES, at.PILES, at.EMPTY)
    for arm in range(HEADINGS):
        dilate(grid, at.REACHED + arm, at.SECTOR)
        touch(grid, at.D, at.D, at.SECTOR + (arm + HEADINGS // 2) % HEADINGS)
    select(planes, at.STUCK, at.WORK, at.WORK, at.D)
    stuck = weights.buried * _spread(grid, at.STUCK)

    lost = 0.0
    node.cut_off = _beyond(grid, at.C, at.STATIONS)
    if node.cut_off or not node.way_out:
        stuck += weights.cut_off * _spread(grid, at.C) + weights.shut_in * sector * (not node.way_out)
        either(planes, at.FOOTING, at.STATIONS, at.EMPTY)
        find_blocked(grid, at.EMPTY)
        if not flood(grid, node.pose):
            lost = np.inf
        elif _beyond(grid, at.C, at.STATIONS):
            lost = weights.lost * _spread(grid, at.C)
        stuck += weights.walled_off * (
            count(planes, at.STATIONS, at.SITE) - count(planes, at.FOOTING, at.SITE)
        )

    # Piles are urgent too where they lie near work that is stuck, or near a machine that is shut in.
    either(planes, at.A, at.STUCK, at.EMPTY if node.way_out else at.FOOTING)
    for band in range(BANDS - 1 if stuck else 0):
        grow(grid, at.A, at.A, band)
        stuck += weights.in_the_way * count(planes, at.A, at.PILES)
    select(planes, at.B, at.A, at.PILES, at.EMPTY)
    add(planes, at.URGENT, at.B, np.int64(0))
    node.stuck, node.lost = stuck / sector, lost / sector
    node.penalty = (risk + stuck + lost) / sector


@inner
def _beyond(grid: SearchGrid, out: int, stations: int) -> int:
    """The work out of reach of `stations`. Plane `A` is left with all that is in their reach."""
    around(grid, at.A, stations, at.RING)
    select(grid.planes, out, at.WORK, at.WORK, at.A)
    return count(grid.planes, out, out)


@inner
def _further(grid: SearchGrid) -> float:
    """After `_beyond`: the sum over the work of how far out of reach it is, in reaches."""
    total = 0
    for _ in range(np.int64(grid.sizes.reach)):
        grow(grid, at.A, at.A, np.int64(0))
        grow(grid, at.A, at.A, np.int64(1))
        left = count(grid.planes, at.WORK, at.WORK) - count(grid.planes, at.WORK, at.A)
        if not left:
            break
        total += left
    return 3 * total / grid.sizes.reach


@inner
def _spread(grid: SearchGrid, plane: int) -> int:
    """The size of a set, with scraps counting for more."""
    grow(grid, at.A, plane, np.int64(0))
    grow(grid, at.B, at.A, np.int64(1))
    return count(grid.planes, at.B, at.B)
