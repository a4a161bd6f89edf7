"""Holding a user's JAX task to the protocol, so that a mistake is named before training."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from spadework.core.errors import InputError
from spadework.core.spaces import parts
from spadework.core.task import Step, Task, Tree


class Form(NamedTuple):
    """What a reset and a step must share."""

    widened: dict[int, Any]
    """The types of the state's leaves, by their places, where the two differ."""
    metrics: tuple[str, ...]


def firm(tree: Tree) -> Tree:
    """Python numbers as arrays of a fixed type, so that a loop's state keeps its own."""
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.result_type(leaf)), tree)


def rehearse(task: Task, action: Callable[[], Any], choices: int) -> Form:
    """Trace a reset and a step, and refuse what `conform` cannot mend."""

    def play(params: Tree) -> tuple[Step, Step]:
        first = _checked(task.reset(jax.random.key(0), params), task, choices)
        return first, _checked(task.step(first.state, action(), params), task, choices)

    first, after = jax.eval_shape(play, task.params)
    for name in "state", "mask":
        forms = [jax.tree.map(lambda leaf: [*leaf.shape], getattr(now, name)) for now in (first, after)]
        if jax.tree.flatten(forms[0]) != jax.tree.flatten(forms[1]):
            raise InputError(
                f"the {name} must keep its form, but reset gives the shapes {forms[0]!s:.200} "
                f"and step {forms[1]!s:.200}"
            )
    pairs = enumerate(zip(jax.tree.leaves(first.state), jax.tree.leaves(after.state), strict=True))
    widened = {place: jnp.promote_types(a.dtype, b.dtype) for place, (a, b) in pairs if a.dtype != b.dtype}
    return Form(widened, (*(first.metrics or {}), *(after.metrics or {})))


def conform(now: Step, form: Form) -> Step:
    """A state that starts as the integer 0 may go on as a float, and a reset need not give the metrics."""
    leaves, structure = jax.tree.flatten(now.state)
    for place, dtype in form.widened.items():
        leaves[place] = jnp.asarray(leaves[place], dtype)
    metrics = dict.fromkeys(form.metrics, 0) | dict(now.metrics or {})
    return now._replace(
        state=jax.tree.unflatten(structure, leaves),
        reward=_one(now.reward),
        terminated=_one(now.terminated).astype(bool),
        truncated=_one(now.truncated).astype(bool),
        metrics={name: _one(value).astype(jnp.float32) for name, value in metrics.items()},
    )


def _one(value: Any) -> Array:
    return jnp.asarray(value).reshape(())


def _checked(now: Any, task: Task, choices: int) -> Step:
    if not isinstance(now, Step):
        raise InputError(f"reset and step must return a Step, not a {type(now).__name__}")
    declared = {name: space.shape for name, space in parts(task.observation_space).items()}
    given = {
        name: getattr(part, "shape", type(part).__name__) for name, part in parts(now.observation).items()
    }
    if given != declared:
        given, declared = given.get("", given), declared.get("", declared)
        raise InputError(f"an observation has the shape {given}, and its space {declared}")
    single = {name: getattr(now, name) for name in ("reward", "terminated", "truncated")}
    for name, value in (single | dict(now.metrics or {})).items():
        if jnp.size(value) != 1:
            raise InputError(f"{name} must be one value, not an array of shape {jnp.shape(value)}")
    if now.mask is not None and jnp.shape(now.mask) != (choices,):
        raise InputError(f"the mask has the shape {jnp.shape(now.mask)}, for {choices} choices")
    return now
