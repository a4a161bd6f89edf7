"""Learning algorithms and their networks, by name. Nothing here knows a task."""

import importlib
from typing import Any

from spadework.core.settings import unknown

LEARNERS = {"ppo": ("PPO", "proximal policy optimisation with action masks")}


def learner_class(name: str) -> Any:
    if name not in LEARNERS:
        raise unknown("learner", name, LEARNERS)
    return getattr(importlib.import_module(f"spadework.learners.{name}"), LEARNERS[name][0])
