"""Recording a policy's episodes as a Minari dataset."""

import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from spadework import tasks
from spadework.core.errors import InputError
from spadework.core.files import PathLike, check_new_folder
from spadework.core.statistics import describe, describe_rate
from spadework.core.task import Episode, HostedTask, Step, Tree
from spadework.datasets.minari import write_minari
from spadework.datasets.records import Recording
from spadework.runs.evaluate import MAX_EPISODES, Entrant, enter
from spadework.runs.play import player
from spadework.runs.policy import Policy, TaskLike, load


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
    recordings = _recordings(entrant, episodes, own_seed, outcomes)
    write_minari(path, made.observation_space, made.action_space, recordings, about)
    scores = describe("return", [episode.total_reward for episode in outcomes], "return_mean")
    if any("success" in episode.metrics for episode in outcomes):
        scores |= describe_rate([episode.metrics.get("success", 0) for episode in outcomes])
    counts = {"episodes": len(outcomes), "steps": sum(episode.steps for episode in outcomes)}
    return {"path": str(path), **counts, **scores, "seconds": time.monotonic() - started}


def _recordings(
    entrant: Entrant, episodes: int | None, seed: int, outcomes: list[Episode]
) -> Iterator[Recording]:
    """As they end, so that memory does not grow with their number."""
    for trial in entrant.task.recordings(episodes, seed):
        agent = entrant.agent(trial, seed)
        for number, episode in player(trial, _keep).episodes(agent, seed, range(trial.episodes)):
            now, after, action, terminated, truncated = episode.records
            seen = {name: np.concatenate([rows, after[0][name][-1:]]) for name, rows in now[0].items()}
            infos = {} if now[1] is None else {"action_mask": np.concatenate([now[1], after[1][-1:]])}
            options = trial.start(number, seed)[1] if isinstance(trial, HostedTask) else None
            ends = bool(terminated[-1]), bool(truncated[-1]) or episode.cut
            notes = {f"metrics/{name}": value for name, value in episode.metrics.items()}
            yield Recording(seen, action, episode.rewards, *ends, episode.seed, options, infos, notes)
            total = np.array([episode.total_reward])
            outcomes.append(Episode(total, len(episode.rewards), episode.metrics))


def _keep(trial: Any, now: Step, action: Any, after: Step) -> Tree:
    first, second = ((trial.interface.arrays(step.observation), step.mask) for step in (now, after))
    return first, second, action, after.terminated, after.truncated
