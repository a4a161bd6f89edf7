"""A coarse 32 x 32 map round the machine: how far the work is by road, and how it lies.

A standard site fits in it whole. On a larger site it follows the machine, and work beyond it is
brought to its edge.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from spadework.tasks.earthworks.geometry import HEADINGS, wedge
from spadework.tasks.earthworks.sim import bits, rules
from spadework.tasks.earthworks.sim.ground import PILE, TARGET, ZONE
from spadework.tasks.earthworks.sim.rules import World
from spadework.tasks.earthworks.sim.tables import Tables

CELLS = 32
FAR = 40  # cells: longer drives, and those with no way through, count as this
_ROWS = np.arange(CELLS, dtype=np.int32)
_INSIDE = bits.pack(np.pad(np.ones((CELLS - 2, CELLS - 2), bool), 1))
_COLUMN_BITS = bits.pack(np.broadcast_to(_ROWS >> np.arange(5)[:, None, None] & 1, (5, CELLS, CELLS)) > 0)


class Overview(NamedTuple):
    distance: Array
    """Cells to drive before some work is in reach."""
    distances: Array
    """The same from the destination in each direction."""
    centroid: Array
    """(row, col) tiles from the machine to the middle of the work."""
    spread: Array
    """Cells on or near work. Crumbs count for much more than their area."""
    crowding: Array
    """Cells of piles near work."""


def work(planes: Array, has_zone: Array) -> Array:
    """Tiles still to dig, and piles that may not stay."""
    return rules.undug(planes) | planes[PILE] & jnp.where(has_zone, ~planes[ZONE], planes[TARGET])


def overview(tables: Tables, world: World) -> Overview:
    geometry, ground, cell = tables.geometry, world.ground, tables.cell
    frame, span = bits.Frame(cell, CELLS * cell), CELLS * cell
    follows = max(ground.heights.shape) > span
    if follows:
        corner = jnp.clip((world.position - span // 2) // cell * cell, 0, jnp.maximum(ground.shape - span, 0))
        planes = bits.cut(ground.planes, corner + frame.centre + tables.margin, frame)
    else:
        corner, (top, left) = jnp.zeros(2, jnp.int32), tables.margin
        planes = ground.planes[:, left // 32 : left // 32 + cell, top : top + span]
    maps = jnp.stack([work(planes, ground.has_zone), rules.blocked(planes), planes[PILE]])
    while maps.shape[-1] > CELLS:
        maps = bits.halve(maps)
    todo, blocked, piles = maps

    near_work = bits.grow(todo, 2)
    spread, crowding = bits.count(near_work), bits.count(near_work, piles & ~todo)
    if follows:
        row, col = jnp.clip((_nearest_work(tables, world) - corner) // cell, 0, CELLS - 1)
        todo = jnp.where(bits.count(todo) > 0, todo, (row == _ROWS) * (1 << col.astype(jnp.uint32)))
    total = jnp.maximum(bits.count(todo), 1)
    row = (jnp.bitwise_count(todo[0]) * _ROWS).sum()
    col = (bits.count(todo, _COLUMN_BITS) << np.arange(5)).sum()
    centroid = (jnp.stack([row, col]) / total + 0.5) * cell + corner - world.position - 0.5

    road = ~bits.grow(blocked, max(1, round(geometry.width / 2 / cell))) & _INSIDE
    reach = wedge(0, (geometry.min_reach + 0.5) / cell, max((geometry.max_reach - 0.5) / cell, 1), 180)
    stations = bits.stamp(todo, reach if len(reach) else np.zeros((1, 2), int))
    offsets = jnp.pad(jnp.asarray(tables.poses)[world.base, :HEADINGS, :2], ((0, 1), (0, 0)))
    distances = _distances(stations, road, jnp.clip((world.position + offsets - corner) // cell, 0, CELLS - 1))
    return Overview(distances[-1], distances[:-1], centroid, spread, crowding)


def _distances(goals: Array, road: Array, cells: Array) -> Array:
    """Cells along the road from the goals to beside each of `cells`.

    The front grows to four and to eight neighbours in turn, which keeps it nearly round.
    """

    def widen(front: Array, step: Array) -> tuple[Array, Array]:
        front &= road
        column = bits.down(front, 1) | front | bits.down(front, -1)
        sideways = jnp.where(step % 2 == 0, column, front)
        front = column | bits.across(sideways, 1) | bits.across(sideways, -1)
        return front, front[0]

    fronts = lax.scan(widen, goals, np.arange(FAR))[1]
    reached = fronts[:, cells[:, 0]] >> cells[:, 1].astype(jnp.uint32) & 1
    return FAR - sum(jnp.unstack(reached.astype(jnp.int32)))


def _nearest_work(tables: Tables, world: World) -> Array:
    """A tile of work in the nearest word of the whole site that holds any."""
    plane = work(world.ground.planes, world.ground.has_zone)
    words, rows = np.indices(plane.shape)
    row, col = world.position + tables.margin
    distance = abs(rows - row) + abs(words * 32 + 16 - col)
    nearest = (jnp.where(plane > 0, distance, 2**12) * plane.size + words * plane.shape[1] + rows).min()
    word, row = jnp.divmod(nearest % plane.size, plane.shape[1])
    return jnp.stack([row, word * 32 + 31 - lax.clz(plane[word, row]).astype(jnp.int32)]) - tables.margin
