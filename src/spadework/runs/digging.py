"""Where policies and dig plans meet: a policy's actions as plans, and the planner's plans as episodes."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from spadework import tasks
from spadework.core.files import PathLike
from spadework.core.settings import merge
from spadework.core.task import Episode, Played, Step, Task
from spadework.runs.play import Player, act
from spadework.runs.policy import Policy, load
from spadework.tasks.earthworks.machine import Machine
from spadework.tasks.earthworks.planner import PlannerSettings, search
from spadework.tasks.earthworks.plans.plan import Plan, make_plan
from spadework.tasks.earthworks.settings import EarthworksSettings
from spadework.tasks.earthworks.sim.control import WAIT
from spadework.tasks.earthworks.site import Site

RETRIES = 24  # with sampled actions, for a site that the greedy ones do not finish
PATIENCE = 100  # idle decisions that end an attempt, since a plan has no time limit


class _PlannerPlay(EarthworksSettings, PlannerSettings):
    pass


def policy_plans(
    policy: PathLike | Policy, sites: Sequence[Site], machine: Machine | None = None, seed: int = 0
) -> list[Plan]:
    """A plan for each site: the greedy one if that is complete, otherwise the best of some sampled ones."""
    loaded = load(policy)
    changes = {"time_limit": 10**7, "machine": machine.model_dump() if machine else {}}
    task: Any = loaded.make_task(f"earthworks-{machine.kind}" if machine else None, changes)
    plans: dict[int, Plan] = {}
    for trial in task.trials_of(sites, seed):
        trial.patience = PATIENCE
        player = Player(trial, act)
        best = player((loaded.network, False), seed)
        for retry in range(1, RETRIES + 1):
            failed = [index for index, episode in enumerate(best) if not episode.metrics["success"]]
            for index, episode in zip(
                failed, player((loaded.network, True), seed + retry, failed), strict=True
            ):
                best[index] = min(best[index], episode, key=_shortfall)
        for place, site, start, episode in zip(trial.places, trial.sites, trial.starts, best, strict=True):
            plans[place] = _without_wandering(
                make_plan(site, task.settings.machine, start, trial.actions(episode))
            )
    return [plans[place] for place in range(len(sites))]


def _shortfall(episode: Episode) -> tuple[float, ...]:
    return -episode.metrics["success"], episode.metrics["tiles_left"], -episode.total_reward


def _without_wandering(plan: Plan) -> Plan:
    """An unfinished plan stops at the dump that follows its last fresh dig, if it has one."""
    digs = [index for index, waypoint in enumerate(plan.waypoints[:-1]) if waypoint.kind == "dig"]
    if plan.complete or not digs:
        return plan
    return make_plan(
        plan.site, plan.machine, plan.start, plan.actions[: plan.waypoints[digs[-1] + 1].step + 1]
    )


def planner_task(name: str | None, given: Mapping[str, Any]) -> tuple[Task, PlannerSettings]:
    """Part the task's settings from the search's."""
    given = merge(given, {"control": "primitive", "observation": "local"})
    checked = _PlannerPlay.read(given)
    searching = PlannerSettings.part_of(checked)
    own = {key: value for key, value in given.items() if key not in PlannerSettings.model_fields}
    return tasks.make(name or f"earthworks-{checked.machine.kind}", own), searching


def play_planner(task: Any, searching: PlannerSettings, episodes: int | None, seed: int) -> Played:
    """Search for plans, and play them in the simulator under the time limit that a policy would have."""
    played: Played = []
    for trial in task.trials(episodes, seed):
        plans = search(trial.sites, task.settings.machine, searching, seed)
        trial.starts = [plan.start for plan in plans]
        longest = max(len(plan.actions) for plan in plans)
        script = np.full((len(plans), 1 << (longest | 511).bit_length()), WAIT, np.int8)
        for row, plan in zip(script, plans, strict=True):
            row[: len(plan.actions)] = plan.actions
        played.append((trial, Player(trial, _recite)(script, seed)))
    return played


def _recite(script: Array, now: Step, episodes: Array, decisions: Array, keys: Array) -> Array:
    return script[episodes, jnp.minimum(decisions, script.shape[1] - 1)]
