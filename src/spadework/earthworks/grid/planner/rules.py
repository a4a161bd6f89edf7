"""Digging and dumping on bit planes, and the dilations that they need.

`plans.replay` has the same two rules in plain NumPy. It is kept apart on purpose: it checks every plan that
comes of these, so it must not share their faults, and `check` need not wait for Numba.
"""

import numpy as np

from spadework.earthworks.grid.geometry import DUMP_MARGIN
from spadework.earthworks.grid.planner import search_grid as sg
from spadework.earthworks.grid.planner.bit_planes import (
    ONE,
    ZERO,
    copy,
    dilate_along,
    has,
    intersect,
    or_shifted,
    popcount,
    read,
    toggle,
    trailing_zeros,
    u64,
    union,
)
from spadework.earthworks.grid.planner.compiling import kernel
from spadework.earthworks.grid.planner.search_grid import Record, SearchGrid

EAST = np.int64(1)


@kernel
def load_state(grid: SearchGrid, state: np.ndarray) -> None:
    copy(grid.planes, grid.planes.words[sg.TODO :], state)


@kernel
def dilate_rows(grid: SearchGrid, source: int, shape: int) -> None:
    """Prepare for `dilate_by`: dilated plane n gets each tile that has `source` among its next n + 1."""
    planes, first = grid.planes, grid.sizes.dilated
    union(planes, first, source, source)
    for n in range(1, grid.sizes.longest[shape]):
        union(planes, first + n, first + n - 1, sg.EMPTY)
        or_shifted(planes, first + n, source, n)


@kernel
def dilate_by(grid: SearchGrid, out: int, besides: int, shape: int) -> None:
    """Set `out` to `besides` and the tiles from which `shape` touches the last source of `dilate_rows`."""
    if out != besides:
        union(grid.planes, out, besides, sg.EMPTY)
    for run in range(grid.shapes[shape], grid.shapes[shape + 1]):
        or_shifted(grid.planes, out, grid.sizes.dilated + grid.runs[run].length - 1, grid.runs[run].offset)


@kernel
def dilate(grid: SearchGrid, out: int, source: int, shape: int) -> None:
    """Set `out` to the tiles from which `shape` touches `source`."""
    dilate_rows(grid, source, shape)
    dilate_by(grid, out, sg.EMPTY, shape)


@kernel
def dilate_square(grid: SearchGrid, out: int, source: int, radius: int) -> None:
    """Set `out` to `source` grown by `radius` tiles along rows and columns."""
    for step in range(radius):
        dilate_along(grid.planes, sg.HALF_GROWN, out if step else source, EAST, sg.SITE)
        dilate_along(grid.planes, out, sg.HALF_GROWN, grid.sizes.stride, sg.SITE)


@kernel
def find_free(grid: SearchGrid) -> None:
    """Fill `FREE`, where a dump would land, and `ROOM`, the part of it where spoil may stay."""
    planes = grid.planes
    dilate_square(grid, sg.GROWN, sg.DUG, np.int64(DUMP_MARGIN))
    or_shifted(planes, sg.GROWN, sg.PILES, np.int64(0))
    intersect(planes, sg.FREE, sg.DUMPABLE, sg.DUMPABLE, sg.GROWN)
    intersect(planes, sg.ROOM, sg.FREE, sg.KEEP, sg.NO_SPOIL)
    union(planes, sg.USED_ROOM, sg.EMPTY, sg.EMPTY)


@kernel
def find_undiggable(grid: SearchGrid) -> None:
    """Fill `UNDIGGABLE` with the tiles that rule out a fresh dig in any sector that holds them."""
    intersect(grid.planes, sg.UNDIGGABLE, sg.NO_DIG, sg.TODO, sg.EMPTY)
    or_shifted(grid.planes, sg.UNDIGGABLE, sg.PILES, np.int64(0))


@kernel
def in_sector(grid: SearchGrid, plane: int, tile: int, arm: int) -> int:
    total = 0
    for run in range(grid.shapes[u64(arm)], grid.shapes[u64(arm + 1)]):
        span = grid.runs[u64(run)]
        total += popcount(read(grid.planes, plane, tile + span.offset) & span.bits)
    return total


