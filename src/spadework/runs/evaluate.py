"""Scoring and drawing a policy."""

import os
from collections.abc import Mapping
from typing import Any

from spadework.core.errors import InputError
from spadework.core.files import PathLike, check_output
from spadework.core.grid import check_grid
from spadework.core.statistics import describe, describe_rate
from spadework.core.task import Played, Task, Tree
from spadework.runs.play import Player, act
from spadework.runs.policy import Policy, load
from spadework.runs.settings import with_sites

MAX_EPISODES = 100_000


class Evaluation:
    """A fixed set of episodes, compiled once and played by any number of networks."""

    def __init__(self, task: Task, episodes: int | None, seed: int, repeat: bool = True) -> None:
        self.task, self.seed = task, seed
        self.players = [Player(trial, act) for trial in task.trials(episodes, seed, repeat)]

    def compile(self, network: Tree) -> None:
        for player in self.players:
            player.compile((network, False))

    def play(self, network: Tree, sample: bool = False) -> Played:
        return [(player.trial, player((network, sample), self.seed)) for player in self.players]


def summarise(task: Task, played: Played) -> dict[str, Any]:
    episodes = [episode for _, episodes in played for episode in episodes]
    summary = {
        "episodes": len(episodes),
        **describe("return", [e.total_reward for e in episodes], "return_mean"),
    }
    if "success" in episodes[0].metrics:
        summary |= describe_rate([episode.metrics["success"] for episode in episodes])
    return summary | task.report(played)


def evaluate(
    policy: PathLike | Policy,
    task: str | None = None,
    *,
    sites: Any = None,
    episodes: int | None = None,
    seed: int = 0,
    sample: bool = False,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Score a policy; `sample` draws its actions where the default takes the best.

    `sites` is a path, or sites in memory. The result is what `spadework eval --json` prints.
    """
    return summarise(*_play(policy, task, sites, settings, episodes, seed, sample))


def render(
    policy: PathLike | Policy,
    path: PathLike,
    task: str | None = None,
    *,
    grid: tuple[int, int] = (1, 1),
    sites: Any = None,
    seed: int = 0,
    sample: bool = False,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Draw rows x cols episodes as a GIF or MP4, and return their scores."""
    path, grid = check_output(path, ".gif", ".mp4"), check_grid(grid)
    made, played = _play(policy, task, sites, settings, grid[0] * grid[1], seed, sample)
    made.draw(played, path, grid)
    return summarise(made, played)


def _play(
    policy: PathLike | Policy,
    task: str | None,
    sites: Any,
    settings: Mapping[str, Any] | None,
    episodes: int | None,
    seed: int,
    sample: bool,
) -> tuple[Task, Played]:
    if episodes is not None and not 1 <= episodes <= MAX_EPISODES:
        raise InputError(f"episodes must be from 1 to {MAX_EPISODES:,}, not {episodes}")
    in_memory = not isinstance(sites, str | os.PathLike | None)
    settings = with_sites(settings, None if in_memory else sites)
    if policy == "planner":
        from spadework.runs.digging import planner_task, play_planner

        made, searching = planner_task(task, settings)
    else:
        loaded = load(policy)
        made = loaded.make_task(task, settings)
    if in_memory:
        made.use_sites(sites)
    if policy == "planner":
        return made, play_planner(made, searching, episodes, seed)
    return made, Evaluation(made, episodes, seed).play(loaded.network, sample)
