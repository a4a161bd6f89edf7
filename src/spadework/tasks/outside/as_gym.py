"""The built-in tasks as Gymnasium environments, one or many, for other libraries to train on."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import Env, spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from spadework import tasks
from spadework.core.collect import each
from spadework.core.errors import InputError
from spadework.core.rollout import update_where
from spadework.core.settings import unknown
from spadework.core.task import HostedTask, Step, Task
from spadework.tasks.outside.conform import firm

RATE = 25  # frames a second, for recorders; each frame is one decision


def make_env(name: str, render_mode: str | None = None, **settings: Any) -> Env:
    task = _built_in(name, settings)
    env = task.factory() if isinstance(task, HostedTask) else TaskEnv(task)
    if render_mode is not None:
        if (
            render_mode not in env.metadata["render_modes"]
        ):  # on a TypeError, Stable-Baselines3 asks without it
            raise TypeError(f"{name} has no render_mode {render_mode!r}; `spadework render` draws it")
        env.unwrapped.render_mode = render_mode
    return env


def make_vector(
    name: str, num_envs: int = 1, autoreset_mode: Any = AutoresetMode.NEXT_STEP, **settings: Any
) -> VectorEnv:
    if settings.pop("render_mode", None):
        raise InputError(f"a vector of {name} cannot be drawn; `spadework render` draws episodes in a grid")
    task = _built_in(name, settings)
    if isinstance(task, HostedTask):
        return gymnasium.vector.SyncVectorEnv([task.factory] * num_envs, autoreset_mode=autoreset_mode)
    return TaskVectorEnv(task, num_envs, autoreset_mode)


def _built_in(name: str, settings: dict[str, Any]) -> Any:
    """`name` is a keyword argument like the rest, so a policy file could give it: it must not name code."""
    if name not in list(tasks.TASKS):
        raise unknown("built-in task", str(name), tasks.TASKS)
    return tasks.make(name, settings)


class Batch:
    """A JAX task's environments behind NumPy. Only what the caller sees leaves the device."""

    def __init__(self, task: Task, count: int) -> None:
        self.task, self.count, self.params = task, count, jax.device_put(task.params)
        self.now: Any = None
        self._reset, self._restart, self._step = (
            jax.jit(partial(f, task)) for f in (_reset, _restart, _step)
        )

    def reset(self, seeds: np.ndarray) -> None:
        self.now = self._reset(seeds, self.params)

    def restart(self, seeds: np.ndarray, chosen: np.ndarray, last: Step) -> None:
        """Begin the episodes that follow `last` in the chosen slots. A curriculum goes on."""
        self.now = self._restart(seeds, chosen, last, self.now, self.params)

    def step(self, actions: Any) -> None:
        if self.now is None:
            raise gymnasium.error.ResetNeeded("call reset before step")
        space: Any = self.task.action_space
        actions, shape = np.asarray(actions), (self.count, *space.shape)
        if actions.dtype.kind not in "biuf" or actions.squeeze().shape != tuple(n for n in shape if n != 1):
            raise InputError(
                f"expected actions of shape {shape}, not {actions.dtype} of shape {actions.shape}"
            )
        actions = actions.reshape(shape)
        if isinstance(space, spaces.Box):
            sound, taken = ~np.isnan(actions), actions.clip(space.low, space.high).astype(np.float32)
        else:  # compiled code would take the nearest action for one that does not exist
            described, taken = self.task.interface.actions, actions.astype(np.int32)
            place = taken - np.reshape(described.start, space.shape)
            sound = (taken == actions) & (place >= 0) & (place < np.reshape(described.choices, space.shape))
        if not sound.all():
            raise InputError(f"the action {actions[~sound][0]} is not in {space}")
        self.now = self._step(self.now.state, taken, self.params)

    def look(self) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """Gymnasium's five results, with a row for each slot."""
        now = self.now
        info: dict[str, Any] = {}
        if now.mask is not None:
            info["action_mask"] = np.array(now.mask, np.int8)
        if now.metrics:
            info["metrics"] = {name: np.array(value, float) for name, value in now.metrics.items()}
            if "success" in now.metrics:
                info["is_success"] = info["metrics"]["success"] > 0
        observation = _in_space(self.task.observation_space, now.observation)
        return (
            observation,
            np.array(now.reward, float),
            np.array(now.terminated),
            np.array(now.truncated),
            info,
        )


