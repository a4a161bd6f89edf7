"""Digging and dumping on planes.

`plans.replay` has the same two rules in plain NumPy. It is kept apart on purpose: it judges every plan that
comes of these, so it must not share their faults, and `check` need not wait for Numba. Both pass the traces.
"""

import numpy as np

from spadework.earthworks.grid.geometry import DUMP_MARGIN
from spadework.earthworks.grid.planner import board as at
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
from spadework.earthworks.grid.planner.board import Board, Record

EAST = np.int64(1)


@inner
def restore(board: Board, state: np.ndarray) -> None:
    planes = board.planes
    for plane in range(len(state)):
        for i in range(planes.first, planes.last):
            planes.words[u64(at.TODO + plane), i] = state[plane, i]


@inner
def smear(board: Board, source: int, shape: int) -> None:
    """Prepare `touch`: plane n of the smear holds each tile with `source` among the n + 1 bits from it on."""
    planes, first = board.planes, board.sizes.smear
    either(planes, first, source, source)
    for n in range(1, board.sizes.longest[shape]):
        either(planes, first + n, first + n - 1, at.EMPTY)
        add(planes, first + n, source, n)


@inner
def touch(board: Board, out: int, besides: int, shape: int) -> None:
    """The places from which a shape touches the plane last smeared, and those of `besides`."""
    if out != besides:
        either(board.planes, out, besides, at.EMPTY)
    for run in range(board.shapes[shape], board.shapes[shape + 1]):
        add(board.planes, out, board.sizes.smear + board.runs[run].length - 1, board.runs[run].offset)


@inner
def around(board: Board, out: int, source: int, shape: int) -> None:
    smear(board, source, shape)
    touch(board, out, at.EMPTY, shape)


@inner
def square(board: Board, out: int, source: int, radius: int) -> None:
    """`source` grown by `radius` tiles along rows and columns."""
    for step in range(radius):
        stretch(board.planes, at.HALF_GROWN, out if step else source, EAST, at.SITE)
        stretch(board.planes, out, at.HALF_GROWN, board.sizes.stride, at.SITE)


@inner
def find_free(board: Board) -> None:
    """Where a dump would land, where it must not, and the room for spoil that can stay."""
    planes = board.planes
    square(board, at.GROWN, at.DUG, np.int64(DUMP_MARGIN))
    add(planes, at.GROWN, at.PILES, np.int64(0))
    select(planes, at.FREE, at.DUMPABLE, at.DUMPABLE, at.GROWN)
    smear(board, at.DUG, at.SPOIL_GAP)
    touch(board, at.UNSAFE, at.NO_SPOIL, at.SPOIL_GAP)
    select(planes, at.ROOM, at.FREE, at.KEEP, at.UNSAFE)
    either(planes, at.USED_ROOM, at.EMPTY, at.EMPTY)


@inner
def find_dirty(board: Board) -> None:
    """The tiles that rule out a fresh dig in any sector that holds them."""
    smear(board, at.PILES, at.SPOIL_GAP)
    touch(board, at.GROWN, at.NO_DIG, at.SPOIL_GAP)
    select(board.planes, at.DIRTY, at.GROWN, at.TODO, at.EMPTY)
    add(board.planes, at.DIRTY, at.PILES, np.int64(0))


@inner
def in_sector(board: Board, plane: int, tile: int, arm: int) -> int:
    total = 0
    for run in range(board.shapes[u64(arm)], board.shapes[u64(arm + 1)]):
        piece = board.runs[u64(run)]
        total += popcount(read(board.planes, plane, tile + piece.offset) & piece.bits)
    return total


