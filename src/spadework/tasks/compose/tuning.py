"""The learner settings that suit `compose`."""

from typing import Any

UPDATES = dict.fromkeys(("bc", "iql", "cp_bc", "cp_iql"), 10_000)
# Episodes are short, and so is a run, so values must spread quickly and need not look far. With a higher
# beta, the policy cuts corners for the shaped reward and sticks at walls.
IQL = {"discount": 0.95, "tau": 0.02, "rate": 1e-3, "critic_rate": 1e-3, "beta": 1.0, "max_weight": 20.0}


def tuned(algo: str) -> dict[str, Any]:
    return (IQL if algo.endswith("iql") else {}) | {"run.eval_episodes": 64}
