"""Gathering experience from a JAX task, inside the compiled update. Resets are dealt with here."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from spadework.core.rollout import Rollout, update_where
from spadework.core.task import Step, Task, Tree

Act = Callable[[Tree, Array | None, Array], tuple[Array, Tree]]  # observations, masks, key -> actions, extras


class Environments(NamedTuple):
    """A batch of environments between decisions. None of them has ended."""

    now: Step
    total_reward: Array
    steps: Array


class Tally(NamedTuple):
    """Sums over a rollout."""

    steps: Array
    episodes: Array
    finals: dict[str, Array]
    """Over the episodes that ended: `return`, `length` and the task's metrics."""


def start(task: Task, params: Tree, keys: Array) -> Environments:
    now = jax.vmap(task.reset, (0, None))(keys, params)
    return Environments(now, jnp.zeros(len(keys)), jnp.zeros(len(keys), jnp.int32))


def collect(
    task: Task, params: Tree, envs: Environments, act: Act, key: Array, length: int
) -> tuple[Environments, Rollout, Tally]:
    """Make `length` decisions in every environment."""

    def decide(envs: Environments, keys: Array) -> tuple[Environments, Tree]:
        now = envs.now
        action, extras = act(now.observation, now.mask, keys[0])
        after = jax.vmap(task.step, (0, 0, None))(now.state, action, params)
        row = Rollout(
            now.observation, now.mask, action, extras,
            after.reward, after.terminated, after.truncated, after.observation,
        )  # fmt: skip
        done, total_reward, steps = after.done, envs.total_reward + after.reward, envs.steps + after.duration
        figures = {"return": total_reward, "length": steps, **(after.metrics or {})}
        finals = {name: jnp.where(done, value, 0).astype(jnp.float32) for name, value in figures.items()}

        def restart(rows: Array) -> Step:
            fresh = jax.vmap(jax.random.fold_in, (None, 0))(keys[1], rows)
            last = jax.tree.map(lambda leaf: leaf[rows], after)
            return jax.vmap(task.restart, (0, 0, None))(fresh, last, params)

        now = update_where(done, after, restart, chunk=max(4, len(done) // 32))
        envs = Environments(now, jnp.where(done, 0, total_reward), jnp.where(done, 0, steps))
        return envs, (row, Tally(jnp.asarray(after.duration), done, finals))

    envs, (rollout, tally) = lax.scan(decide, envs, jax.random.split(key, (length, 2)))
    return envs, rollout, jax.tree.map(jnp.sum, tally)
