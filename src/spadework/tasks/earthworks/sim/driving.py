"""Wavefronts over the overview: how far the work is by road, and where the machine can get to."""

from functools import reduce

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_batching import custom_vmap

ROUNDS = 24
PACE = 2  # cells a round: to eight neighbours and then to four, which keeps a front nearly round
FAR = ROUNDS * PACE  # cells: longer drives, and those with no way through, count as this


def drive(goals: Array, here: Array, firm: Array, clear: Array, cells: Array) -> tuple[Array, Array]:
    """Cells to drive from `goals` to beside each of [n, 2] `cells`, and the map of all that `here` leads to.

    Maps are one word wide. Driving needs `firm` ground, and is three times slower where it is not `clear`.
    """
    *digits, roamed = _fronts(goals[0], here[0], firm[0], clear[0])
    rounds = digit = jnp.uint32(0)
    for gray in digits:
        digit ^= gray[cells[:, 0]] >> cells[:, 1].astype(jnp.uint32) & 1
        rounds = rounds << 1 | digit
    return FAR - PACE * rounds.astype(jnp.int32), roamed[None]


@custom_vmap
def _fronts(goals: Array, here: Array, firm: Array, clear: Array) -> list[Array]:
    """From [rows, ...] maps: the Gray code of how many rounds each cell was beside the goals' front,
    highest digit first, and then the other front as it ends."""

    def advance(fronts: tuple[Array, Array], through_piles: Array) -> tuple[tuple[Array, Array], Array]:
        road = jnp.where(through_piles, firm, firm & clear)
        work = fronts[0] | _beside((_around(fronts[0]) | goals) & road) & road
        return (work, _beside(_around(fronts[1]) & firm) & firm), work

    (_, roamed), waves = lax.scan(advance, (0 * goals, here & firm), np.arange(ROUNDS) % 3 == 2)
    # Fronts only grow, so a cell is beside the last n of them, and each of those flips one digit of n's code.
    near = jnp.unstack(_around(waves.swapaxes(0, 1)), axis=1)[::-1]
    digits = [reduce(jnp.bitwise_xor, near[2**d - 1 :: 2 ** (d + 1)]) for d in range(ROUNDS.bit_length())]
    return [*digits[::-1], roamed]


@_fronts.def_vmap
def _fronts_of_batch(size: int, batched: list[bool], *maps: Array) -> tuple[list[Array], list[bool]]:
    """With the batch last, a shift by one row is a plain vector load: several times faster on a CPU."""
    whole = (
        rows if has else jnp.broadcast_to(rows, (size, *rows.shape))
        for rows, has in zip(maps, batched, strict=True)
    )
    results = _fronts(*(jnp.moveaxis(rows, 0, -1) for rows in whole))
    return [jnp.moveaxis(rows, -1, 0) for rows in results], [True] * len(results)


def _column(front: Array) -> Array:
    padded = lax.pad(front, np.uint32(0), [(1, 1, 0)] + [(0, 0, 0)] * (front.ndim - 1))
    return padded[:-2] | front | padded[2:]


def _around(front: Array) -> Array:
    column = _column(front)
    return column | column << 1 | column >> 1


def _beside(front: Array) -> Array:
    return _column(front) | front << 1 | front >> 1