@inner
def landing(board: Board, tile: int, arm: int, load: int, pieces: np.ndarray) -> int:
    """How many tiles a dump lands on; `pieces` gets them, per run of the sector."""
    planes, first, last = board.planes, board.shapes[arm], board.shapes[arm + 1]
    zone = ZERO
    for run in range(first, last):
        piece = board.runs[u64(run)]
        pieces[run - first] = read(planes, at.FREE, tile + piece.offset) & piece.bits
        zone |= pieces[run - first] & read(planes, at.ZONE, tile + piece.offset)
    total = 0
    for run in range(first, last):
        bits = pieces[run - first]
        if zone:
            bits &= read(planes, at.ZONE, tile + board.runs[u64(run)].offset)
        if total + popcount(bits) > load:
            rest = bits
            for _ in range(load - total):
                rest &= rest - ONE
            bits ^= rest
        total += popcount(bits)
        pieces[run - first] = bits
    return total


@inner
def take(board: Board, node: Record) -> int:
    """Dig or lift at the node's pose. Returns the load, or 0 if a structure is in the arm's way."""
    planes, tile, arm = board.planes, node.pose // 12, node.dig_arm
    source = at.PILES if in_sector(board, at.PILES, tile, arm) else at.TODO
    load = 0
    for run in range(board.shapes[arm], board.shapes[arm + 1]):
        start = tile + board.runs[run].offset
        bits = read(planes, source, start) & board.runs[run].bits
        flip(planes, source, start, bits)
        if source == at.TODO:
            flip(planes, at.DUG, start, bits)
        while bits:
            spot, bits = start + lowest(bits), bits & (bits - ONE)
            if board.sizes.gates and not in_sight(board, tile, spot):
                return 0
            if source == at.TODO:
                load += 1
                if has(planes, at.WANTED, spot):
                    node.work_key ^= mix(u64(spot))
                    node.soil -= 1
                    node.haul -= board.haul[spot]
                continue
            height = 0
            for digit in range(board.sizes.digits):
                height |= has(planes, at.HEIGHT + digit, spot) << digit
            _pile(board, node, spot, -height)
            load += height
    return load


@inner
def drop(board: Board, node: Record, load: int, pieces: np.ndarray) -> bool:
    """Dump at the node's pose, after `find_free`. False if a structure is in the arm's way."""
    tile, arm = node.pose // 12, node.dump_arm
    share, extra = divmod(load, landing(board, tile, arm, load, pieces))
    for run in range(board.shapes[arm], board.shapes[arm + 1]):
        start, bits = tile + board.runs[run].offset, pieces[run - board.shapes[arm]]
        flip(board.planes, at.PILES, start, bits)
        while bits:
            spot, bits = start + lowest(bits), bits & (bits - ONE)
            if board.sizes.gates and not in_sight(board, tile, spot):
                return False
            _pile(board, node, spot, share + (extra > 0))
            extra -= 1
    return True


@inner
def in_sight(board: Board, tile: int, spot: int) -> bool:
    """Whether the line between two tiles' centres touches no obstacle."""
    stride, origin = board.sizes.stride, board.sizes.origin
    down = (spot - origin) // stride - (tile - origin) // stride
    right = spot - tile - down * stride
    by_row, by_col = stride if down > 0 else -stride, 1 if right > 0 else -1
    rows = cols = 0
    while tile != spot:
        lead = (1 + 2 * cols) * abs(down) - (1 + 2 * rows) * abs(right)
        if lead == 0 and has(board.planes, at.OBSTACLES, tile + by_col):
            return False
        if lead < 0:
            tile, cols = tile + by_col, cols + 1
        else:
            tile, rows = tile + by_row, rows + 1
        if has(board.planes, at.OBSTACLES, tile):
            return False
    return True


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
def _pile(board: Board, node: Record, spot: int, change: int) -> None:
    """Put a whole pile on a bare tile, or take one off, and keep the node's sums."""
    planes = board.planes
    for digit in range(board.sizes.digits):
        planes.words[u64(at.HEIGHT + digit), u64(spot >> 6)] ^= u64(abs(change) >> digit & 1) << u64(
            spot & 63
        )
    key = mix(u64(spot + (abs(change) << 32)))
    node.pile_key ^= key
    if has(planes, at.MISPLACED, spot):
        node.work_key ^= key
        node.soil += change
        node.haul += change * board.haul[spot]
