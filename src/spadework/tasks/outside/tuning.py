"""Learner settings for a task of which only the spaces are known."""

from typing import Any

from spadework.core.spaces import Interface


def tuned(algo: str, interface: Interface, time_limit: int | None) -> dict[str, Any]:
    return {}
