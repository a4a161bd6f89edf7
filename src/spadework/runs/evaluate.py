"""Scoring and drawing a policy."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
from jax import Array

from spadework.core.errors import InputError
from spadework.core.files import PathLike, check_output
from spadework.core.settings import merge
from spadework.core.statistics import describe, describe_rate
from spadework.core.task import Played, Step, Task, Tree
from spadework.learners import categorical
from spadework.runs.play import Player
from spadework.runs.policy import Policy, load

MAX_EPISODES = 100_000


def act(weights: Tree, now: Step, episodes: Array, decisions: Array, keys: Array) -> Array:
    """`weights` are a network and the first episode whose actions are sampled; earlier ones are greedy."""
    network, first_sampled = weights
    log_p = categorical.log_probabilities(network(now.observation)[0], now.mask)
    return jnp.where(episodes >= first_sampled, jax.vmap(categorical.sample)(log_p, keys), log_p.argmax(-1))


class Evaluation:
    """A fixed set of episodes, compiled once and played by any number of networks."""

    def __init__(self, task: Task, episodes: int | None, seed: int, repeat: bool = True) -> None:
        if episodes is not None and not 1 <= episodes <= MAX_EPISODES:
            raise InputError(f"episodes must be from 1 to {MAX_EPISODES:,}, not {episodes}")
        self.task, self.seed = task, seed
        self.players = [Player(trial, act) for trial in task.trials(episodes, seed, repeat)]

    def compile(self, network: Tree) -> None:
        for player in self.players:
            player.compile((network, 0))

    def play(self, network: Tree, sample: bool = False) -> Played:
        weights = network, 0 if sample else MAX_EPISODES
        return [(player.trial, player(weights, self.seed)) for player in self.players]


def summarise(task: Task, played: Played) -> dict[str, Any]:
    episodes = [episode for _, episodes in played for episode in episodes]
    summary = {"episodes": len(episodes), **describe("return", [e.total_reward for e in episodes], "return_mean")}
    if "success" in episodes[0].metrics:
        summary |= describe_rate([episode.metrics["success"] for episode in episodes])
    return summary | task.report(played)


def evaluate(
    policy: PathLike | Policy,
    task: str | None = None,
    *,
    sites: PathLike | None = None,
    episodes: int | None = None,
    seed: int = 0,
    sample: bool = False,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Score a policy; `sample` draws its actions where the default takes the best. See docs/runs.md."""
    return summarise(*_play(policy, task, merge(settings, sites and {"sites": sites}), episodes, seed, sample))


def render(
    policy: PathLike | Policy,
    path: PathLike,
    task: str | None = None,
    *,
    grid: tuple[int, int] = (1, 1),
    sites: PathLike | None = None,
    seed: int = 0,
    sample: bool = False,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Draw rows x cols episodes as a GIF or MP4, and return their scores."""
    path = check_output(path, ".gif", ".mp4")
    changes = merge(settings, sites and {"sites": sites})
    made, played = _play(policy, task, changes, grid[0] * grid[1], seed, sample)
    made.draw(played, path, grid)
    return summarise(made, played)


def _play(
    policy: PathLike | Policy, task: str | None, settings: dict[str, Any], episodes: int | None, seed: int, sample: bool
) -> tuple[Task, Played]:
    loaded = load(policy)
    made = loaded.make_task(task, settings)
    return made, Evaluation(made, episodes, seed).play(loaded.network, sample)
