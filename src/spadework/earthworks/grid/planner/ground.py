"""Digging and dumping on planes.

`plans.replay` has the same two rules in plain NumPy. It is kept apart on purpose: it judges every plan that
comes of these, so it must not share their faults, and `check` need not wait for Numba. Both pass the traces.
"""

import numpy as np

from spadework.earthworks.grid.geometry import DUMP_MARGIN
from spadework.earthworks.grid.planner import search_grid as at
from spadework.earthworks.grid.planner.bits import (
    ONE,
    ZERO,
    add,
    either,
    flip,
    has,
    inner,
    lowest,
    popcount,
    read,
    select,
    stretch,
    u64,
)
from spadework.earthworks.grid.planner.search_grid import Record, SearchGrid

EAST = np.int64(1)


@inner
def restore(grid: SearchGrid, state: np.ndarray) -> None:
    planes = grid.planes
    for plane in range(len(state)):
        for i in range(planes.first, planes.last):
            planes.words[u64(at.TODO + plane), i] = state[plane, i]


@inner
def dilate(grid: SearchGrid, source: int, shape: int) -> None:
    """Prepare `touch`: dilated plane n holds each tile with `source` among the n + 1 bits from it on."""
    planes, first = grid.planes, grid.sizes.dilated
    either(planes, first, source, source)
    for n in range(1, grid.sizes.longest[shape]):
        either(planes, first + n, first + n - 1, at.EMPTY)
        add(planes, first + n, source, n)


@inner
def touch(grid: SearchGrid, out: int, besides: int, shape: int) -> None:
    """The places from which a shape touches the plane last dilated, and those of `besides`."""
    if out != besides:
        either(grid.planes, out, besides, at.EMPTY)
    for run in range(grid.shapes[shape], grid.shapes[shape + 1]):
        add(grid.planes, out, grid.sizes.dilated + grid.runs[run].length - 1, grid.runs[run].offset)


@inner
def around(grid: SearchGrid, out: int, source: int, shape: int) -> None:
    dilate(grid, source, shape)
    touch(grid, out, at.EMPTY, shape)


@inner
def square(grid: SearchGrid, out: int, source: int, radius: int) -> None:
    """`source` grown by `radius` tiles along rows and columns."""
    for step in range(radius):
        stretch(grid.planes, at.HALF_GROWN, out if step else source, EAST, at.SITE)
        stretch(grid.planes, out, at.HALF_GROWN, grid.sizes.stride, at.SITE)


@inner
def find_free(grid: SearchGrid) -> None:
    """Where a dump would land, and the room for spoil that can stay."""
    planes = grid.planes
    square(grid, at.GROWN, at.DUG, np.int64(DUMP_MARGIN))
    add(planes, at.GROWN, at.PILES, np.int64(0))
    select(planes, at.FREE, at.DUMPABLE, at.DUMPABLE, at.GROWN)
    select(planes, at.ROOM, at.FREE, at.KEEP, at.NO_SPOIL)
    either(planes, at.USED_ROOM, at.EMPTY, at.EMPTY)


@inner
def find_dirty(grid: SearchGrid) -> None:
    """The tiles that rule out a fresh dig in any sector that holds them."""
    select(grid.planes, at.DIRTY, at.NO_DIG, at.TODO, at.EMPTY)
    add(grid.planes, at.DIRTY, at.PILES, np.int64(0))


@inner
def in_sector(grid: SearchGrid, plane: int, tile: int, arm: int) -> int:
    total = 0
    for run in range(grid.shapes[u64(arm)], grid.shapes[u64(arm + 1)]):
        piece = grid.runs[u64(run)]
        total += popcount(read(grid.planes, plane, tile + piece.offset) & piece.bits)
    return total


@inner
def landing(grid: SearchGrid, tile: int, arm: int, load: int, landed: np.ndarray) -> int:
    """How many tiles a dump lands on; `landed` gets them, per run of the sector."""
    planes, first, last = grid.planes, grid.shapes[arm], grid.shapes[arm + 1]
    zone = ZERO
    for run in range(first, last):
        piece = grid.runs[u64(run)]
        landed[run - first] = read(planes, at.FREE, tile + piece.offset) & piece.bits
        zone |= landed[run - first] & read(planes, at.ZONE, tile + piece.offset)
    total = 0
    for run in range(first, last):
        bits = landed[run - first]
        if zone:
            bits &= read(planes, at.ZONE, tile + grid.runs[u64(run)].offset)
        if total + popcount(bits) > load:
            rest = bits
            for _ in range(load - total):
                rest &= rest - ONE
            bits ^= rest
        total += popcount(bits)
        landed[run - first] = bits
    return total


@inner
def take(grid: SearchGrid, node: Record) -> int:
    """Dig or lift at the node's pose. Returns the load."""
    planes, tile, arm = grid.planes, node.pose // 12, node.dig_arm
    source = at.PILES if in_sector(grid, at.PILES, tile, arm) else at.TODO
    load = 0
    for run in range(grid.shapes[arm], grid.shapes[arm + 1]):
        start = tile + grid.runs[run].offset
        bits = read(planes, source, start) & grid.runs[run].bits
        flip(planes, source, start, bits)
        if source == at.TODO:
            flip(planes, at.DUG, start, bits)
        while bits:
            spot, bits = start + lowest(bits), bits & (bits - ONE)
            if source == at.TODO:
                load += 1
                if has(planes, at.WANTED, spot):
                    node.work_key ^= mix(u64(spot))
                    node.soil -= 1
                    node.haul -= grid.haul[spot]
                continue
            height = 0
            for digit in range(grid.sizes.digits):
                height |= has(planes, at.HEIGHT + digit, spot) << digit
            _pile(grid, node, spot, -height)
            load += height
    return load


@inner
def drop(grid: SearchGrid, node: Record, load: int, landed: np.ndarray) -> None:
    """Dump at the node's pose, after `find_free`."""
    tile, arm = node.pose // 12, node.dump_arm
    share, extra = divmod(load, landing(grid, tile, arm, load, landed))
    for run in range(grid.shapes[arm], grid.shapes[arm + 1]):
        start, bits = tile + grid.runs[run].offset, landed[run - grid.shapes[arm]]
        flip(grid.planes, at.PILES, start, bits)
        while bits:
            spot, bits = start + lowest(bits), bits & (bits - ONE)
            _pile(grid, node, spot, share + (extra > 0))
            extra -= 1


@inner
def mix(value: np.uint64) -> np.uint64:
    """SplitMix64's hash."""
    value = (value ^ value >> u64(30)) * u64(0xBF58476D1CE4E5B9)
    value = (value ^ value >> u64(27)) * u64(0x94D049BB133111EB)
    return value ^ value >> u64(31)


@inner
def fraction(key: np.uint64) -> float:
    """As good as random, from 0 to 1."""
    return (mix(key) >> u64(44)) / 2**20


@inner
def _pile(grid: SearchGrid, node: Record, spot: int, change: int) -> None:
    """Put a whole pile on a bare tile, or take one off, and keep the node's sums."""
    planes = grid.planes
    for digit in range(grid.sizes.digits):
        planes.words[u64(at.HEIGHT + digit), u64(spot >> 6)] ^= u64(abs(change) >> digit & 1) << u64(
            spot & 63
        )
    key = mix(u64(spot + (abs(change) << 32)))
    node.pile_key ^= key
    if has(planes, at.MISPLACED, spot):
        node.work_key ^= key
        node.soil += change
        node.haul += change * grid.haul[spot]
