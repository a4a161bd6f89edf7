"""Earthworks as a task: which sites are played, and how episodes become scores, plans and pictures."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from spadework.core.errors import InputError
from spadework.core.reuse import fingerprint, kept
from spadework.core.settings import unknown
from spadework.core.task import Episode, Played, Step, Task
from spadework.tasks.earthworks import metrics
from spadework.tasks.earthworks.geometry import HEADINGS, TILE_SIZE, Action, geometry
from spadework.tasks.earthworks.settings import EarthworksSettings, Level
from spadework.tasks.earthworks.sim import control, observe, rewards
from spadework.tasks.earthworks.sim.curriculum import Levels
from spadework.tasks.earthworks.sim.episode import Params, Simulator, State
from spadework.tasks.earthworks.sim.ground import canvas, lay_out
from spadework.tasks.earthworks.sim.tables import tables
from spadework.tasks.earthworks.site import Site
from spadework.tasks.earthworks.sites.generate import FAMILIES, generate, training_sites
from spadework.tasks.earthworks.sites.starts import draw_starts, start_for
from spadework.tasks.earthworks.sites.store import load_sites

LEVELS = ("single", "foundations", "double", "double_diagonal", "triple_diagonal", "foundations_large")
STARTS = 16  # for each training site
TRIAL_TILES = 2**22  # a trial has room for a multiple of this
MAX_TILES = 2**28  # in all the sites of one task


class Earthworks(Task):
    """Trains on `settings.sites` or on generated sites; given `sites`, it is a trial of exactly those."""

    Settings = EarthworksSettings
    INTERFACE = ("machine", "control", "observation")
    settings: EarthworksSettings
    eval_episodes, longest, pace = 300, 10**7, (32, 16)

    def __init__(self, settings: EarthworksSettings, sites: Sequence[Site] = (), seed: int = 0) -> None:
        super().__init__(settings)
        self.sites, self.seed, self.episodes = list(sites), seed, len(sites)
        self.patience = None if sites else settings.patience
        self.places = list(range(len(sites)))
        """In a trial, each site's place in the whole evaluation."""
        self.action_space = spaces.Discrete(2 * HEADINGS if settings.control == "direct" else len(Action))
        self.observation_space = observe.space(settings.observation)

    def reset(self, key: Array, params: Params) -> Step:
        return self.simulator.reset(key, params)

    def restart(self, key: Array, last: Step, params: Params) -> Step:
        return self.simulator.reset(key, params, last)

    def begin(self, index: Array, key: Array, params: Params) -> Step:
        return self.simulator.begin(index, params.starts[index, 0], params)

    def step(self, state: State, action: Array, params: Params) -> Step:
        return self.simulator.step(state, action, params)

    def record(self, now: Step, action: Array) -> Array:
        return jnp.stack(self.simulator.order(now.state, action)).astype(jnp.int8)

    def values(self) -> tuple[str, ...]:
        """A term of the overview needs the simulator to be built for it."""
        shaped = self.simulator.shaped
        return tuple(f"rewards.{name}" for name in rewards.TERMS if shaped or name not in rewards.OF_OVERVIEW)

    def tuned(self, algo: str) -> dict[str, Any]:
        if algo != "ppo":
            return {}
        generator = self.settings.generator
        shape = np.max([site.shape for site in self._given] or [(generator.rows, generator.cols)], axis=0)
        # Every environment holds a whole site, and so does every checkpoint.
        envs = 4096 if jax.default_backend() != "cpu" else 512
        envs = max(32, min(envs, envs * 2**15 // int(shape.prod()) // 32 * 32))
        ring = self.settings.control == "direct" and self.settings.observation == "lookahead"
        network = {"kind": "ring", "widths": [32, 32, 32]} if ring else {"kind": "mlp", "widths": [128, 128]}
        return {
            "envs": envs, "rollout": 16, "epochs": 1, "minibatches": 8,
            "optimiser": "muon", "rate": 0.02, "weight_decay": 0.02, "discount": 0.98,
            "gae_lambda": 0.9, "entropy": 0.06, "value_weight": 10.0, "network": network,
            "shared": True, "scale_observations": False, "scale_values": False,
        }  # fmt: skip

    def use_sites(self, sites: Site | Sequence[Site]) -> None:
        self._given = [sites] if isinstance(sites, Site) else list(sites)
        if not self._given or not all(isinstance(site, Site) for site in self._given):
            raise InputError("sites must be a path, a Site or a list of them")
        for site in self._given:
            site.check_work()

    def trials(self, episodes: int | None, seed: int, repeat: bool = True) -> list[Task]:
        sites = self._given or self._kept(("unseen", episodes, seed), lambda: self._unseen(episodes, seed))
        count = episodes if episodes and (repeat or episodes < len(sites)) else len(sites)
        return self.trials_of([sites[place % len(sites)] for place in _spread(sites, count)], seed)

    def trials_of(self, sites: Sequence[Site], seed: int) -> list[Task]:
        """One trial for each size of tile and canvas among these sites."""
        groups: dict[tuple[float, tuple[int, int]], list[int]] = {}
        for place, site in enumerate(sites):
            size = canvas(site.shape, tables(geometry(self.settings.machine, site.tile_size)))
            groups.setdefault((site.tile_size, size), []).append(place)
        trials: list[Task] = []
        for (_, (rows, cols)), places in groups.items():
            trials.append(trial := Earthworks(self.settings, [sites[place] for place in places], seed))
            trial.places, trial.spare = places, -len(places) % max(1, TRIAL_TILES // (rows * cols))
        return trials

    def actions(self, episode: Episode) -> list[int]:
        """The primitive actions of an episode."""
        return control.expand(episode.records, self.settings.machine.kind == "wheeled")

    def rows(self, played: Played) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = []
        for trial, index, episode in _in_order(played):
            site, found = trial.sites[index], episode.metrics
            counts = {"steps": episode.steps, "digs": int(found["digs"]), "left": int(found["tiles_left"])}
            scores = metrics.score(site, done=bool(found["success"]), travel=found["travel_tiles"], **counts)
            rows.append({"site": len(rows), "family": site.family, **scores, "return": episode.total_reward})
        return rows

    def report(self, played: Played) -> dict[str, Any]:
        rows, families = self.rows(played), defaultdict(list)
        for row in rows:
            families[row["family"]].append(row)
        summaries = {family: metrics.summarise(members) for family, members in families.items()}
        return {**metrics.summarise(rows), "families": summaries, "sites": rows}

    def table(self, scores: dict[str, Any]) -> Any:
        from spadework.tasks.earthworks.scores import score_table

        return score_table(scores)

    def draw(self, played: Played, path: Path, grid: tuple[int, int]) -> None:
        from spadework.tasks.earthworks.pictures.animation import animate
        from spadework.tasks.earthworks.plans.plan import make_plan

        plans = [
            make_plan(trial.sites[i], self.settings.machine, trial.starts[i], trial.actions(episode))
            for trial, i, episode in _in_order(played)
        ]
        animate(plans, path, grid=grid)

    @cached_property
    def starts(self) -> list[Any]:
        """In a trial, each site's start."""
        return [start_for(site, self.settings.machine, self.seed) for site in self.sites]

    @cached_property
    def params(self) -> Params:
        ground = self._kept(("ground", tuple(self.sites), self.seed), self._ground)
        with jax.ensure_compile_time_eval():  # the first use may be inside a traced function
            return ground._replace(weights=jax.device_put(rewards.table(self.settings.rewards)))

    def _kept(self, key: Hashable, make: Callable[[], Any]) -> Any:
        """For what does not depend on the rewards' weights."""
        return kept((key, fingerprint(self.settings, self.values())), make)

    def _ground(self) -> Params:
        settings, curriculum = self.settings, self.settings.curriculum
        levels = (Level(family=""),) if self.sites else self._levels
        banks = {level.family: None for level in levels}
        sites: list[Site] = []
        starts, spans = [], {}
        for family in banks:
            members, poses = self._bank(family)
            spans[family] = len(sites), len(members)
            sites += members
            starts.append(poses)
        _check_size(len(sites), np.max([site.shape for site in sites], axis=0))
        rows = [
            (
                *spans[level.family],
                settings.time_limit or level.time_limit or 0,
                rewards.PRESETS.index(level.rewards or settings.rewards.preset),
            )
            for level in levels
        ]
        first, count, limit, preset = np.array(rows, np.int32).T
        limits = np.array([site.time_limit for site in sites], np.int32)
        bank = lay_out(sites, self.simulator.tables), np.concatenate(starts, dtype=np.int32), limits
        if self.spare:
            bank = jax.tree.map(lambda rows: rows.take(range(len(rows) + self.spare), 0, mode="clip"), bank)
        params = Params(
            *bank,
            Levels(
                first, count, limit, preset, np.int32(curriculum.rise_after), np.int32(curriculum.fall_after)
            ),
            rewards.table(settings.rewards),
            np.int32(self.patience or 2**31 - 1),
        )
        with jax.ensure_compile_time_eval():
            return jax.device_put(params)

    @cached_property
    def simulator(self) -> Simulator:
        settings = self.settings
        sizes = {site.tile_size for site in self._given} or {TILE_SIZE}
        if len(sizes) > 1:
            raise InputError(f"training sites must share one tile_size, but these have {sorted(sizes)}")
        presets = {settings.rewards.preset, *(level.rewards for level in settings.curriculum.levels or ())}
        shaped = "shaped" in presets or any(getattr(settings.rewards, name) for name in rewards.OF_OVERVIEW)
        geometric = tables(geometry(settings.machine, sizes.pop()))
        return Simulator(geometric, settings.control == "direct", settings.observation, shaped)

    @cached_property
    def _given(self) -> list[Site]:
        path = self.settings.sites
        return self.sites or (kept(("sites", path), lambda: load_sites(path)) if path else [])

    @property
    def _levels(self) -> tuple[Level, ...]:
        families = dict.fromkeys(site.family for site in self._given) or LEVELS
        return self.settings.curriculum.levels or tuple(Level(family=family) for family in families)

    def _bank(self, family: str) -> tuple[list[Site], np.ndarray]:
        """A family's sites, with [site, n, 4] starts."""
        machine, generator = self.settings.machine, self.settings.generator
        if self.sites:
            return self.sites, np.array(self.starts)[:, None]
        if not self._given:
            shape = generator.rows, generator.cols
            _check_size(generator.count * len({level.family for level in self._levels}), shape)
            return training_sites(family, generator.count, 2 * generator.seed, machine, STARTS, shape)
        sites = [site for site in self._given if site.family == family]
        if not sites:
            raise unknown("family", family, {site.family for site in self._given})
        rng = np.random.default_rng(generator.seed)
        starts = np.array([draw_starts(site, machine, rng, STARTS) for site in sites])
        for site, poses in zip(sites, starts, strict=True):
            if site.start:
                poses[: STARTS // 2] = start_for(site, machine)
        return sites, starts

    def _unseen(self, episodes: int | None, seed: int) -> list[Site]:
        """Generated sites, the families taking turns. Their seeds are odd, and those of training even."""
        families = [f for f in dict.fromkeys(level.family for level in self._levels) if f in FAMILIES]
        count = -(-episodes // len(families)) if episodes else 50
        shape = self.settings.generator.rows, self.settings.generator.cols
        _check_size(count * len(families), shape)
        sets = [
            generate(f, count, 2 * seed + 1, shape=shape, machines=(self.settings.machine,)) for f in families
        ]
        return [site for turn in zip(*sets, strict=True) for site in turn]


def _in_order(played: Played) -> list[tuple[Earthworks, int, Episode]]:
    found = [(trial, index, episode) for trial, episodes in played for index, episode in enumerate(episodes)]
    return sorted(found, key=lambda entry: entry[0].places[entry[1]])


def _spread(sites: Sequence[Site], count: int) -> Sequence[int]:
    """The places of `count` sites. Fewer than all are the first of each family, in equal shares."""
    if count >= len(sites):
        return range(count)
    ranks = defaultdict[str, Iterator[int]](itertools.count)
    turns = sorted((next(ranks[site.family]), place) for place, site in enumerate(sites))
    return sorted(place for _, place in turns[:count])


def _check_size(count: int, shape: Any) -> None:
    if count * int(shape[0]) * int(shape[1]) > MAX_TILES:
        raise InputError(
            f"{count} sites of {shape[0]} x {shape[1]} are over the limit of {MAX_TILES:,} tiles"
        )
