"""Grids of bits, 32 columns to a word, and windows cut from them.

A plane is uint32 [..., words, rows]: column c is bit c % 32 of word c // 32. Rows come last so that one
vector instruction works on many of them.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax


class Frame(NamedTuple):
    """The size of a window. Its centre is column 16 * words of row rows // 2."""

    words: int
    rows: int

    @classmethod
    def around(cls, radius: int) -> "Frame":
        return cls(radius // 16 + 1, (radius // 4 + 1) * 8)

    @property
    def centre(self) -> np.ndarray:
        return np.array([self.rows // 2, 16 * self.words])

    def mask(self, offsets: np.ndarray) -> np.ndarray:
        """The window in which the tiles at these [n, 2] offsets from the centre are set."""
        grid = np.zeros((self.rows, 32 * self.words), bool)
        grid[tuple((offsets + self.centre).T)] = True
        return pack(grid)


def pack(grid: np.ndarray) -> np.ndarray:
    """Booleans [..., rows, 32 * words] as a plane."""
    return np.packbits(grid, axis=-1, bitorder="little").view("<u4").swapaxes(-1, -2)


def cut(planes: Array, centre: Array, frame: Frame) -> Array:
    """The window of [n, words, rows] planes about a tile. It must lie on them with a word to spare."""
    row, col = centre - frame.centre
    words = _slice(planes, row, col >> 5, frame)
    offset = (col & 31).astype(jnp.uint32)
    return (words[:, :-1] >> offset) | (words[:, 1:] << (32 - offset))  # XLA shifts by 32 to zero


def flip(planes: Array, centre: Array, frame: Frame, changes: Array) -> Array:
    """Invert, in the first len(changes) planes, the bits set in these windows about a tile."""
    row, col = centre - frame.centre
    offset = (col & 31).astype(jnp.uint32)
    spread = _pad(changes << offset, -2, 0, 1) | _pad(changes >> (32 - offset), -2, 1, 0)
    words = _slice(planes, row, col >> 5, frame, len(changes)) ^ spread
    return lax.dynamic_update_slice(planes, words, (0, col >> 5, row), allow_negative_indices=False)


def count(plane: Array, masks: Array | np.ndarray | None = None) -> Array:
    """The number of bits set in a plane, or in its overlap with each of some masks."""
    return _total(lax.population_count(plane if masks is None else plane & masks)).astype(jnp.int32)


def counts(
    planes: Sequence[Array], masks: Array | np.ndarray, order: Array | slice = slice(None)
) -> list[Array]:
    """`count` for several planes, taking the masks in `order`. Two share each sum, the costly part."""
    found = []
    for pair in (planes[first : first + 2] for first in range(0, len(planes), 2)):
        ones = (lax.population_count(plane & masks) << 16 * i for i, plane in enumerate(pair))
        both = _total(reduce(jnp.add, ones))[order]
        found += [(both >> 16 * i & 0xFFFF).astype(jnp.int32) for i in range(len(pair))]
    return found


def total(values: Array) -> Array:
    """The sum along a last axis whose length is a multiple of 8."""
    if (size := values.shape[-1]) > 32:  # XLA turns longer sums into windowed ones, which do not vectorise
        stride = next(stride for stride in (32, 24, 16, 8) if size % stride == 0)
        values = reduce(jnp.add, [values[..., first : first + stride] for first in range(0, size, stride)])
    return values.sum(-1)


def across(plane: Array, by: int) -> Array:
    """Move every bit `by` columns, fewer than 32, towards +col."""
    if by == 0:
        return plane
    moved = plane << by if by > 0 else plane >> -by
    if plane.shape[-2] == 1:
        return moved
    carried = _pad(plane >> (32 - by), -2, 1, -1) if by > 0 else _pad(plane << (32 + by), -2, -1, 1)
    return moved | carried


def down(plane: Array, by: int) -> Array:
    """Move every bit `by` rows towards +row."""
    return _pad(plane, -1, by, -by)


def grow(plane: Array, radius: int) -> Array:
    """Set the square of this radius about every set bit."""
    for shift in (down, across):
        plane = reduce(jnp.bitwise_or, (shift(plane, by) for by in range(-radius, radius + 1)))
    return plane


def stamp(plane: Array, offsets: np.ndarray) -> Array:
    """Set the tiles at these [n, 2] offsets from every set bit."""
    lines: dict[tuple[int, ...], list[int]] = {}
    for row in np.unique(offsets[:, 0]).tolist():
        lines.setdefault(tuple(offsets[offsets[:, 0] == row, 1].tolist()), []).append(row)
    stamped = []
    for cols, rows in lines.items():
        line = reduce(jnp.bitwise_or, (down(plane, row) for row in rows))
        stamped += [across(line, col) for col in cols]
    return reduce(jnp.bitwise_or, stamped)


def halve(plane: Array) -> Array:
    """A plane of half the size, each bit set if any of its 2 x 2 tiles is."""
    plane = plane[..., ::2] | plane[..., 1::2]
    for shift, keep in ((1, 0x55555555), (1, 0x33333333), (2, 0x0F0F0F0F), (4, 0x00FF00FF), (8, 0xFFFF)):
        plane = (plane | plane >> shift) & keep
    return plane[..., ::2, :] | plane[..., 1::2, :] << 16


def _total(ones: Array) -> Array:
    return total(reduce(jnp.add, [ones[..., word, :] for word in range(ones.shape[-2])]))


def narrow(window: Array, frame: Frame) -> Array:
    """The middle of a window."""
    spare_words, top = window.shape[-2] - frame.words, (window.shape[-1] - frame.rows) // 2
    window = window[..., spare_words // 2 :, top : top + frame.rows]
    if spare_words % 2:
        return window[..., : frame.words, :] >> 16 | window[..., 1 : frame.words + 1, :] << 16
    return window[..., : frame.words, :]


def _slice(planes: Array, row: Array, word: Array, frame: Frame, number: int | None = None) -> Array:
    size = (number or len(planes), frame.words + 1, frame.rows)
    return lax.dynamic_slice(planes, (0, word, row), size, allow_negative_indices=False)


def _pad(plane: Array, axis: int, before: int, after: int) -> Array:
    config = [(0, 0, 0)] * plane.ndim
    config[axis] = (before, after, 0)
    return lax.pad(plane, np.uint32(0), config)
