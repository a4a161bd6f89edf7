"""Recording a policy's episodes as a Minari dataset."""

import time
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from spadework import tasks
from spadework.core.errors import InputError
from spadework.core.files import PathLike, check_new_folder
from spadework.core.snapshots import SUCCESS
from spadework.core.statistics import describe, describe_rate
from spadework.core.task import Episode, HostedTask, Step, Tree
from spadework.datasets.minari import write_minari
from spadework.datasets.records import Recording
from spadework.runs.evaluate import MAX_EPISODES, Entrant, enter
from spadework.runs.play import player
from spadework.runs.policy import Policy, TaskLike, load
from spadework.tasks.outside import view


class Recorded(NamedTuple):
    trial: Any
    number: int
    episode: Episode
    recording: Recording


def collect(
    policy: PathLike | Policy,
    path: PathLike,
    task: TaskLike | None = None,
    *,
    episodes: int | None = None,
    seed: int = 0,
    sites: Any = None,
    sample: bool = False,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Record whole episodes in a new folder. The arguments are the flags of `spadework collect`.

    The episodes are never those that `evaluate` plays with the same seed.
    """
    started, path = time.monotonic(), check_new_folder(path)
    if episodes is not None and not 1 <= episodes <= MAX_EPISODES:
        raise InputError(f"episodes must be from 1 to {MAX_EPISODES:,}, not {episodes}")
    entrant = enter(policy, task, settings, sites, sample)
    made = entrant.task
    name = tasks.name_of(task) if task else load(policy).task if entrant.trained else None
    who = "policy" if isinstance(policy, Policy) else Path(policy).name or "policy"
    about = {"task": name, "settings": made.settings.model_dump(mode="json"), "policy": who, "seed": seed}
    outcomes: list[Episode] = []
    own_seed = int(np.random.SeedSequence(seed, spawn_key=tuple(b"collect")).generate_state(1)[0])
    states = not isinstance(made, HostedTask) or made.restorable

    def recordings() -> Iterator[Recording]:
        for _, _, episode, recording in _recordings(entrant, episodes, own_seed, states):
            outcomes.append(Episode(np.array([episode.total_reward]), len(episode.rewards), episode.metrics))
            yield recording

    write_minari(path, made.observation_space, made.action_space, recordings(), about)
    scores = describe("return", [episode.total_reward for episode in outcomes], "return_mean")
    if any("success" in episode.metrics for episode in outcomes):
        scores |= describe_rate([episode.metrics.get("success", 0) for episode in outcomes])
    counts = {"episodes": len(outcomes), "steps": sum(episode.steps for episode in outcomes)}
    return {"path": str(path), **counts, **scores, "seconds": time.monotonic() - started}


def _recordings(entrant: Entrant, episodes: int | None, seed: int, states: bool) -> Iterator[Recorded]:
    """As they end, so that memory does not grow with their number."""
    for place, trial in enumerate(entrant.task.recordings(episodes, seed)):
        agent, hosted = entrant.agent(trial, seed), isinstance(trial, HostedTask)
        play = player(trial, partial(_keep, states), states)
        for number, episode in play.episodes(agent, seed, range(trial.episodes)):
            now, after, action, terminated, truncated = episode.records
            seen, mask, kept = jax.tree.map(lambda rows, more: np.concatenate([rows, more[-1:]]), now, after)
            if states and not hosted:
                kept = view.recorded(seen, *kept, (place, episodes or 0, seed))
            infos = {} if mask is None else {"action_mask": mask}
            infos |= {"success": kept[SUCCESS]} if states and "success" in episode.metrics else {}
            options = trial.start(number, seed)[1] if hosted else None
            ends = bool(terminated[-1]), bool(truncated[-1]) or episode.cut
            notes = {f"metrics/{name}": value for name, value in episode.metrics.items()}
            about = episode.seed, options, infos, notes, kept
            yield Recorded(trial, number, episode, Recording(seen, action, episode.rewards, *ends, *about))


def _keep(states: bool, trial: Any, now: Step, action: Any, after: Step) -> Tree:
    def state(step: Step) -> Tree:
        if isinstance(trial, HostedTask):
            return step.state
        return view.words(step), (step.metrics or {}).get("success", np.float32(0)) > 0

    first, second = (
        (trial.interface.arrays(step.observation), step.mask, state(step) if states else None)
        for step in (now, after)
    )
    return first, second, action, after.terminated, after.truncated
