"""What a task is: pure functions of one environment, and the values that they take."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
from gymnasium import Space
from jax import Array

from spadework.core.errors import InputError
from spadework.core.settings import Settings

Tree = Any  # any nest of arrays


class Step(NamedTuple):
    """An environment after a reset or an action. `observation` is always the true one, also at an ending."""

    state: Tree
    observation: Tree
    reward: Array
    terminated: Array
    """The task itself ended: nothing follows."""
    truncated: Array
    """The time limit cut it short."""
    mask: Array | None = None
    """Which discrete actions are allowed next."""
    metrics: Mapping[str, Array] | None = None
    """Named figures of the episode so far. `success`, where there is one, is 0 or 1."""
    duration: Array | int = 1
    """The primitive actions that the action stood for."""

    @property
    def done(self) -> Array:
        return self.terminated | self.truncated


class Episode(NamedTuple):
    """One whole episode of an evaluation, in NumPy."""

    total_reward: float
    steps: int
    metrics: dict[str, float]
    actions: np.ndarray
    """`Task.record` of each decision."""


class Task(ABC):
    """`params` are values, not shapes: changing them needs no recompiling."""

    Settings: ClassVar[type[Settings]] = Settings
    INTERFACE: ClassVar[tuple[str, ...]] = ()
    """The settings that give observations and actions their meaning. Fine-tuning inherits them."""
    observation_space: Space
    action_space: Space
    params: Tree = None
    episodes: int = 0
    """In a trial, how many episodes it holds."""
    spare: int = 0
    """In a trial, the unused room in its `params`, so that trials of other lengths share compiled code."""

    def __init__(self, settings: Any = None) -> None:
        self.settings = self.Settings() if settings is None else settings

    @abstractmethod
    def reset(self, key: Array, params: Tree) -> Step: ...

    @abstractmethod
    def step(self, state: Tree, action: Array, params: Tree) -> Step: ...

    def restart(self, key: Array, last: Step, params: Tree) -> Step:
        """The reset after an episode that ended with `last`. A curriculum carries its own state over here."""
        return self.reset(key, params)

    def tuned(self, algo: str) -> dict[str, Any]:
        """The learner settings that suit this task."""
        return {}

    def use_sites(self, sites: Any) -> None:
        """Take these sites, which are in memory, for those that the settings name."""
        raise InputError("this task has no sites")

    def trials(self, episodes: int | None, seed: int, repeat: bool = True) -> list["Task"]:
        """The tasks that an evaluation plays, `episodes` in all. One compilation serves each.

        A task with fewer problems than that plays them again, or without `repeat` plays fewer episodes.
        """
        trial = type(self)(self.settings)
        trial.episodes = episodes or 100
        return [trial]

    def begin(self, index: Array, key: Array, params: Tree) -> Step:
        """The start of a trial's episode."""
        return self.reset(key, params)

    def record(self, state: Tree, action: Array) -> Array:
        """What an evaluation keeps of a decision."""
        return action

    def report(self, played: "Played") -> dict[str, Any]:
        """The task's own figures for an evaluation."""
        episodes = [episode for _, episodes in played for episode in episodes]
        names = [name for name in episodes[0].metrics if name != "success"]
        return {name: float(np.mean([episode.metrics[name] for episode in episodes])) for name in names}

    def draw(self, played: "Played", path: Path, grid: tuple[int, int]) -> None:
        """Write these episodes as a GIF or MP4."""
        raise NotImplementedError(f"{type(self).__name__} cannot draw itself")


Played = list[tuple[Any, list[Episode]]]  # each trial with its episodes
