"""Learner settings for a task of which only the spaces and the time limit are known."""

import math
from typing import Any

import numpy as np

from spadework.core.hindsight import has_goals
from spadework.core.spaces import Interface

REPLAY_BYTES = 2**31  # that a default replay buffer may take
LONG = 500  # steps in an episode, from which a small task may hide its reward far from the start

# A small task, such as classic control, takes small networks, high rates and few steps.
_PPO: dict[str, dict[str, Any]] = {
    "small": {
        "envs": 32, "rollout": 64, "epochs": 8, "rate": 6e-3, "network.widths": [64, 64],
        "network.activation": "tanh",
    },
    "body": {
        "envs": 32, "rollout": 64, "optimiser": "muon", "rate": 1e-3, "std": 0.4, "gae_lambda": 0.9,
        "network.widths": [128, 128], "network.activation": "elu",
    },
    "image": {"envs": 16, "rollout": 64, "rate": 1e-3, "network.widths": [256]},
}  # fmt: skip
_OFF_POLICY: dict[str, dict[str, Any]] = {
    "small": {"envs": 8, "utd": 0.5, "batch": 128, "warmup": 400, "rate": 5e-3, "tau": 0.02},
    "body": {"envs": 4, "utd": 0.5, "warmup": 4000, "rate": 1e-3, "tau": 0.01},
    "image": {"envs": 4, "utd": 0.25, "batch": 64, "warmup": 2000, "tau": 0.01, "layer_norm": True},
}
# On a body, an update costs many steps, so SAC takes more fresh data, and few small updates at high rates.
# Layer norm and the lesser of two critics keep those stable. Standardised in the usual way, rare contact
# forces would drown the action's effect on a value.
_SAC_BODY = {
    "envs": 32, "utd": 0.125, "batch": 128, "network.widths": [128, 128], "layer_norm": True, "popart": True,
    "policy_delay": 2, "tau": 0.05, "heavy_tails": True, "critic_rate": 2e-3, "averaging": 0.005,
    "decay": True, "decay_from": 0.65, "temperature": 0.02, "temperature_rate": 2e-3, "target_entropy": -0.4,
}  # fmt: skip
# `dqn`, and a user's `ReplayLearner`
_REPLAY: dict[str, dict[str, Any]] = {
    "small": {
        "utd": 0.5, "n_step": 5, "tau": 0.05, "decay": True, "decay_from": 0.5,
        "network.widths": [128, 128], "network.layer_norm": True,
    },
    "body": {},
    "image": {"envs": 4, "batch": 32, "warmup": 2000, "rate": 3e-4, "tau": 0.005, "network.widths": [256]},
}  # fmt: skip
# Four new goals to each real one, as in arXiv 1707.01495, and RL Baselines3 Zoo's quick targets.
_GOALS = {"hindsight": 0.8, "n_step": 1, "tau": 0.05, "averaging": 0.002}
_GOAL_BODY = {"envs": 8, "utd": 0.25, "batch": 512, "network.widths": [128] * 3}
# Until it first meets a goal, SAC's actions would grow too sure to stumble on one.
_GOAL_SAC = {"temperature": 0.05, "target_entropy": -0.25, "backup_entropy": False}
# A body meets goals rarely. Held actions stumble on more of them, and under a temperature that hardly moves,
# actions stay random wherever the values are still flat.
_GOAL_SAC_BODY = {
    "envs": 32, "utd": 0.375, "batch": 256, "critics": 1, "layer_norm": True, "policy_delay": 2,
    "rate": 1.5e-3, "critic_rate": 2e-3, "decay": True, "least_deviation": 0.05, "warmup": 10_000,
    "warmup_hold": 3, "temperature": 0.02, "temperature_rate": 5e-5, "target_entropy": -0.4,
}  # fmt: skip


def tuned(algo: str, interface: Interface, time_limit: int | None) -> dict[str, Any]:
    parts, actions = interface.observations.values(), interface.actions
    inputs = sum(math.prod(part.shape) for part in parts)
    small = inputs <= 10 and actions.size <= 2
    kind = "image" if any(part.image for part in parts) else "small" if small else "body"
    explores = kind == "small" and not actions.choices and (time_limit or 0) >= LONG
    # A horizon of a fifth of the episode, as in TD-MPC2 (arXiv 2310.16828), and at most 100 steps.
    settings: dict[str, Any] = {"discount": round(min(0.99, max(0.95, 1 - 5 / (time_limit or math.inf))), 4)}
    if algo == "ppo":
        settings |= {
            "entropy": 0.01 if actions.choices else 0,
            "shared": kind == "image" and not interface.critic_only,
        }
        return settings | _PPO[kind] | ({"rate": 1e-3, "entropy": 0.01} if explores else {})
    if algo not in ("ddpg", "td3", "sac", "dqn", "replay"):
        return {}
    row = 2 * sum(math.prod(part.shape) * np.dtype(part.dtype).itemsize for part in parts)
    settings["replay"] = min(200_000 if small else 1_000_000, max(1000, REPLAY_BYTES // row // 1000 * 1000))
    # Ten episodes cannot tell 85% from 95%, so short ones are played more often to choose the best policy.
    episodes = {"run.eval_episodes": 50} if (time_limit or math.inf) <= 100 else {}
    goals = _GOALS | episodes if has_goals(interface) else {}
    if algo in ("dqn", "replay"):
        return settings | _REPLAY[kind] | goals
    settings |= {
        "network.widths": [64 if small else 128 if inputs <= 20 else 256] * 2,
        "n_step": 3,
        "scale_observations": True,
    }
    settings |= _OFF_POLICY[kind] | ({"warmup": 5000, "warmup_hold": 20} if explores else {})
    settings |= {"temperature": 0.2} if algo == "sac" else {"noise": "normal_0.2"}
    if goals:
        settings |= goals | (_GOAL_BODY if kind == "body" else {}) | (_GOAL_SAC if algo == "sac" else {})
        settings |= _GOAL_SAC_BODY if (algo, kind) == ("sac", "body") else {}
    elif (algo, kind) == ("sac", "body"):
        settings |= _SAC_BODY | {"replay": min(settings["replay"], 200_000)}
    return settings
