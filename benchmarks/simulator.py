"""Steps a second of the earthworks simulator with observations, on every device. Run it on an idle machine.

Actions are random among those allowed, and finished episodes are reset. Every part of every observation is
computed and kept. No policy runs and nothing is learnt.
"""

import argparse
import time
from functools import partial

import jax
import jax.numpy as jnp

import spadework
from spadework.core import collect, devices
from spadework.learners.heads import Choices

LENGTH = 64
PLAIN = {"control": "primitive", "observation": "local", "rewards": "dense"}


def measure(task: str, side: int, envs: int, settings: dict) -> tuple[float, float]:
    """Primitive steps and decisions a second."""
    made = spadework.make(task, settings, generator={"count": 8, "rows": side, "cols": side})
    head = Choices(made.interface.actions)

    def act(now, memory, key):
        return head.sample(jnp.zeros(now.mask.shape), now.mask, head.noise(key, envs)), None, memory

    @partial(jax.jit, donate_argnums=0)
    def advance(batch, params, seed):
        batch, _, tally = collect.collect(made, params, batch, act, jax.random.key(seed), LENGTH)
        return batch, tally.steps

    start = jax.jit(
        lambda params, seed: collect.start(made, params, jax.random.split(jax.random.key(seed), envs))
    )
    params = [jax.device_put(made.params, device) for device in jax.devices()]
    batches = [advance(start(own, i), own, i)[0] for i, own in enumerate(params)]
    jax.block_until_ready(batches)
    began, steps, calls = time.perf_counter(), [], 0
    while time.perf_counter() - began < 3:
        for _ in range(4):
            for i, own in enumerate(params):
                calls += 1
                batches[i], count = advance(batches[i], own, calls)
                steps.append(count)
        jax.block_until_ready(steps[-len(params) :])
    seconds = time.perf_counter() - began
    return sum(map(int, steps)) / seconds, calls * LENGTH * envs / seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", default="earthworks-tracked")
    parser.add_argument("--envs", type=int, default=128, help="on each device")
    args = parser.parse_args()
    devices.prepare()
    print(f"{args.task} on {devices.describe(jax.devices())}")
    for name, settings in {
        "primitive actions, sector sums": PLAIN,
        "default commands and lookahead": {},
    }.items():
        for side in (64, 256):
            steps, decisions = measure(args.task, side, args.envs, settings)
            print(f"{name}, {side} x {side}: {steps:,.0f} steps/s, {decisions:,.0f} decisions/s", flush=True)
