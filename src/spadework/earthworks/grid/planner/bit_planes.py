"""Sets of tiles as bit planes, for the compiled search.

A plane is one set. Tile (row, col) is bit `origin + row * stride + col`, rows are padded so that no offset
wraps round, and empty words guard both ends. Moving every tile by an offset is then one pass over the words.
Functions take planes by their numbers, and write their result to the plane `out`.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import int64

from spadework.earthworks.grid.planner.blocks import BLOCK, load, load_shifted, popcounts, store, total, zeros
from spadework.earthworks.grid.planner.compiling import kernel
from spadework.utils.kernels import intrinsic

ZERO, ONE, TOP = np.uint64(0), np.uint64(1), np.uint64(63)
u64 = np.uint64


class Planes(NamedTuple):
    words: np.ndarray
    """uint64 [plane, word]."""
    first: np.uint64
    last: np.uint64
    """Only words from `first` up to `last` are ever written. They make whole blocks."""


def _popcount(context: Any, word: Any) -> Any:
    return int64(word), lambda context, builder, signature, args: builder.ctpop(args[0])


popcount: Any = intrinsic(_popcount)


@kernel
def trailing_zeros(word: np.uint64) -> int:
    return popcount(~word & (word - ONE))


@kernel
def has(planes: Planes, plane: int, tile: int) -> bool:
    return planes.words[u64(plane), u64(tile >> 6)] >> u64(tile & 63) & ONE != ZERO


@kernel
def read(planes: Planes, plane: int, tile: int) -> np.uint64:
    """Return the 64 bits from `tile` on."""
    row, word, bit = u64(plane), u64(tile >> 6), u64(tile & 63)
    return planes.words[row, word] >> bit | planes.words[row, word + ONE] << ONE << (TOP - bit)


@kernel
def toggle(planes: Planes, plane: int, tile: int, bits: np.uint64) -> None:
    row, word, bit = u64(plane), u64(tile >> 6), u64(tile & 63)
    planes.words[row, word] ^= bits << bit
    planes.words[row, word + ONE] ^= bits >> ONE >> (TOP - bit)


@kernel
def count(planes: Planes, a: int, b: int) -> int:
    """Count the tiles that are in both `a` and `b`."""
    words, counts = planes.words, zeros()
    for i in range(planes.first, planes.last, BLOCK):
        counts = counts + popcounts(load(words, a, i) & load(words, b, i))
    return total(counts)


@kernel
def union(planes: Planes, out: int, a: int, b: int) -> None:
    words = planes.words
    for i in range(planes.first, planes.last, BLOCK):
        store(words, out, i, load(words, a, i) | load(words, b, i))


@kernel
def intersect(planes: Planes, out: int, a: int, b: int, but: int) -> None:
    """Set `out` to the tiles in `a` and `b` but not in `but`."""
    words = planes.words
    for i in range(planes.first, planes.last, BLOCK):
        store(words, out, i, load(words, a, i) & load(words, b, i) & ~load(words, but, i))


@kernel
def or_shifted(planes: Planes, out: int, source: int, offset: int) -> None:
    """Add to `out` each tile that has a tile of `source` at `offset` from it."""
    words = planes.words
    for i in range(planes.first, planes.last, BLOCK):
        store(words, out, i, load(words, out, i) | load_shifted(words, source, i, offset))


@kernel
def dilate_along(planes: Planes, out: int, source: int, offset: int, within: int) -> None:
    """Set `out` to `source` with a copy at `offset` to either side, cut to `within`."""
    words = planes.words
    for i in range(planes.first, planes.last, BLOCK):
        sides = load_shifted(words, source, i, offset) | load_shifted(words, source, i, -offset)
        store(words, out, i, (load(words, source, i) | sides) & load(words, within, i))


@kernel
def or_moved(planes: Planes, out: int, source: int, offset: int, blocked: int) -> None:
    """Add to `out` the tiles of `source`, moved by `offset`, less `blocked`."""
    words = planes.words
    for i in range(planes.first, planes.last, BLOCK):
        moved = load_shifted(words, source, i, -offset) & ~load(words, blocked, i)
        store(words, out, i, load(words, out, i) | moved)


@kernel
def copy(planes: Planes, out: np.ndarray, source: np.ndarray) -> None:
    """Copy [plane, word] arrays, as far as the shorter goes."""
    for plane in range(min(len(out), len(source))):
        for i in range(planes.first, planes.last, BLOCK):
            store(out, plane, i, load(source, plane, i))
