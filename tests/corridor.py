"""A lock that chance never opens, as a JAX task with an expert. `corridor:Corridor` names it."""

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

from spadework.core.task import Controller, Step, Task

LENGTH, LIMIT = 8, 30


class Corridor(Task):
    """A step forward takes an action within 0.3 of the place's key. Any other leads back to the start.

    The far end holds, and is the success. Chance gets there in one try of 15,000.
    """

    observation_space, action_space = spaces.Box(0, 1, (LENGTH + 2,)), spaces.Box(-2, 2, (1,))
    KEYS = np.float32([1, -1, -1, 1, -1, 1, 1, -1, 0])

    def tuned(self, algo):
        small = {"envs": 8, "utd": 0.5, "batch": 64, "replay": 20_000, "warmup": 200, "network.widths": [32]}
        quick = {
            "rate": 0.01,
            "tau": 0.05,
            "discount": 0.8,
            "temperature": 0.1,
            "layer_norm": True,
            "reward_scale": 1,
        }
        return small | quick | {"run.eval_episodes": 10}

    def controllers(self):
        return {"expert": Controller(lambda now, memory, _: (jnp.array(self.KEYS)[now.state[0], None], None))}

    def reset(self, key, params):
        return self._at(jnp.int32(0), jnp.int32(0), jax.random.uniform(key, maxval=0.01))

    def step(self, state, action, params):
        place, count, tag = state
        right = abs(action[0] - jnp.array(self.KEYS)[place]) < 0.6
        return self._at(jnp.where(place == LENGTH, place, (place + 1) * right), count + 1, tag)

    def _at(self, place, count, tag):
        seen, there = jnp.append(jnp.arange(LENGTH + 1) == place, tag), place == LENGTH
        return Step((place, count, tag), seen, there, truncated=count >= LIMIT, metrics={"success": there})
