"""What a policy sees. Everything but `maps` is relative to the base, so it suits a site of any size."""

from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from spadework.tasks.earthworks.geometry import HEADINGS, WHEEL_LIMIT, facing
from spadework.tasks.earthworks.sim import bits, control, rules
from spadework.tasks.earthworks.sim.control import Routes
from spadework.tasks.earthworks.sim.driving import FAR
from spadework.tasks.earthworks.sim.ground import CORE, DEEP, DUG, DUMPABLE, OBSTACLE, PILE, TARGET, ZONE
from spadework.tasks.earthworks.sim.overview import Overview, work
from spadework.tasks.earthworks.sim.rules import Outcome, World
from spadework.tasks.earthworks.sim.tables import AHEAD, TURNS, Tables

TRAIL = 16
MAP = bits.Frame(2, 64)
_HEADINGS = np.array([facing(h) for h in range(HEADINGS)], np.float32)
_FACING = _HEADINGS[AHEAD].swapaxes(1, 2)  # [base, row or col, direction]


class Memory(NamedTuple):
    """What has happened since the job last advanced. It lets a policy notice that it is going in circles."""

    trail: Array
    """[2, TRAIL]: the last positions left, newest first."""
    idle: Array
    """Decisions."""
    worked: Array
    """The arm's heading at the last work action from this position, or -1."""
    works: Array
    """[12]: lifts and dumps from this position in each direction."""

    hauled: Array
    """The sum of `Outcome.hauled`. Bringing it below zero is an advance, as digging fresh soil is."""

    @classmethod
    def blank(cls) -> "Memory":
        return cls(
            jnp.full((2, TRAIL), -1000, jnp.int32),
            jnp.int32(0),
            jnp.int32(-1),
            jnp.zeros(HEADINGS, jnp.int32),
            jnp.float32(0),
        )

    def after(self, before: World, outcome: Outcome, world: World) -> "Memory":
        moved = (before.position != world.position).any()
        trail = jnp.where(moved, jnp.hstack([before.position[:, None], self.trail[:, :-1]]), self.trail)
        hauled = self.hauled + outcome.hauled
        advanced = (outcome.dug > 0) | (hauled < 0) & (world.load == 0)
        worked = jnp.where(before.load != world.load, world.arm, jnp.where(moved, -1, self.worked))
        works = ~(moved | advanced) * (self.works + (before.load != world.load) * (world.cabin == TURNS))
        trail = jnp.where(advanced, self.blank().trail, trail)
        return Memory(trail, ~advanced * (self.idle + 1), worked, works, ~advanced * hauled)


class Sectors(NamedTuple):
    """Tiles in the sector in each direction."""

    undug: Array
    piles: Array
    free: Array
    free_zone: Array

    def workable(self, world: World) -> Array:
        return jnp.where(world.load > 0, self.free, self.undug + self.piles) > 0


def space(kind: str) -> spaces.Dict:
    features, figures = (42, 17) if kind == "lookahead" else (len(Sectors._fields), 2 * HEADINGS + 3)
    parts = {
        "directions": spaces.Box(-np.inf, np.inf, (HEADINGS, features)),
        "machine": spaces.Box(-np.inf, np.inf, (figures,)),
    }
    return spaces.Dict({**parts, **({"maps": spaces.Box(0, 1, (64, 64, 6), bool)} if kind == "maps" else {})})


def sectors(tables: Tables, world: World, near: Array) -> Sectors:
    free = rules.free(near)
    return Sectors(*_count(world, tables.sectors, rules.undug(near), near[PILE], free, free & near[ZONE]))


def local(tables: Tables, world: World, sums: Sectors) -> dict[str, Array]:
    """Sector sums, the first for the arm's own sector, and the machine's state."""
    directions = jnp.stack(sums, axis=-1)[(TURNS + world.cabin) % HEADINGS] / tables.area
    state = [world.wheel / WHEEL_LIMIT, world.load > 0, _soil(tables, world.load)]
    return {
        "directions": directions,
        "machine": jnp.hstack([world.base == TURNS, world.cabin == TURNS, *state], dtype=jnp.float32),
    }


def maps(tables: Tables, world: World) -> Array:
    """Booleans [64, 64, 6] centred on the machine, north up: piles, dug, target, zone, obstacle, dumpable."""
    planes = world.ground.planes[np.array([PILE, DUG, TARGET, ZONE, OBSTACLE, DUMPABLE])]
    rows = bits.cut(planes, world.position + tables.margin, MAP).transpose(2, 1, 0)
    return (rows[:, :, None] >> np.arange(32, dtype=np.uint32)[:, None] & 1 == 1).reshape(64, 64, -1)


