"""Train, evaluate and draw robot policies. `spadework.earthworks` has sites, rules and dig plans."""

from typing import TYPE_CHECKING

from spadework import earthworks
from spadework.core.errors import InputError, SpadeworkError
from spadework.core.lazy import lazy

if TYPE_CHECKING:
    from spadework.runs.evaluate import evaluate, render
    from spadework.runs.policy import load
    from spadework.runs.train import train
    from spadework.tasks import make

__all__ = ["InputError", "SpadeworkError", "earthworks", "evaluate", "load", "make", "render", "train"]
__getattr__ = lazy(
    __name__,
    {
        "runs.evaluate": ["evaluate", "render"],
        "runs.policy": ["load"],
        "runs.train": ["train"],
        "tasks": ["make"],
    },
)
