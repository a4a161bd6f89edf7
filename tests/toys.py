"""Tasks so small that their right values are known. `python toys.py ...` is the command line with them."""

import jax
import jax.numpy as jnp
from gymnasium import spaces

from spadework import cli, tasks
from spadework.core.settings import Settings
from spadework.core.task import Step, Task


class CounterSettings(Settings):
    length: int = 3
    ends: bool = False  # a true end, not a time limit
    blind: bool = False  # the count is hidden
    paid: int | None = None  # the one action that earns the reward; by default all do
    poison: int = -1  # the count at which the reward is NaN


class Counter(Task):
    """Counts from 0 with a reward of 1 a step. Of three actions the last is forbidden."""

    Settings = CounterSettings
    observation_space = spaces.Box(0, 1000, (2,))
    action_space = spaces.Discrete(3)

    @property
    def params(self):
        return {name: jnp.int32(-1 if value is None else value) for name, value in self.settings}

    def tuned(self, algo):
        return {"envs": 8, "rollout": 8, "epochs": 2, "minibatches": 2, "rate": 0.01, "network.widths": [8]}

    def reset(self, key, params):
        return self._at(jnp.int32(0), jax.random.uniform(key), jnp.float32(0), params)

    def step(self, state, action, params):
        count, tag = state
        reward = jnp.float32((params["paid"] < 0) | (action == params["paid"])) - 100 * (action == 2)
        return self._at(count + 1, tag, jnp.where(count == params["poison"], jnp.nan, reward), params)

    def _at(self, count, tag, reward, params):
        over, ends = count >= params["length"], params["ends"] > 0
        observation = jnp.where(params["blind"] > 0, 1.0, jnp.stack([count, tag]))
        mask, metrics = jnp.array([True, True, False]), {"success": reward > 0}
        return Step((count, tag), observation, reward, over & ends, over & ~ends, mask, metrics)


class Uneven(Counter):
    """Even episodes last 1 step and fail; odd ones last 100 and succeed."""

    def begin(self, index, key, params):
        return self._at(jnp.int32(0), jnp.float32(index % 2), jnp.float32(0), params)

    def step(self, state, action, params):
        count, odd = state
        length = jnp.where(odd > 0, 100, 1)
        return self._at(count + 1, odd, odd * (count + 1 == length), params | {"length": length})


ENTRIES = {name: tasks.Entry(f"toys:{name.title()}", {}, "") for name in ("counter", "uneven")}

if __name__ == "__main__":
    tasks.TASKS |= ENTRIES
    raise SystemExit(cli.main())
