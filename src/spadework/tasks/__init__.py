"""The built-in tasks, by name."""

import importlib
from collections.abc import Mapping
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from spadework.core.errors import InputError
from spadework.core.settings import unknown

if TYPE_CHECKING:
    from spadework.core.task import Task


class Entry(NamedTuple):
    factory: str
    settings: dict[str, Any]
    """Those that the name stands for."""
    summary: str
    algo: str = "ppo"


_EARTHWORKS = "spadework.tasks.earthworks.task:Earthworks"
TASKS = {
    "earthworks-tracked": Entry(_EARTHWORKS, {"machine.kind": "tracked"}, "dig with a tracked excavator"),
    "earthworks-wheeled": Entry(_EARTHWORKS, {"machine.kind": "wheeled"}, "dig with a wheeled excavator"),
}


def entry(name: str) -> Entry:
    if name not in TASKS:
        raise unknown("task", name, TASKS)
    return TASKS[name]


def task_class(name: str) -> "type[Task]":
    module, _, attribute = entry(name).factory.partition(":")
    return getattr(importlib.import_module(module), attribute)


def make(name: str, settings: Mapping[str, Any] | None = None, /, **more: Any) -> "Task":
    """A task by name, with nested or dotted settings."""
    from spadework.core.devices import prepare

    prepare()
    kind = task_class(name)
    task = kind(kind.Settings.read(entry(name).settings, settings, more))
    check_name(name, task.settings)
    return task


def check_name(name: str, settings: Any) -> None:
    """Refuse settings that contradict the task's name."""
    for key, value in entry(name).settings.items():
        if (given := attrgetter(key)(settings)) != value:
            raise InputError(f"{name} has {key}={value}, not {given}; choose the task that has")


def shipped_policy(name: str) -> Path:
    """Where a built-in task's policy lies: in a `policies` folder beside the task's module."""
    package = entry(name).factory.partition(":")[0].split(".")[2:-1]
    return Path(__file__).parent.joinpath(*package, "policies", f"{name}.safetensors")
