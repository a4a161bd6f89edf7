"""A penalty for states that may lead to a dead end, judged by where the machine can still get to."""

import numpy as np

from spadework.earthworks.grid.geometry import HEADINGS
from spadework.earthworks.grid.planner import rules
from spadework.earthworks.grid.planner import search_grid as sg
from spadework.earthworks.grid.planner.bit_planes import count, intersect, or_shifted, union
from spadework.earthworks.grid.planner.compiling import inlined, kernel
from spadework.earthworks.grid.planner.heuristic import find_work, grow_band
from spadework.earthworks.grid.planner.navigation import find_blocked, flood_fill
from spadework.earthworks.grid.planner.search_grid import BANDS, Record, SearchGrid


@kernel
def _find_dumpers(grid: SearchGrid, out: int, ground: int) -> None:
    """Set `out` to the tiles that have a fair patch of `ground` in the middle of some sector."""
    planes = grid.planes
    intersect(planes, sg.A, sg.SITE, sg.SITE, ground)
    rules.dilate_square(grid, sg.B, sg.A, np.int64(1))
    intersect(planes, sg.A, ground, ground, sg.B)
    rules.dilate(grid, out, sg.A, sg.CORE)


@inlined
def find_penalty(grid: SearchGrid, node: Record) -> None:
    """Fill `URGENT`, and the node's penalty."""
    planes, weights, sector = grid.planes, grid.weights, grid.sizes.sector
    find_blocked(grid, sg.PILES)
    node.way_out = flood_fill(grid, node.pose)
    find_work(grid)
    rules.find_free(grid)
    rules.find_undiggable(grid)
    _find_dumpers(grid, sg.DUMPERS, sg.ROOM)
    _find_dumpers(grid, sg.ANY_DUMPERS, sg.FREE)

    # Work that needs the machine to stand on ground that is itself to be dug, or its soil to be moved twice.
    rules.dilate_square(grid, sg.A, sg.TODO, np.int64(max(grid.sizes.reach / 4, 1.0)))
    intersect(planes, sg.C, sg.SETUPS, sg.SETUPS, sg.A)
    risk = 0.0
    deep = _out_of_reach(grid, sg.D, sg.C)
    if deep:
        grow_band(grid, sg.B, sg.A, np.int64(1))
        grow_band(grid, sg.A, sg.B, np.int64(2))
        intersect(planes, sg.URGENT, sg.WORK, sg.WORK, sg.A)
        risk += weights.deep[0] * deep + weights.deep[1] * _spread(grid, sg.D)
        risk += weights.deeper * _spread(grid, sg.URGENT)
    intersect(planes, sg.D, sg.C, sg.DUMPERS, sg.EMPTY)
    awkward = _out_of_reach(grid, sg.URGENT, sg.D)
    if awkward:
        risk += weights.awkward[0] * awkward + weights.awkward[1] * _spread(grid, sg.URGENT)
        intersect(planes, sg.D, sg.SETUPS, sg.DUMPERS, sg.EMPTY)
        risk += weights.relayed[0] * _out_of_reach(grid, sg.C, sg.D) + weights.relayed[1] * _reach_shortfall(
            grid
        )

    # Work that no dig can take until a pile is rehandled.
    intersect(planes, sg.C, sg.SETUPS, sg.ANY_DUMPERS, sg.EMPTY)
    rules.dilate_rows(grid, sg.UNDIGGABLE, sg.SECTOR)
    for arm in range(HEADINGS):
        rules.dilate_by(grid, sg.A, sg.EMPTY, sg.SECTOR + arm)
        intersect(planes, sg.REACHED + arm, sg.C, sg.C, sg.A)
    intersect(planes, sg.D, sg.PILES, sg.PILES, sg.EMPTY)
    for arm in range(HEADINGS):
        rules.dilate_rows(grid, sg.REACHED + arm, sg.SECTOR)
        rules.dilate_by(grid, sg.D, sg.D, sg.SECTOR + (arm + HEADINGS // 2) % HEADINGS)
    intersect(planes, sg.STUCK, sg.WORK, sg.WORK, sg.D)
    stuck = weights.buried * _spread(grid, sg.STUCK)

    lost = 0.0
    node.cut_off = _out_of_reach(grid, sg.C, sg.SETUPS)
    if node.cut_off or not node.way_out:
        stuck += weights.cut_off * _spread(grid, sg.C) + weights.shut_in * sector * (not node.way_out)
        union(planes, sg.FOOTING, sg.SETUPS, sg.EMPTY)
        find_blocked(grid, sg.EMPTY)
        if not flood_fill(grid, node.pose):
            lost = np.inf
        elif _out_of_reach(grid, sg.C, sg.SETUPS):
            lost = weights.lost * _spread(grid, sg.C)
        stuck += weights.walled_off * (count(planes, sg.SETUPS, sg.SITE) - count(planes, sg.FOOTING, sg.SITE))

    # Piles are urgent too where they lie near work that is stuck, or near a machine that is shut in.
    union(planes, sg.A, sg.STUCK, sg.EMPTY if node.way_out else sg.FOOTING)
    for band in range(BANDS - 1 if stuck else 0):
        grow_band(grid, sg.A, sg.A, band)
        stuck += weights.in_the_way * count(planes, sg.A, sg.PILES)
    intersect(planes, sg.B, sg.A, sg.PILES, sg.EMPTY)
    or_shifted(planes, sg.URGENT, sg.B, np.int64(0))
    node.stuck, node.lost = stuck / sector, lost / sector
    node.penalty = (risk + stuck + lost) / sector


@kernel
def _out_of_reach(grid: SearchGrid, out: int, setups: int) -> int:
    """Set `out` to the work out of reach of `setups`, and count it. Plane `A` gets all in their reach."""
    rules.dilate(grid, sg.A, setups, sg.RING)
    intersect(grid.planes, out, sg.WORK, sg.WORK, sg.A)
    return count(grid.planes, out, out)


@kernel
def _reach_shortfall(grid: SearchGrid) -> float:
    """After `_out_of_reach`, sum over the work how far out of reach it is, in reaches of the arm."""
    total = 0
    for _ in range(np.int64(grid.sizes.reach)):
        grow_band(grid, sg.A, sg.A, np.int64(0))
        grow_band(grid, sg.A, sg.A, np.int64(1))
        left = count(grid.planes, sg.WORK, sg.WORK) - count(grid.planes, sg.WORK, sg.A)
        if not left:
            break
        total += left
    return 3 * total / grid.sizes.reach


@kernel
def _spread(grid: SearchGrid, plane: int) -> int:
    """Count a plane's tiles after dilating it, so that scraps count for more than their area."""
    grow_band(grid, sg.A, plane, np.int64(0))
    grow_band(grid, sg.B, sg.A, np.int64(1))
    return count(grid.planes, sg.B, sg.B)
