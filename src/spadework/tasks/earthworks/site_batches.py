"""The sites of a task, laid out as the simulator's `Params`, and how an evaluation's sites are grouped."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np

from spadework.earthworks.grid.geometry import geometry
from spadework.earthworks.grid.machine import Machine
from spadework.earthworks.grid.site import Site, check_size
from spadework.earthworks.grid.sites.generate import generate, training_sites
from spadework.earthworks.grid.sites.starts import draw_starts, start_for
from spadework.tasks.earthworks.settings import EarthworksSettings, Level
from spadework.tasks.earthworks.sim import rewards
from spadework.tasks.earthworks.sim.curriculum import Levels
from spadework.tasks.earthworks.sim.episode import Params
from spadework.tasks.earthworks.sim.ground import canvas, lay_out
from spadework.tasks.earthworks.sim.overview import CELLS
from spadework.tasks.earthworks.sim.tables import Tables, tables
from spadework.utils.files import naming
from spadework.utils.settings import unknown

FAMILIES = ("single", "foundations", "double", "double_diagonal", "triple_diagonal", "foundations_large")
STARTS = 16  # for each training site
SET_TILES = 2**22  # an `EvalSet` has room for a multiple of this
MIXED_TILES = 2**26  # in a set of several sizes; past this, padding costs more than another compilation


class SiteBatch(NamedTuple):
    sites: list[Site]
    starts: np.ndarray
    """[site, n, 4]."""
    levels: Sequence[Level]


def training_batch(settings: EarthworksSettings, given: Sequence[Site]) -> SiteBatch:
    """The training sites: those given, or else generated ones. Each family's lie together."""
    machine, generator = settings.machine, settings.generator
    if not given:
        levels, families, shape = generated(settings, generator.count)
        made = [
            training_sites(f, generator.count, 2 * generator.seed, machine, STARTS, shape) for f in families
        ]
        return SiteBatch(
            [site for sites, _ in made for site in sites], np.concatenate([s for _, s in made]), levels
        )
    # Given families come in no order of difficulty, so by default they are one level.
    levels, known = settings.curriculum.levels or (Level(),), {site.family for site in given}
    wanted = {level.family for level in levels}
    for family in wanted - known - {None}:
        raise unknown("family", str(family), known)
    places = [place for place, site in enumerate(given) if None in wanted or site.family in wanted]
    places.sort(key=lambda place: given[place].family)
    _check_canvas([given[place] for place in places])
    rng, starts = np.random.default_rng(generator.seed), np.empty((len(places), STARTS, 4), int)
    for poses, place in zip(starts, places, strict=True):
        with naming(f"site {place}"):
            poses[:] = draw_starts(site := given[place], machine, rng, STARTS)
            if site.start:
                poses[: STARTS // 2] = start_for(site, machine)
    return SiteBatch([given[place] for place in places], starts, levels)


def unseen_sites(settings: EarthworksSettings, episodes: int | None, seed: int) -> list[Site]:
    """Generated sites, the families taking turns. Their seeds are odd, and those of training even."""
    count = -(-episodes // len(generated(settings, 1)[1])) if episodes else 50
    _, families, shape = generated(settings, count)
    sets = [generate(f, count, 2 * seed + 1, shape=shape, machines=(settings.machine,)) for f in families]
    return [site for turn in zip(*sets, strict=True) for site in turn]


def params_of(batch: SiteBatch, settings: EarthworksSettings, geometric: Tables, spare: int) -> Params:
    """The simulator's `params` in NumPy, but for weights and patience, with room for `spare` more sites."""
    sites, curriculum = batch.sites, settings.curriculum
    _check_canvas(sites)
    members: dict[str | None, list[int]] = defaultdict(list, {None: list(range(len(sites)))})
    for place, site in enumerate(sites):
        members[site.family].append(place)
    rows = [
        (
            members[level.family][0],
            len(members[level.family]),
            settings.time_limit or level.time_limit or 0,
            rewards.PRESETS.index(level.rewards or settings.rewards.preset),
        )
        for level in batch.levels
    ]
    first, count, limit, preset = np.array(rows, np.int32).T
    levels = Levels(
        first, count, limit, preset, np.int32(curriculum.rise_after), np.int32(curriculum.fall_after)
    )
    limits = np.array([site.time_limit for site in sites], np.int32)
    arrays = lay_out(sites, geometric), batch.starts.astype(np.int32), limits
    if spare:
        arrays = jax.tree.map(lambda rows: rows.take(range(len(rows) + spare), 0, mode="clip"), arrays)
    return Params(*arrays, levels, None, None)


def groups(sites: Sequence[Site], machine: Machine) -> Iterator[tuple[list[int], int]]:
    """The places of the sites that one compilation can play, and the room to spare beside them.

    A site plays the same on any larger canvas, unless it fits in the overview and that canvas does not.
    """
    kinds: dict[tuple[float, bool], dict[tuple[int, int], list[int]]] = defaultdict(lambda: defaultdict(list))
    for place, site in enumerate(sites):
        geometric = tables(geometry(machine, site.tile_size))
        size = canvas(site.shape, geometric)
        kinds[site.tile_size, max(size) > CELLS * geometric.cell][size].append(place)
    for sizes in kinds.values():
        merged: list[tuple[list[int], np.ndarray]] = []
        for size in sorted(sizes, key=max, reverse=True):
            places, both = sizes[size], np.maximum(merged[-1][1] if merged else 0, size)
            if merged and (len(merged[-1][0]) + len(places)) * both.prod() <= MIXED_TILES:
                merged[-1] = merged[-1][0] + places, both
            else:
                merged.append((places, np.array(size)))
        for places, both in merged:
            yield sorted(places), -len(places) % max(1, SET_TILES // int(both.prod()))


def spread(sites: Sequence[Site], count: int) -> Sequence[int]:
    """The places of `count` sites. Fewer than all are the first of each family, in equal shares."""
    if count >= len(sites):
        return [place % len(sites) for place in range(count)]
    ranks = defaultdict[str, Iterator[int]](itertools.count)
    turns = sorted((next(ranks[site.family]), place) for place, site in enumerate(sites))
    return sorted(place for _, place in turns[:count])


def generated(settings: EarthworksSettings, count: int) -> tuple[Sequence[Level], list[str], tuple[int, int]]:
    """The levels, their families, and the shape, with `count` sites of each family."""
    levels = settings.curriculum.levels or tuple(Level(family=family) for family in FAMILIES)
    families = list(dict.fromkeys(str(level.family) for level in levels))
    rows, cols = settings.generator.rows, settings.generator.cols
    check_size(count * len(families), count * len(families) * rows * cols)
    return levels, families, (rows, cols)


def _check_canvas(sites: Sequence[Site]) -> None:
    rows, cols = np.max([site.shape for site in sites], axis=0).tolist()
    with naming(f"with every site padded to {rows} x {cols}"):
        check_size(len(sites), len(sites) * rows * cols)
