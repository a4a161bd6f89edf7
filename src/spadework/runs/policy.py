"""A policy: the part of a run that is needed to act."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from spadework import tasks
from spadework.core import code
from spadework.core.devices import prepare
from spadework.core.errors import InputError
from spadework.core.files import PathLike
from spadework.core.settings import merge, unknown
from spadework.core.spaces import Interface, Parts, parts
from spadework.core.task import Problem, Tree
from spadework.learners.actor import Actor, Blueprint
from spadework.runs import archive
from spadework.runs.folder import RunFolder

TaskLike = str | Callable[..., Any]


def decide(actor: Actor, observation: Parts, mask: Array | None, memory: Tree) -> tuple[Array, Tree]:
    """The best actions for a batch of raw observations, in the task's units, and the next memory."""
    with jax.default_matmul_precision("highest"):  # a GPU's default rounds to ten bits
        action, memory = actor(observation, mask, memory)
    return actor.head.actions.to_task(action), memory


_decide = jax.jit(decide)


@dataclass(eq=False)
class Policy:
    task: str
    task_settings: dict[str, Any]
    actor: Actor
    _memory: Tree = field(default=None, init=False, repr=False)
    _placed: Actor | None = field(default=None, init=False, repr=False)

    @property
    def interface(self) -> Interface:
        return self.actor.blueprint.interface

    def act(self, observation: Tree, mask: ArrayLike | None = None) -> np.ndarray:
        """The best allowed action for one observation, or for a batch of them, in the task's units.

        A policy with memory remembers from call to call: `reset` it when an episode starts.
        """
        given, batch, single = parts(observation), {}, False
        for name, part in self.interface.seen.items():
            x = np.asarray(given[name], part.dtype) if name in given else None
            if x is None or part.shape not in (x.shape, x.shape[1:]):
                got = ", ".join(f"{key} {list(np.shape(x))}".strip() for key, x in given.items())
                raise InputError(f"the policy {self.interface}, but the observation is {got}")
            single = x.shape == part.shape
            batch[name] = x[None] if single else x
        count = len(batch[name])
        if self._placed is None:
            self._placed = jax.device_put(self.actor)
        if any(len(x) != count for x in jax.tree.leaves(self._memory)):
            raise InputError("the batch has changed its size; call reset() first")
        memory = self.actor.network.memory(count) if self._memory is None else self._memory
        mask = None if mask is None else np.asarray(mask, bool).reshape(count, -1)
        actions, self._memory = _decide(self._placed, batch, mask, memory)
        return np.array(actions)[0] if single else np.array(actions)

    def reset(self, rows: ArrayLike | None = None) -> None:
        """Forget the episode so far: in every row of the batch, or in these, given as flags or numbers."""

        def cleared(memory: Array) -> np.ndarray:
            kept = np.array(memory)
            kept[rows] = 0  # type: ignore[index]
            return kept

        self._memory = None if rows is None else jax.tree.map(cleared, self._memory)

    def settings_for(self, name: str, every: bool = True) -> dict[str, Any]:
        """The task settings that carry over to the task `name`: `every` one to its own, or only those that
        give observations and actions their meaning.
        """
        theirs = tasks.entry(name).settings
        variant = ":" in name and name.partition(":")[0] == self.task.partition(":")[0]
        if name == self.task or (variant and tasks.task_class(name).VARIANTS) or code.is_live(self.task):
            names = self.task_settings if every else tasks.task_class(name).INTERFACE
            return merge({key: self.task_settings[key] for key in names if key in self.task_settings}, theirs)
        if self.task in tasks.TASKS and name in tasks.TASKS and theirs:
            raise InputError(f"this policy is for {self.task}, not for {name}")
        shared = set(tasks.task_class(name).INTERFACE) & set(tasks.task_class(self.task).INTERFACE)
        return merge({key: value for key, value in self.task_settings.items() if key in shared}, theirs)

    def make_task(self, task: TaskLike | None = None, settings: Mapping[str, Any] | None = None) -> Any:
        """The task that it learnt, or another that fits it, with these settings changed."""
        name = tasks.name_of(task or self.task)
        code.trust(tasks.named_code(name if task else "", settings or {}))
        full = merge(self.settings_for(name), settings)
        code.check_trusted(tasks.named_code(name, full))
        made = tasks.make(name, full)
        self.check_fit(made)
        return made

    def check_fit(self, task: Problem) -> None:
        ours, theirs = self.interface, task.interface
        if (ours.seen, ours.actions) != (theirs.seen, theirs.actions):
            raise InputError(f"the policy {ours}, but with these settings the task {theirs}")

    def save(
        self, path: Path, header: dict[str, Any] | None = None, trees: dict[str, Tree] | None = None
    ) -> None:
        """With a run's `header` and `trees` beside it, the file is a checkpoint."""
        about = {"task": self.task, "task_settings": self.task_settings}
        about["actor"] = self.actor.blueprint.model_dump(mode="json")
        archive.write(path, {"policy": about, **(header or {})}, {"actor": self.actor, **(trees or {})})


def load(policy: PathLike | Policy, *, network: Callable[..., Any] | None = None) -> Policy:
    """From a run (its latest whole checkpoint), a checkpoint, or a task's name for its shipped policy.

    `network` is the factory that a policy with the user's own network was trained with.
    """
    if isinstance(policy, Policy):
        return policy
    prepare()
    path = locate(policy)
    try:
        about = archive.read_header(path)["policy"]
        blueprint = Blueprint.read(about["actor"], network and {"network.own": code.name_of(network)})
        code.check_trusted(filter(None, [blueprint.network.own]))
        actor = archive.read(path, {"actor": blueprint.build(np.random.default_rng(0))})["actor"]
        found = Policy(str(about["task"]), dict(about["task_settings"]), actor)
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} has a damaged header ({error})") from None
    if not is_finite(actor):
        raise InputError(f"{path} holds weights that are not finite")
    return found


def is_finite(actor: Actor) -> bool:
    return all(np.isfinite(weights).all() for weights in jax.tree.leaves(actor))


def locate(policy: PathLike) -> Path:
    path = Path(policy)
    if isinstance(policy, str) and policy in tasks.TASKS:
        if not (shipped := tasks.shipped_policy(policy)).exists():
            raise InputError(f"no policy is shipped for {policy}; train one")
        return shipped
    if path.is_dir():
        return RunFolder(path).latest()
    if path.is_file():
        return path
    if str(policy).startswith(tuple(name[:5] for name in tasks.TASKS)) and len(path.parts) == 1:
        raise unknown("policy", str(policy), tasks.TASKS)
    raise InputError(f"{path}: no such run folder or checkpoint")
