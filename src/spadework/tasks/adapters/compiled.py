"""Outside settings around a JAX task."""

from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from spadework.core.episode import EvalSet, Purpose, endless_error
from spadework.core.task import Controller, Step, Task, Tree
from spadework.tasks.adapters.actions import ActionAdapter
from spadework.tasks.adapters.common import TaskWrapper
from spadework.tasks.adapters.conform import conform, trace_signature
from spadework.tasks.adapters.obs_wrappers import ObservationAdapter
from spadework.tasks.adapters.settings import ExternalSettings
from spadework.utils.errors import InputError


class State(NamedTuple):
    """What the settings do not need is None, and costs nothing."""

    inner: Tree
    steps: Any
    native: Tree
    """The task's own observation, where the policy sees another."""
    seen: Tree


class JaxTaskWrapper(TaskWrapper, Task):
    def __init__(self, settings: ExternalSettings, inner: Task) -> None:
        super().__init__(settings)
        if settings.wrappers or settings.workers:
            name = "wrappers" if settings.wrappers else "workers"
            raise InputError(f"{name} are for Gymnasium environments, and {settings.id} is a JAX task")
        if settings.continuing and not settings.time_limit:
            raise InputError(f"for {settings.id}, continuing needs a time_limit")
        self.suite = "own" if ":" in settings.id else "gymnax"
        self.action_adapter = ActionAdapter(inner.action_space, settings.action_scale)
        self.obs_adapter = ObservationAdapter(inner.observation_space, settings.frames)
        self.set_spaces(self.obs_adapter.space, self.action_adapter.space, inner.critic_only)
        self.wrap_task(inner)
        actions = self.interface.actions
        still = partial(jnp.zeros, actions.size, jnp.int32 if actions.choices else jnp.float32)
        self.signature = trace_signature(
            inner, lambda: self.action_adapter.native(actions.to_task(still())), sum(actions.choices)
        )

    def check_ending(self) -> None:
        if self.signature.endless and not self.settings.time_limit:
            raise InputError(f"{self.settings.id}: {endless_error()}")

    def eval_sets(self, episodes: int | None, seed: int, purpose: Purpose = "eval") -> list[EvalSet]:
        self.check_ending()
        return super().eval_sets(episodes, seed, purpose)

    def wrap_task(self, inner: Any) -> None:
        super().wrap_task(inner)
        self.params = inner.params

    def abstract_params(self) -> Tree:
        return self.inner.abstract_params()

    def reset(self, key: Array, params: Tree) -> Step:
        return self._outer(self.inner.reset(key, params))

    def restart(self, key: Array, last: Step, params: Tree) -> Step:
        return self._outer(self.inner.restart(key, _inner(last), params))

    def begin(self, index: Array, key: Array, params: Tree) -> Step:
        return self._outer(self.inner.begin(index, key, params))

    def step(self, state: State, action: Array, params: Tree) -> Step:
        return self._outer(self.inner.step(state.inner, self.action_adapter.native(action), params), state)

    def loss(self, state: State, after: Step, params: Tree) -> Array:
        return jnp.reshape(self.inner.loss(state.inner, _inner(after), params), ())

    def _outer(self, now: Step, before: State | None = None) -> Step:
        now, steps, native, seen = conform(now, self.signature), None, None, None
        if self.settings.sparse:
            if "success" not in (now.metrics or {}):
                raise InputError("a sparse reward needs the metric `success`")
            now = now._replace(reward=jnp.float32(before is not None) * now.metrics["success"])  # type: ignore[index]
        if self.settings.continuing:
            now = now._replace(terminated=jnp.bool_(False))
        if limit := self.settings.time_limit:
            steps = jnp.int32(0) if before is None else before.steps + now.duration
            now = now._replace(truncated=now.truncated | (steps >= limit))
        if not self.obs_adapter.is_identity:
            native = now.observation
            adapter = self.obs_adapter
            seen = adapter.first(native, jnp) if before is None else adapter.next(before.seen, native, jnp)
            now = now._replace(observation=seen)
        return now._replace(state=State(now.state, steps, native, seen))

    def record(self, now: Step, action: Array) -> Tree:
        if type(self.inner).record is Task.record:
            return super().record(now, action)
        return self.inner.record(_inner(now), self.action_adapter.native(action))

    def picture(self, now: Step) -> Any:
        return self.inner.picture(_inner(now))

    def controllers(self) -> dict[str, Controller]:
        def act(own: Controller, now: Step, memory: Tree, params: Tree) -> Any:
            return own.act(_inner(now), memory, params)

        return {name: own._replace(act=partial(act, own)) for name, own in self.inner.controllers().items()}


def _inner(now: Step) -> Step:
    state = now.state
    seen = now.observation if state.native is None else state.native
    return now._replace(state=state.inner, observation=seen)
