"""Train, evaluate and draw robot policies. `spadework.earthworks` has jobs, quantities and dig plans."""

import importlib
from typing import TYPE_CHECKING

from spadework import earthworks
from spadework.core.errors import InputError, SpadeworkError
from spadework.core.lazy import after_import, lazy

if TYPE_CHECKING:
    from spadework.core.code import trust
    from spadework.core.settings import Settings
    from spadework.core.task import HostedTask, Step, Task
    from spadework.runs.collect import collect
    from spadework.runs.compare import compare
    from spadework.runs.evaluate import evaluate, render
    from spadework.runs.export import export
    from spadework.runs.policy import load
    from spadework.runs.skrl import import_skrl
    from spadework.runs.sweeps import sweep
    from spadework.runs.train import train
    from spadework.tasks import make

__version__ = "0.2.0"
__all__ = [
    "HostedTask",
    "InputError",
    "Settings",
    "SpadeworkError",
    "Step",
    "Task",
    "collect",
    "compare",
    "earthworks",
    "evaluate",
    "export",
    "import_skrl",
    "load",
    "make",
    "render",
    "sweep",
    "train",
    "trust",
]
__getattr__ = lazy(
    __name__,
    __name__,
    {
        "core.code": ["trust"],
        "core.settings": ["Settings"],
        "core.task": ["HostedTask", "Step", "Task"],
        "runs.collect": ["collect"],
        "runs.compare": ["compare"],
        "runs.export": ["export"],
        "runs.skrl": ["import_skrl"],
        "runs.sweeps": ["sweep"],
        "runs.evaluate": ["evaluate", "render"],
        "runs.policy": ["load"],
        "runs.train": ["train"],
        "tasks": ["make"],
    },
)
after_import("gymnasium", lambda: importlib.import_module("spadework.tasks.outside.registration").register())