class TaskEnv(Env):
    """`info` has `action_mask`, `metrics` and `is_success`, where the task has them."""

    def __init__(self, task: Task) -> None:
        self.task, self.batch = task, Batch(task, 1)
        self.observation_space, self.action_space = task.observation_space, task.action_space
        self.ended = False
        if type(task).picture is not Task.picture:
            self.metadata = {"render_modes": ["rgb_array"], "render_fps": RATE}

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        super().reset(seed=seed)
        seeds = _seeds(self.np_random, 1)
        if self.ended and seed is None:
            self.batch.restart(seeds, np.ones(1, bool), self.batch.now)
        else:
            self.batch.reset(seeds)
        observation, *_, info = self._look()
        return observation, info

    def step(self, action: Any) -> Any:
        self.batch.step(action)
        return self._look()

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        now = jax.tree.map(_first_row, self.batch.now)
        return np.array(self.task.picture(now), np.uint8)

    def _look(self) -> Any:
        observation, reward, terminated, truncated, info = jax.tree.map(
            lambda rows: rows[0], self.batch.look()
        )
        self.ended = bool(terminated or truncated)
        return observation, float(reward), bool(terminated), bool(truncated), info

    def action_masks(self) -> np.ndarray:
        """Under the name that Stable-Baselines3's MaskablePPO asks for."""
        mask = self.batch.now.mask
        return np.ones(sum(self.task.interface.actions.choices), bool) if mask is None else np.array(mask[0])


class TaskVectorEnv(VectorEnv):
    """All slots step in one compiled call. It has each of Gymnasium's autoreset modes."""

    def __init__(self, task: Task, num_envs: int, autoreset_mode: Any = AutoresetMode.NEXT_STEP) -> None:
        self.task, self.num_envs, self.batch = task, num_envs, Batch(task, num_envs)
        self.mode = AutoresetMode(autoreset_mode)
        self.metadata = {"autoreset_mode": self.mode, "render_modes": []}
        self.single_observation_space, self.single_action_space = task.observation_space, task.action_space
        self.observation_space = batch_space(task.observation_space, num_envs)
        self.action_space = batch_space(task.action_space, num_envs)
        self.ended = np.zeros(num_envs, bool)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        if isinstance(seed, list | tuple):
            seed = int(np.random.SeedSequence(seed).generate_state(1)[0])
        super().reset(seed=seed)
        if (chosen := (options or {}).get("reset_mask")) is not None and self.batch.now is not None:
            self._restart(chosen, self.batch.now)
            self.ended &= ~chosen
        else:
            self.batch.reset(_seeds(self.np_random, self.num_envs))
            self.ended[:] = False
        observation, *_, info = self.batch.look()
        return observation, self._present(info)

    def step(self, actions: Any) -> Any:
        last = self.batch.now
        self.batch.step(actions)
        if self.mode is AutoresetMode.NEXT_STEP and self.ended.any():
            self._restart(self.ended, last)
        observation, reward, terminated, truncated, info = self.batch.look()
        self.ended = terminated | truncated
        info = self._present(info)
        if self.mode is AutoresetMode.SAME_STEP and self.ended.any():
            final = np.full(self.num_envs, None, object)
            for slot in np.flatnonzero(self.ended):
                final[slot] = jax.tree.map(lambda rows, slot=slot: rows[slot], observation)
            ending = {
                "final_obs": final,
                "final_info": info,
                "_final_obs": self.ended,
                "_final_info": self.ended,
            }
            self._restart(self.ended, self.batch.now)
            observation, *_, info = self.batch.look()
            info, self.ended = self._present(info) | ending, np.zeros_like(self.ended)
        return observation, reward, terminated, truncated, info

    def _restart(self, chosen: np.ndarray, last: Step) -> None:
        self.batch.restart(_seeds(self.np_random, self.num_envs), np.array(chosen), last)

    def _present(self, info: dict[str, Any]) -> dict[str, Any]:
        """With Gymnasium's `_key` beside each key, which says that every slot has it."""
        inner = {
            key: self._present(value) if isinstance(value, dict) else value for key, value in info.items()
        }
        return inner | {f"_{key}": np.ones(self.num_envs, bool) for key in info}


def _first_row(rows: jax.Array) -> Any:
    return rows[0] if jnp.issubdtype(rows.dtype, jax.dtypes.prng_key) else np.asarray(rows)[0]


def _seeds(generator: np.random.Generator, count: int) -> np.ndarray:
    return generator.integers(2**32, size=(count, 2), dtype=np.uint32)


def _keys(seeds: jax.Array) -> jax.Array:
    return jax.vmap(lambda seed: jax.random.fold_in(jax.random.key(seed[0]), seed[1]))(seeds)


def _reset(task: Task, seeds: jax.Array, params: Any) -> Step:
    return firm(each(task.reset, params, _keys(seeds)))


def _step(task: Task, states: Any, actions: jax.Array, params: Any) -> Step:
    return firm(each(task.step, params, states, actions))


def _restart(task: Task, seeds: jax.Array, chosen: jax.Array, last: Step, now: Step, params: Any) -> Step:
    def fresh(rows: jax.Array) -> Step:
        return each(task.restart, params, _keys(seeds[rows]), jax.tree.map(lambda leaf: leaf[rows], last))

    return update_where(chosen, now, fresh, chunk=max(4, len(chosen) // 32))


def _in_space(space: Any, observation: Any) -> Any:
    if isinstance(space, Mapping):
        return {key: _in_space(member, observation[key]) for key, member in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(map(_in_space, space, observation))
    return np.array(observation, space.dtype)
