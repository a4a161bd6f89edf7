"""Steps a second of the built-in JAX tasks behind Gymnasium's interface, with random actions and resets.

python benchmarks/gymnasium_steps.py [TASK ...]
"""

import sys
import time

import gymnasium
import numpy as np

import spadework  # noqa: F401

TASKS = "earthworks-tracked", "quadrotor-hover", "driving"
SLOTS, SECONDS = 256, 1


def rate(env, slots):
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(100)]
    env.reset(seed=0)

    def play(number):
        *_, terminated, truncated, _ = env.step(actions[number % len(actions)])
        ended = np.any(terminated | truncated)
        if ended and slots == 1:
            env.reset()
        return ended

    steps = 0
    while not play(steps):  # until the reset is compiled too
        steps += 1
    play(0)
    steps, began = 0, time.perf_counter()
    while (seconds := time.perf_counter() - began) < SECONDS:
        play(steps := steps + 1)
    return steps * slots / seconds


if __name__ == "__main__":
    print(f"| Task | One environment | A vector of {SLOTS} |\n|---|---|---|")
    for task in sys.argv[1:] or TASKS:
        name = f"spadework/{task}-v0"
        single, vector = rate(gymnasium.make(name), 1), rate(gymnasium.make_vec(name, SLOTS), SLOTS)
        print(f"| `{task}` | {single:,.0f} | {vector:,.0f} |", flush=True)
