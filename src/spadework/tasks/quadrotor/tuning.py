"""The learner settings that suit the quadrotor tasks."""

from typing import Any

import jax


def tuned(kind: str, algo: str, privileged: bool) -> dict[str, Any]:
    run = {"eval_episodes": 200}
    if algo not in ("ppo", "adapt"):
        return {"run": run}
    return {
        "envs": 1024 if jax.default_backend() == "cpu" else 8192, "rollout": 32, "epochs": 1, "minibatches": 16,
        "optimiser": "muon", "rate": 0.01, "discount": 0.99, "gae_lambda": 0.95, "std": 0.4,
        "network": {"widths": [128, 64, 32], "activation": "elu"}, "critic_widths": [64, 64] * privileged, "run": run,
    }  # fmt: skip
