"""The compiled heart of a run: gather a rollout and learn from it, on every device at once."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from spadework.core import collect
from spadework.core.devices import AXIS, memory
from spadework.core.errors import InputError
from spadework.core.task import Task, Tree


class TrainState(NamedTuple):
    """With the count of updates, all that an exact resume needs. Its shapes do not depend on the devices."""

    learner: Any
    envs: collect.Environments


class Trainer:
    """Environments are shared out between the devices, and each device holds the whole learner."""

    def __init__(self, task: Task, learner: Any, devices: list[jax.Device], seed: int) -> None:
        self.task, self.learner, self.devices, self.seed = task, learner, devices, np.uint32(seed)
        mesh, whole, shared_out = Mesh(np.array(devices), (AXIS,)), PartitionSpec(), PartitionSpec(AXIS)
        layout: Any = TrainState(whole, shared_out)  # type: ignore[arg-type]
        self.placement = jax.tree.map(partial(NamedSharding, mesh), layout)
        self.params = jax.device_put(task.params, self.placement.learner)
        self.envs = learner.settings.envs // len(devices)
        spread = partial(jax.shard_map, mesh=mesh, check_vma=False)
        self._start = jax.jit(spread(self._first, in_specs=whole, out_specs=layout))
        self._update = jax.jit(
            spread(self._next, in_specs=(layout, whole, whole, whole, whole), out_specs=(layout, shared_out)),
            donate_argnums=0,
        )

    def blank(self, network: Tree) -> TrainState:
        """The shapes and types of a state."""
        return self._start.eval_shape(network, self.params, self.seed)

    def check_memory(self, network: Tree) -> None:
        """Refuse sizes whose environments and rollout alone would not fit."""
        envs = self.blank(network).envs
        rollout = 2 * self.learner.settings.rollout * _bytes(envs.now.observation)
        if (needed := _bytes(envs) + rollout) > (room := memory(self.devices)):
            raise InputError(
                f"this needs {needed / 1e9:.0f} GB, and there are {room / 1e9:.0f}; use fewer envs"
            )

    def compile(self, network: Tree, saved: TrainState | None = None) -> TrainState:
        """Compile the update, and return the state to run it on: `saved`, or a new one."""
        with ThreadPoolExecutor(1) as pool:  # the two compilations overlap
            if saved is None:
                start = pool.submit(self._start.lower(network, self.params, self.seed).compile)
            self._update = self._update.lower(self.blank(network), *self._arguments(0, 0)).compile()  # type: ignore[assignment]
        return jax.device_put(saved or start.result()(network, self.params, self.seed), self.placement)

    def update(self, state: TrainState, number: int, progress: float) -> tuple[TrainState, Tree, Tree]:
        """Uses up `state`. The tally is summed over the devices, and the learner's figures averaged."""
        state, results = self._update(state, *self._arguments(number, progress))
        tally, figures = jax.device_get(results)
        tally = jax.tree.map(lambda values: sum(values.tolist()), tally)
        return state, tally, {name: float(values.mean()) for name, values in figures.items()}

    def _arguments(self, number: int, progress: float) -> tuple[Any, ...]:
        return (
            self.params,
            jax.tree.map(np.float32, self.learner.rates(progress)),
            self.seed,
            np.uint32(number + 1),
        )

    def _first(self, network: Tree, params: Tree, seed: Array) -> TrainState:
        keys = jax.random.split(_key(seed, 0), self.envs)
        return TrainState(self.learner.init(network), collect.start(self.task, params, keys))

    def _next(
        self, state: TrainState, params: Tree, rates: Tree, seed: Array, number: Array
    ) -> tuple[Tree, Tree]:
        gathering, learning = jax.random.split(_key(seed, number))
        act, length = partial(self.learner.act, state.learner), self.learner.settings.rollout
        envs, rollout, tally = collect.collect(self.task, params, state.envs, act, gathering, length)
        learner, figures = self.learner.update(state.learner, rollout, rates, learning)
        return TrainState(learner, envs), jax.tree.map(lambda x: jnp.asarray(x)[None], (tally, figures))


def _bytes(tree: Tree) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


def _key(seed: Array, number: Array | int) -> Array:
    return jax.random.fold_in(jax.random.fold_in(jax.random.key(seed), number), lax.axis_index(AXIS))