@kernel
def landing_tiles(grid: SearchGrid, tile: int, arm: int, load: int, landed: np.ndarray) -> int:
    """Count the tiles that a dump lands on, and put them in `landed`, a word for each run of the sector."""
    planes, first, last = grid.planes, grid.shapes[arm], grid.shapes[arm + 1]
    zone = ZERO
    for run in range(first, last):
        span = grid.runs[u64(run)]
        landed[run - first] = read(planes, sg.FREE, tile + span.offset) & span.bits
        zone |= landed[run - first] & read(planes, sg.ZONE, tile + span.offset)
    total = 0
    for run in range(first, last):
        bits = landed[run - first]
        if zone:
            bits &= read(planes, sg.ZONE, tile + grid.runs[u64(run)].offset)
        if total + popcount(bits) > load:
            rest = bits
            for _ in range(load - total):
                rest &= rest - ONE
            bits ^= rest
        total += popcount(bits)
        landed[run - first] = bits
    return total


@kernel
def dig(grid: SearchGrid, node: Record) -> int:
    """Dig or rehandle at the node's pose. Returns the load."""
    planes, tile, arm = grid.planes, node.pose // 12, node.dig_arm
    source = sg.PILES if in_sector(grid, sg.PILES, tile, arm) else sg.TODO
    load = 0
    for run in range(grid.shapes[arm], grid.shapes[arm + 1]):
        start = tile + grid.runs[run].offset
        bits = read(planes, source, start) & grid.runs[run].bits
        toggle(planes, source, start, bits)
        if source == sg.TODO:
            toggle(planes, sg.DUG, start, bits)
        while bits:
            spot, bits = start + trailing_zeros(bits), bits & (bits - ONE)
            if source == sg.TODO:
                load += 1
                if has(planes, sg.WANTED, spot):
                    node.work_key ^= splitmix64(u64(spot))
                    node.soil -= 1
                    node.haul -= grid.haul[spot]
                continue
            height = 0
            for digit in range(grid.sizes.digits):
                height |= has(planes, sg.HEIGHT + digit, spot) << digit
            _pile(grid, node, spot, -height)
            load += height
    return load


@kernel
def dump(grid: SearchGrid, node: Record, load: int, landed: np.ndarray) -> None:
    """Dump at the node's pose, after `find_free`."""
    tile, arm = node.pose // 12, node.dump_arm
    share, extra = divmod(load, landing_tiles(grid, tile, arm, load, landed))
    for run in range(grid.shapes[arm], grid.shapes[arm + 1]):
        start, bits = tile + grid.runs[run].offset, landed[run - grid.shapes[arm]]
        toggle(grid.planes, sg.PILES, start, bits)
        while bits:
            spot, bits = start + trailing_zeros(bits), bits & (bits - ONE)
            _pile(grid, node, spot, share + (extra > 0))
            extra -= 1


@kernel
def splitmix64(value: np.uint64) -> np.uint64:
    """Hash a word with SplitMix64's finaliser."""
    value = (value ^ value >> u64(30)) * u64(0xBF58476D1CE4E5B9)
    value = (value ^ value >> u64(27)) * u64(0x94D049BB133111EB)
    return value ^ value >> u64(31)


@kernel
def uniform(key: np.uint64) -> float:
    """Return a pseudo-random number from 0 to 1 that depends only on `key`."""
    return (splitmix64(key) >> u64(44)) / 2**20


@kernel
def _pile(grid: SearchGrid, node: Record, spot: int, change: int) -> None:
    """Put a whole pile on a bare tile, or take one off, and keep the node's sums."""
    planes = grid.planes
    for digit in range(grid.sizes.digits):
        bit = u64(abs(change) >> digit & 1)
        planes.words[u64(sg.HEIGHT + digit), u64(spot >> 6)] ^= bit << u64(spot & 63)
    key = splitmix64(u64(spot + (abs(change) << 32)))
    node.pile_key ^= key
    if has(planes, sg.MISPLACED, spot):
        node.work_key ^= key
        node.soil += change
        node.haul += change * grid.haul[spot]
