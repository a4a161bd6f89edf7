"""Public names that load their module on first use, so that nobody waits for what they do not call."""

import importlib
from collections.abc import Callable
from typing import Any


def lazy(package: str, modules: dict[str, list[str]]) -> Callable[[str], Any]:
    """A module's `__getattr__` that finds each name in its module of `package`."""

    def find(name: str) -> Any:
        for module, names in modules.items():
            if name in names:
                return getattr(importlib.import_module(f"{package}.{module}"), name)
        raise AttributeError(f"there is no attribute {name!r}", name=name)

    return find
