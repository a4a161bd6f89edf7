"""Public names that load their module on first use, so that nobody waits for what they do not call."""

import importlib
import sys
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


def after_import(name: str, then: Callable[[], None]) -> None:
    """Call `then` once a module has been imported: now, or when someone first asks for it."""

    class Watch:
        def find_spec(self, wanted: str, *_: Any) -> Any:
            if wanted != name:
                return None
            found = (finder.find_spec(name, None) for finder in sys.meta_path if finder is not self)
            if (spec := next(filter(None, found), None)) and (loader := spec.loader):
                run = loader.exec_module

                def run_then(module: Any) -> None:
                    run(module)
                    sys.meta_path.remove(self)
                    then()

                loader.exec_module = run_then  # type: ignore[method-assign]
            return spec

    if name in sys.modules:
        then()
    else:
        sys.meta_path.insert(0, Watch())
