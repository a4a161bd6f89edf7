"""The task contract: pure JAX functions of one environment, or a factory of Gymnasium environments."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
from gymnasium import Env, Space
from jax import Array

from spadework.core.episode import EvalSet, Played, Purpose
from spadework.core.scorer import Scorer
from spadework.core.spaces import Interface
from spadework.core.tunable import Tunable
from spadework.utils.settings import Settings

Tree = Any  # any nest of arrays


class Step(NamedTuple):
    """An environment after a reset or an action. `observation` is always the true one, also at an ending."""

    state: Tree
    observation: Tree
    reward: Any = np.float32(0)
    terminated: Any = np.False_
    """The task itself ended: nothing follows."""
    truncated: Any = np.False_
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


class Controller(NamedTuple):
    """A scripted policy: for one environment of a JAX task, or for a hosted task's batch in NumPy."""

    act: Callable[[Step, Tree, Tree], tuple[Any, Tree]]
    """(now, memory, params) -> action in the task's units, memory. A hosted task's params are a Generator."""
    memory: Tree = None
    """Its memory at the start of an episode."""


class TaskBase(Tunable, ABC):
    """What JAX tasks and hosted tasks share. Only the two spaces have no default."""

    Settings: ClassVar[type[Settings]] = Settings
    name: str = ""
    """The name that it was made by."""
    observation_space: Space
    action_space: Space
    critic_only: tuple[str, ...] = ()
    """Keys of a dictionary observation that a policy never reads."""
    scorer: Scorer = Scorer()
    """Turns an evaluation's episodes into figures, tables and charts."""
    eval_episodes: int = 100
    """The default number of episodes in an evaluation."""
    longest: int = 100_000
    """Decisions after which an evaluation cuts an episode that has not ended. It counts them as `cut`."""
    slots: int = 128
    """The episodes that an evaluation plays at once on a CPU."""

    def __init__(self, settings: Any = None) -> None:
        self.settings = self.Settings() if settings is None else settings

    @classmethod
    def create(cls, settings: Any) -> "TaskBase":
        return cls(settings)  # an adapter returns a task of another class

    @cached_property
    def interface(self) -> Interface:
        return Interface.of(self.observation_space, self.action_space, self.critic_only)

    def controllers(self) -> dict[str, Controller]:
        """Scripted policies, which `eval` scores beside a trained one. Each name is also a POLICY."""
        return {}

    def eval_sets(self, episodes: int | None, seed: int, purpose: Purpose = "eval") -> list[EvalSet]:
        """The episodes that an evaluation plays. A task with held-out problems chooses them here."""
        return [EvalSet(self, episodes or self.eval_episodes)]

    def record(self, now: Step, action: Array) -> Tree:
        """What `draw` needs of a decision. A hosted task's `now` is a batch, and has no state."""
        return {"observation": self.interface.arrays(now.observation), "action": action}

    def draw(self, played: Played, path: Path, grid: tuple[int, int]) -> None:
        """Write a GIF or MP4 of `played`: pairs of a task and its episodes, which hold their `records`."""
        from spadework.core.drawing import draw_traces

        draw_traces(played, path, grid)


class Task(TaskBase):
    """A task in JAX. Write `reset` and `step` for one environment; spadework batches and compiles them."""

    params: Tree = None
    """Arrays that are passed to `reset` and `step`, so that changing them needs no recompiling."""

    @abstractmethod
    def reset(self, key: Array, params: Tree) -> Step:
        """Start an episode. All that is random in it must come from `key`."""

    @abstractmethod
    def step(self, state: Tree, action: Array, params: Tree) -> Step:
        """Apply an action, which is in the task's units and within `action_space`. It never resets."""

    def loss(self, state: Tree, after: Step, params: Tree) -> Array:
        """What `bptt` minimises for the step from `state`. A task with a rough reward gives a smooth one."""
        return -after.reward

    def restart(self, key: Array, last: Step, params: Tree) -> Step:
        """The reset after an episode that ended with `last`. A curriculum carries its own state over here."""
        return self.reset(key, params)

    def begin(self, index: Array, key: Array, params: Tree) -> Step:
        """The reset for episode `index` of an evaluation."""
        return self.reset(key, params)

    def abstract_params(self) -> Tree:
        """`params`, or only their shapes and types. Training then compiles while slow ones are being made."""
        return self.params

    def picture(self, now: Step) -> Any:
        """One environment as an RGB image of a fixed size, for Gymnasium's `render`. `now` is in NumPy."""
        raise NotImplementedError


class HostedTask(TaskBase):
    """A task whose environments run in Python, behind Gymnasium's interface."""

    eval_episodes, slots = 10, 16
    factory: Callable[[], Env]
    """Makes one environment. Workers get it pickled, so it should need no JAX."""
    workers: int | None = None
    """Processes that step environments: 0 for this one alone, or by default as many as pay."""
    restorable: bool = False
    """Its environments have `snapshot()`, and a reset has the options `start`, `resume` and `time_limit`."""
