"""Recorded experience: Minari, D4RL and CompoSuite files. It loads no JAX."""

from spadework.core.files import PathLike
from spadework.datasets.dataset import Dataset, DataSettings
from spadework.datasets.records import Transitions

__all__ = ["DataSettings", "Dataset", "Transitions", "load"]


def load(path: PathLike, type: str | None = None) -> Transitions:
    """Every step of a dataset, in order and in memory."""
    return Dataset(path, DataSettings(type=type)).whole()
