"""A policy: the part of a run that is needed to act."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from spadework import tasks
from spadework.core.devices import prepare
from spadework.core.errors import InputError
from spadework.core.files import PathLike
from spadework.core.settings import merge, unknown
from spadework.core.task import Task, Tree
from spadework.learners import categorical, networks
from spadework.runs import archive
from spadework.runs.folder import RunFolder


@dataclass(frozen=True)
class Policy:
    task: str
    task_settings: dict[str, Any]
    network_settings: networks.NetworkSettings
    shapes: dict[str, list[int]]
    actions: int
    network: networks.Network

    def act(self, observation: Tree, mask: ArrayLike | None = None) -> np.ndarray:
        """The best allowed action for one observation, or for a batch of them."""
        name, part = next(iter(networks.parts(observation).items()))
        single = np.ndim(part) == len(self.shapes[name])
        batch = jax.tree.map(
            lambda x: np.asarray(x)[None] if single else np.asarray(x),
            (observation, mask),
            is_leaf=lambda x: isinstance(x, list),
        )
        actions = np.asarray(_greedy(self.network, *batch))
        return actions[0] if single else actions

    def make_task(self, name: str | None = None, settings: Mapping[str, Any] | None = None) -> Task:
        """The task that it learnt, with these settings changed."""
        self.check_name(name or self.task)
        task = tasks.make(self.task, merge(self.task_settings, settings))
        self.check_fit(task)
        return task

    def check_name(self, task: str) -> None:
        tasks.entry(task)
        if task != self.task:
            raise InputError(f"this policy is for {self.task}, not for {task}")

    def check_fit(self, task: Task) -> None:
        shapes, actions = interface(task)
        if (shapes, actions) != (self.shapes, self.actions):
            raise InputError(
                f"the policy takes observations {self.shapes} and has {self.actions} actions, "
                f"but with these settings the task has {shapes} and {actions}"
            )

    def save(
        self, path: Path, header: dict[str, Any] | None = None, trees: dict[str, Tree] | None = None
    ) -> None:
        """With a run's `header` and `trees` beside it, the file is a checkpoint."""
        about = {name: getattr(self, name) for name in ("task", "task_settings", "shapes", "actions")}
        about["network"] = self.network_settings.model_dump(mode="json")
        archive.write(path, {"policy": about, **(header or {})}, {"network": self.network, **(trees or {})})


def interface(task: Task) -> tuple[dict[str, list[int]], int]:
    """The shapes of a task's observation, and its number of actions."""
    shapes = {name: list(space.shape) for name, space in networks.parts(task.observation_space).items()}
    return shapes, int(task.action_space.n)  # type: ignore[attr-defined]


@jax.jit
def _greedy(network: networks.Network, observation: Tree, mask: Array | None) -> Array:
    return categorical.log_probabilities(network(observation)[0], mask).argmax(-1)


def load(policy: PathLike | Policy) -> Policy:
    """From a run (its latest whole checkpoint), a checkpoint, or a task's name for its shipped policy."""
    if isinstance(policy, Policy):
        return policy
    prepare()
    path = locate(policy)
    try:
        about = archive.read_header(path)["policy"]
        settings = networks.NetworkSettings.read(about["network"])
        blank = networks.build(settings, about["shapes"], about["actions"])
        network = archive.read(path, {"network": blank})["network"]
        found = Policy(
            about["task"], about["task_settings"], settings, about["shapes"], about["actions"], network
        )
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} has a damaged header ({error})") from None
    if not all(np.isfinite(weights).all() for weights in jax.tree.leaves(network)):
        raise InputError(f"{path} holds weights that are not finite")
    return found


def locate(policy: PathLike) -> Path:
    path = Path(policy)
    if isinstance(policy, str) and policy in tasks.TASKS:
        return tasks.shipped_policy(str(policy))
    if path.is_dir():
        return RunFolder(path).latest()
    if path.is_file():
        return path
    if str(policy).startswith(tuple(name[:5] for name in tasks.TASKS)) and len(path.parts) == 1:
        raise unknown("policy", str(policy), tasks.TASKS)
    raise InputError(f"{path}: no such run folder or checkpoint")
