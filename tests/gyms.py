"""Gymnasium environments so small that their right values are known. Workers import this: no JAX."""

import os
import sys
import time

import gymnasium
import numpy as np
from gymnasium import spaces


class Tally(gymnasium.Env):
    """Observes [count, tag] in one reused array, and ends at `length`. Each episode has a random tag.

    `fault` is what goes wrong at the second step of an episode that was reset with the option `bad`.
    """

    observation_space = spaces.Box(0, 1000, (2,))
    action_space = spaces.Discrete(3, start=1)

    def __init__(self, length=3, ends=True, fault=None, chatty=False):
        self.length, self.ends, self.fault, self.chatty = length, ends, fault, chatty
        self.seen = np.zeros(2, np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen[:], self.bad = (0, self.np_random.random()), (options or {}).get("bad")
        return self.seen, {"action_mask": np.array([1, 1, 0], np.int8)}

    def step(self, action):
        self.seen[0] += 1
        if self.chatty:
            print("chatter")
        if self.bad and self.seen[0] == 2:
            {"raise": lambda: 1 / 0, "exit": lambda: os._exit(7), "hang": lambda: time.sleep(600)}[
                self.fault
            ]()
        over = self.seen[0] >= self.length
        metrics = {"process": os.getpid(), "jax": "jax" in sys.modules, "words": "left out"}
        info = {"action_mask": np.array([0, 1, 1], np.int8), "is_success": action == 2, "metrics": metrics}
        return self.seen, float(action), over and self.ends, over and not self.ends, info


class Echo(gymnasium.Env):
    """Has any spaces. It observes samples, and notes the last observation and action."""

    def __init__(self, observations=None, actions=None):
        self.observation_space = spaces.Box(-1, 1, (2,)) if observations is None else observations
        self.action_space = spaces.Discrete(2) if actions is None else actions

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        self.seen = self.observation_space.sample()
        return self.seen, {}

    def step(self, action):
        self.action, self.seen = action, self.observation_space.sample()
        return self.seen, 0.0, False, False, {}


class Aim(gymnasium.Env):
    """One step, whose best action is (0.9, 5) within uneven bounds."""

    observation_space = spaces.Box(0, 1, (1,))
    action_space = spaces.Box(np.float32([0, -2]), np.float32([1, 6]))

    def reset(self, *, seed=None, options=None):
        return np.ones(1, np.float32), {}

    def step(self, action):
        assert action in self.action_space
        miss = (action - (0.9, 5)) / (1, 8)
        return np.ones(1, np.float32), -10 * float(miss @ miss), True, False, {}


class Sides(gymnasium.Env):
    """A bright patch is on the left or right of a channels-first image. Say which, or the other if `flip`.

    The critic is told the answer.
    """

    action_space = spaces.Discrete(2)

    def __init__(self, reverse=False):
        members = [
            ("camera", spaces.Box(0, 255, (3, 16, 16), np.uint8)),
            ("critic", spaces.Discrete(2)),
            ("flip", spaces.Box(0, 1, (1,))),
        ]
        self.observation_space = spaces.Dict(members[::-1] if reverse else members)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        side, flip, row = self.np_random.integers((2, 2, 12))
        image = np.zeros((3, 16, 16), np.uint8)
        image[0, row : row + 4, 8 * side : 8 * side + 8] = 255
        found = {"camera": image, "critic": side ^ flip, "flip": np.float32([flip])}
        self.seen = {key: found[key] for key in self.observation_space}
        return self.seen, {}

    def step(self, action):
        right = action == self.seen["critic"]
        return self.seen, float(right), True, False, {"success": right}


class Doubled(gymnasium.RewardWrapper):
    def __init__(self, env, times=2):
        super().__init__(env)
        self.times = times

    def reward(self, reward):
        return self.times * reward
