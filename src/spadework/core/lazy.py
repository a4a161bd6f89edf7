"""Public names that load their module on first use, so that nobody waits for what they do not call."""

import importlib
from collections.abc import Callable
from typing import Any


def lazy(owner: str, homes: dict[str, str]) -> Callable[[str], Any]:
    """A module's `__getattr__` that finds each name in its home module."""

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {owner!r} has no attribute {name!r}")
        module = importlib.import_module(homes[name])
        return module if homes[name] == f"{owner}.{name}" else getattr(module, name)

    return find
