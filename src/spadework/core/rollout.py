"""The record of experience that every learner reads."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from spadework.core.spaces import Parts
from spadework.core.task import Tree

Column = Any  # a JAX array, or in the hosted collector a NumPy one


class PolicyInput(NamedTuple):
    """What a policy is given at one decision, for a batch of environments."""

    observation: Parts
    """The observation's arrays by name, each [env, ...]. A plain array has the name `""`."""
    mask: Column | None
    """The discrete actions that are allowed, as [env, choices], or None if the task has no masks."""
    is_first: Column
    """The observation is an episode's first, so memories start anew."""


class Rollout(NamedTuple):
    """A round's experience, as [time, env, ...] arrays. Row t is what was seen, done and paid."""

    observation: Parts
    mask: Column | None
    is_first: Column
    action: Column
    """The actions in the learner's units, as [time, env, size]."""
    extras: Tree
    """What `Learner.act` returned beside the actions, such as PPO's log-probabilities."""
    reward: Column
    terminated: Column
    truncated: Column
    next_observation: Parts
    """The true successor, never the first observation of the next episode."""
    next_mask: Column | None = None


def flatten_time(tree: Tree) -> Tree:
    """Reshape every [time, env, ...] array to [row, ...]."""
    return jax.tree.map(lambda column: lax.collapse(column, 0, 2), tree)


def reset_memory(memory: Tree, is_first: Array) -> Tree:
    """Zero the recurrent state of the rows that start an episode."""
    return jax.tree.map(
        lambda x: jnp.where(is_first.reshape(-1, *[1] * (x.ndim - 1)), jnp.zeros_like(x), x), memory
    )


def update_where(chosen: Array, values: Tree, compute: Callable[[Array], Tree], chunk: int) -> Tree:
    """`values` with the rows where `chosen` is true replaced by `compute(rows)`, `chunk` rows at a time.

    The cost follows the number of rows chosen, where a `jnp.where` would compute and copy them all.
    """
    size = len(chosen)

    def update(carry: tuple[Array, Tree]) -> tuple[Array, Tree]:
        left, values = carry
        found, rows = lax.top_k(left.astype(jnp.float32), min(chunk, size))  # quicker than `jnp.nonzero`
        rows = jnp.where(found > 0, rows, size)
        computed = compute(jnp.minimum(rows, size - 1))
        values = jax.tree.map(lambda old, new: old.at[rows].set(new, mode="drop"), values, computed)
        return left & (jnp.arange(size) > rows[-1]), values

    return lax.while_loop(lambda carry: carry[0].any(), update, (chosen, values))[1]
