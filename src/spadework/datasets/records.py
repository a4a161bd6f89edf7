"""What is read from a dataset, and what is written to one."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from spadework.core.spaces import Parts


class Transitions(NamedTuple):
    """Steps, as [rows, ...] arrays. Actions are in the task's units."""

    observation: Parts
    action: Any
    reward: Any
    next_observation: Parts
    terminated: Any
    truncated: Any
    """A step with both flags counts as terminated."""
    followed: Any
    """Whether `next_observation` was recorded. Where it was not, it repeats `observation`."""
    mask: Any = None
    """Which discrete actions were allowed."""


class Recording(NamedTuple):
    """One whole episode of T steps."""

    observations: Parts
    """[T + 1, ...]"""
    actions: np.ndarray
    rewards: np.ndarray
    terminated: bool
    truncated: bool
    seed: int | None = None
    options: Mapping[str, Any] | None = None
    """Of the reset. `task` names the episode's task in a suite."""
    infos: Mapping[str, np.ndarray] | None = None
    """Further [T + 1, ...] arrays, such as `action_mask`."""
    notes: Mapping[str, Any] | None = None
    """Numbers and text about the whole episode."""
    states: dict[str, np.ndarray] | None = None
    """[T + 1, ...] snapshots."""
