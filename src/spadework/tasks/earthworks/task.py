"""Earthworks as a task: which sites it trains on, and which an evaluation plays."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from spadework.core.episode import Episode, EvalSet, Played, Purpose, episodes_of
from spadework.core.reuse import cached, fingerprint
from spadework.core.task import Step, Task
from spadework.earthworks.grid.geometry import HEADINGS, TILE_SIZE, Action, geometry
from spadework.earthworks.grid.plans.plan import Plan, make_plan
from spadework.earthworks.grid.site import Site, Start, check_sites
from spadework.earthworks.grid.sites.starts import start_for
from spadework.earthworks.grid.sites.store import load_sites
from spadework.tasks.earthworks import site_batches, tuning
from spadework.tasks.earthworks.scores import EvalSite, SiteScorer, in_order
from spadework.tasks.earthworks.settings import EarthworksSettings, Level
from spadework.tasks.earthworks.sim import control, ground, observe, rewards
from spadework.tasks.earthworks.sim.episode import Params, Simulator, State
from spadework.tasks.earthworks.sim.tables import tables
from spadework.utils.errors import InputError
from spadework.utils.files import naming

NO_LIMIT = 2**31 - 1


class Earthworks(Task):
    """An excavator digs a site's target tiles and dumps the soil where it may stay.

    Observation: `directions` [12, n], for each 30° left of the base, and `machine` [m]; see `sim.observe`.
    Action: one of the 24 commands of `sim.control`, or one of the 7 primitive actions, under a mask.
    Reward: the weighted terms of `sim.rewards`.
    Ending: the site is done, or no command is possible. The time limit and `patience` truncate.

    It trains on `sites`, or else on those that the settings name or generate.
    """

    Settings = EarthworksSettings
    INTERFACE = ("machine", "control", "observation")
    settings: EarthworksSettings
    scorer, eval_episodes, longest, slots = SiteScorer(), 300, 10**7, 32

    def __init__(
        self,
        settings: EarthworksSettings,
        sites: Site | Sequence[Site] | None = None,
        starts: Sequence[Start] = (),
        spare: int = 0,
        eval_patience: int | None = None,
    ) -> None:
        """With a start for each site, it plays exactly those, and its `params` have `spare` rows more."""
        super().__init__(settings)
        self._sites: Any = sites if starts or sites is None else check_sites(sites)
        self.starts, self.spare, self.eval_patience = tuple(starts), spare, eval_patience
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

    def traced_settings(self) -> tuple[str, ...]:
        """A term of the overview needs the simulator to be built for it."""
        shaped = self.simulator.shaped
        return tuple(f"rewards.{name}" for name in rewards.TERMS if shaped or name not in rewards.OF_OVERVIEW)

    def tuned(self, algo: str) -> dict[str, Any]:
        generator = self.settings.generator
        shape = np.max([site.shape for site in self.sites] or [(generator.rows, generator.cols)], axis=0)
        return tuning.tuned(algo, self.settings, int(shape.prod()))

    def eval_sets(self, episodes: int | None, seed: int, purpose: Purpose = "eval") -> list[EvalSet]:
        """Its own sites, or else unseen ones. Too few are played again, except in validation."""
        unseen = partial(site_batches.unseen_sites, self.settings, episodes, seed)
        sites = self.sites or self._cached(("unseen", episodes, seed), unseen)
        count = episodes or len(sites)
        numbers = site_batches.spread(sites, min(count, len(sites)) if purpose == "validation" else count)
        sets, played = [], [sites[number] for number in numbers]
        for places, spare in site_batches.groups(played, self.settings.machine):
            own = [played[place] for place in places]
            starts, actions = self.choose_starts(own, [numbers[place] for place in places], seed, spare)
            problems = [
                EvalSite(p, numbers[p], played[p], start) for p, start in zip(places, starts, strict=True)
            ]
            task = Earthworks(self.settings, own, starts, spare, self.eval_patience)
            sets.append(EvalSet(task, len(own), problems.__getitem__, spare=spare, chunk=16, actions=actions))
        return sets

    def choose_starts(
        self, sites: list[Site], numbers: list[int], seed: int, spare: int
    ) -> tuple[list[Start], np.ndarray | None]:
        """Each site's start in an evaluation. The planner's subclass also gives the actions from there."""

        def start(number: int, site: Site) -> Start:
            with naming(f"site {number}"):
                return start_for(site, self.settings.machine, seed)

        return self._cached(("starts", tuple(sites), seed), lambda: [*map(start, numbers, sites)]), None

    def plan_of(self, episode: Episode) -> Plan:
        """An episode of an evaluation, with its records, as a plan of primitive actions."""
        machine, problem = self.settings.machine, episode.problem
        actions = control.expand(episode.records, machine.kind == "wheeled")
        return make_plan(problem.site, machine, problem.start, actions)

    def draw(self, played: Played, path: Path, grid: tuple[int, int]) -> None:
        from spadework.earthworks.reports.pictures.animation import animate

        animate([*map(self.plan_of, in_order(episodes_of(played)))], path, grid=grid)

    def picture(self, now: Step) -> Any:
        from spadework.earthworks.reports.pictures.scene import still

        world, geometric = now.state.world, self.simulator.tables
        pose = *world.position, world.base, world.cabin, world.wheel
        return still(ground.site_of(world.ground, geometric), geometric.geometry, pose, world.load > 0)

    @cached_property
    def sites(self) -> list[Site]:
        """The sites that were given, in memory or by a path. There are none if it generates its own."""
        path = self.settings.sites
        return list(self._sites or (cached(("sites", path), lambda: load_sites(path)) if path else ()))

    @cached_property
    def params(self) -> Params:
        patience = self.eval_patience if self.starts else self.settings.patience
        values = rewards.table(self.settings.rewards), np.int32(patience or NO_LIMIT)
        with jax.ensure_compile_time_eval():  # the first use may be inside a traced function
            laid = self._cached(("ground", tuple(self._sites or ()), self.starts), self._lay_out)
            return Params(*laid[:4], *jax.device_put(values))

    def abstract_params(self) -> Params:
        """One generated site of each family shows the shapes of all."""
        if self.sites:
            return self.params
        generator = self.settings.generator
        site_batches.generated(self.settings, generator.count)  # which refuses too many
        one = generator.model_copy(update={"count": 1})
        few = Earthworks(self.settings.model_copy(update={"generator": one})).params

        def of_all(rows: Array) -> jax.ShapeDtypeStruct:
            return jax.ShapeDtypeStruct((generator.count * len(rows), *rows.shape[1:]), rows.dtype)

        sites, starts, limits = jax.tree.map(of_all, (few.sites, few.starts, few.time_limits))
        return few._replace(sites=sites, starts=starts, time_limits=limits)

    def _cached(self, key: Hashable, make: Callable[[], Any]) -> Any:
        """Cache something that does not depend on the rewards' weights."""
        return cached((key, fingerprint(self.settings, [f"rewards.{name}" for name in rewards.TERMS])), make)

    def _lay_out(self) -> Params:
        if self.starts:
            batch = site_batches.SiteBatch(self.sites, np.array(self.starts)[:, None], [Level()])
        else:
            batch = site_batches.training_batch(self.settings, self.sites)
        return jax.device_put(site_batches.params_of(batch, self.settings, self.simulator.tables, self.spare))

    @cached_property
    def simulator(self) -> Simulator:
        settings = self.settings
        sizes = {site.tile_size for site in self.sites} or {TILE_SIZE}
        if len(sizes) > 1:
            raise InputError(f"training sites must share one tile_size, but these have {sorted(sizes)}")
        presets = {settings.rewards.preset, *(level.rewards for level in settings.curriculum.levels or ())}
        shaped = "shaped" in presets or any(getattr(settings.rewards, name) for name in rewards.OF_OVERVIEW)
        geometric = tables(geometry(settings.machine, sizes.pop()))
        return Simulator(geometric, settings.control == "direct", settings.observation, shaped)
