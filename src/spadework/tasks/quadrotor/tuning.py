"""The learner settings that suit the quadrotor tasks."""

from typing import Any

import jax


def tuned(kind: str, algo: str) -> dict[str, Any]:
    run = {"eval_episodes": 200}
    if algo not in ("ppo", "adapt"):
        return {"run": run}
    return {
        "envs": 1024 if jax.default_backend() == "cpu" else 8192, "rollout": 32, "epochs": 1, "minibatches": 16,
        "optimiser": "muon", "rate": 0.005, "discount": 0.99, "gae_lambda": 0.9, "std": 0.3,
        "network": {"widths": [128, 64, 32], "activation": "elu"}, "critic_widths": [64, 64], "run": run,
    }  # fmt: skip
