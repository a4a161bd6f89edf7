"""Learning algorithms and their networks, by name. Nothing here knows a task."""

import pkgutil
from typing import Any

from spadework.core.settings import unknown

LEARNERS = {
    "ppo": ("ppo:PPO", "proximal policy optimisation, for any actions"),
    "adapt": ("adapt:Adapt", "PPO with an encoder of true parameters, then an estimator of it from history"),
    "ddpg": ("ddpg:DDPG", "deep deterministic policy gradient"),
    "td3": ("td3:TD3", "DDPG with twin critics, a delayed actor and smoothed targets"),
    "sac": ("sac:SAC", "soft actor-critic"),
    "rfcl": ("rfcl:RFCL", "SAC with a reverse and a forward curriculum, from a few demonstrations"),
    "bc": ("bc:BC", "behaviour cloning, from a dataset"),
    "iql": ("iql:IQL", "implicit Q-learning, from a dataset"),
    "cp_bc": ("bc:CompositionalBC", "bc with the compositional network"),
    "cp_iql": ("iql:CompositionalIQL", "iql with the compositional network"),
}


def learner_class(name: str) -> Any:
    if name not in LEARNERS:
        raise unknown("learner", name, LEARNERS)
    return pkgutil.resolve_name(f"spadework.learners.{LEARNERS[name][0]}")