def lookahead(
    tables: Tables, world: World, wide: Array, sums: Sectors, routes: Routes, far: Overview, memory: Memory
) -> dict[str, Array]:
    """For each direction, what working there or driving there would meet; and the state of the job."""
    geometry, ground, base = tables.geometry, world.ground, world.base
    area, reach = tables.area, (geometry.min_reach + geometry.max_reach) / 2
    near = bits.narrow(wide, tables.near)
    todo, blocked = work(near, ground.has_zone), rules.blocked(near)
    wide_todo, wide_blocked = work(wide, ground.has_zone), rules.blocked(wide)

    count = partial(_count, world)
    tiles = [
        *sums,
        *count(tables.sectors, todo & near[PILE], todo & near[DEEP], todo & near[CORE], near[DUG], blocked),
        *count(tables.rim, todo, near[DUG]),
        *count(tables.inner, todo, blocked),
        *count(tables.outer, wide_todo, wide_blocked, wide_todo & wide[DEEP], wide[DUG]),
        *count(tables.ring_there, wide_todo, wide_todo & wide[DEEP], wide_todo & wide[CORE], wide[PILE]),
        *count(tables.disc_there, wide_todo, wide_blocked),
    ]
    facing = jnp.asarray(_FACING)[base]
    there = world.position[:, None] + jnp.asarray(tables.poses.swapaxes(1, 2))[base, :2, :HEADINGS]
    gaps = jnp.add(*((there[axis, :, None] - memory.trail[axis]) ** 2 for axis in (0, 1)))
    around = 2 * geometry.move**2  # squared tiles within which an earlier position counts as close
    spots = jnp.clip(
        world.position[:, None] + (facing * reach).round().astype(int), 0, ground.shape[:, None] - 1
    )
    hauls = ground.haul[spots[0], spots[1]].astype(jnp.int32)

    def towards(offset: Array) -> tuple[Array, Array]:
        length = jnp.hypot(*offset) / reach
        return (offset[0] * facing[0] + offset[1] * facing[1]) / reach / (length + 0.5), jnp.tanh(length / 2)

    (to_work, work_distance), (to_core, core_distance), (to_stranded, _) = map(towards, far.centroids)
    to_middle, middle_distance = towards(ground.shape / 2 - world.position)
    directions = [
        *(jnp.sqrt(number / area) + 0.3 * (number > 0) for number in tiles),
        sums.undug > 0,
        sums.piles > 0,
        sums.free_zone > 0,
        routes.open,
        abs(routes.turns) / 3,
        abs(control.swings(world, TURNS)) / 6,
        (base + TURNS) % HEADINGS == memory.worked,
        jnp.minimum(jnp.sqrt(memory.works / 4), 1.5),
        jnp.clip((far.distances - far.distance) / 3, -1.5, 1.5),
        far.distances == 0,
        jnp.sqrt((gaps * 20 < around).sum(-1) / 2),
        jnp.sqrt(jnp.maximum(around - gaps, 0).sum(-1) / around / 4),
        jnp.tanh(hauls / reach),
        (hauls - hauls.sum() / HEADINGS) / reach,
        to_work,
        to_core,
        to_stranded,
        to_middle,
        (far.distances - far.distance >= 8),
    ]
    machine = [
        world.load > 0,
        _soil(tables, world.load),
        world.wheel / WHEEL_LIMIT,
        jnp.tanh(_soil(tables, ground.left)),
        jnp.tanh(_soil(tables, ground.stray)),
        jnp.tanh(far.spread / 300),
        jnp.tanh(far.crowding / 20),
        jnp.sqrt(far.distance / FAR),
        far.distance == FAR,
        jnp.tanh(jnp.sqrt(far.core) / 6),
        jnp.tanh(jnp.sqrt(far.stranded) / 4),
        work_distance,
        core_distance,
        middle_distance,
        jnp.minimum(memory.works.sum() / 12, 1),
        jnp.minimum(memory.idle / 8, 1),
        jnp.minimum(memory.idle / 32, 1),
    ]
    return {
        "directions": jnp.stack(directions, dtype=jnp.float32).T,
        "machine": jnp.stack(machine, dtype=jnp.float32),
    }


def _count(world: World, masks: np.ndarray, *planes: Array) -> list[Array]:
    """The tiles of each plane in each direction, under masks by heading or by base and direction."""
    if masks.ndim == 4:
        return bits.counts(planes, jnp.asarray(masks)[world.base])
    return bits.counts(planes, masks, (world.base + TURNS) % HEADINGS)


def _soil(tables: Tables, units: Array) -> Array:
    return jnp.log1p(units / tables.area * 4) / 4
