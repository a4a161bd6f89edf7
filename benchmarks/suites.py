"""Steps a second in the manipulation suites: one bare environment, Gymnasium's vectors, and spadework's.

Every contender takes the same random actions, and resets every 200 steps. They take turns, and each
figure is the median of its turns.
"""

import argparse
import json
import statistics
import time
from functools import partial

import gymnasium
import numpy as np
from gymnasium import wrappers

import spadework

LIMIT, SCALE = 200, 2.0


def bare(name):
    """As its own package makes it, with no wrapper."""
    family, _, name = name.partition(":")
    if family == "gym":
        return gymnasium.make(f"gymnasium_robotics:{name}").unwrapped
    from metaworld.env_dict import ALL_V3_ENVIRONMENTS

    env = ALL_V3_ENVIRONMENTS[name]()
    env._set_task_called = env.seeded_rand_vec = True
    env._freeze_rand_vec = env._partially_observable = False
    del env.sawyer_observation_space
    env.observation_space = env.sawyer_observation_space
    return env


def wrapped(name):
    """Gymnasium's wrappers for as much of the same work as it has wrappers for."""
    env = wrappers.RecordEpisodeStatistics(wrappers.TimeLimit(bare(name), LIMIT))
    return wrappers.ClipAction(wrappers.RescaleAction(env, np.float32(-1), np.float32(1)))


def contenders(name, count):
    settings = {
        "time_limit": LIMIT,
        "continuing": True,
        "sparse": True,
        "action_scale": SCALE,
        "clip_actions": True,
    }
    makers = [partial(wrapped, name)]
    return {
        "bare": bare(name),
        "SyncVectorEnv": gymnasium.vector.SyncVectorEnv(makers * count),
        "AsyncVectorEnv of 2": gymnasium.vector.AsyncVectorEnv(makers * 2, context="spawn"),
        "AsyncVectorEnv": gymnasium.vector.AsyncVectorEnv(makers * count, context="spawn"),
        "spadework of 2": spadework.make(name, settings, num_envs=2, seed=0),
        "spadework, workers=2": spadework.make(name, settings, num_envs=count, seed=0, workers=2),
        "spadework": spadework.make(name, settings, num_envs=count, seed=0),
    }


def rate(env, actions):
    """Over one episode in each slot, its reset included. One environment plays all the episodes in turn."""
    count, began = getattr(env, "num_envs", 0), time.perf_counter()
    for episodes in np.split(actions, actions.shape[1] // (count or 1), 1):
        for action in episodes:
            env.step(action if count else action[0])
        if not hasattr(env, "pool"):  # spadework has reset in the last step
            env.reset()
    return actions.shape[0] * actions.shape[1] / (time.perf_counter() - began)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=["gym:AdroitHandDoor-v1", "metaworld:pick-place-v3"])
    parser.add_argument("--envs", type=int, default=16, help="an even number")
    parser.add_argument("--turns", type=int, default=3)
    args = parser.parse_args()
    for name in args.tasks:
        envs, rng = contenders(name, args.envs), np.random.default_rng(0)
        rates = {label: [] for label in envs}
        for env in envs.values():
            env.reset(seed=0)
        for _ in range(args.turns):
            shape = LIMIT, args.envs, *envs["bare"].action_space.shape
            actions = rng.uniform(-1 / SCALE, 1 / SCALE, shape).astype(np.float32)
            for label, env in envs.items():
                rates[label].append(rate(env, actions))
        for env in envs.values():
            env.close()
        medians = {label: round(statistics.median(found)) for label, found in rates.items()}
        print(json.dumps({"task": name, "envs": args.envs, "steps_per_second": medians}), flush=True)


if __name__ == "__main__":
    main()
