"""Users' own code, by name. A name that only a file gives is never imported.

A name is trusted once this user has given it in a command or a call. Training leaves a mark of that in the
user's state folder, so that the run opens later without the name being repeated.
"""

import contextlib
import hashlib
import importlib
import sys
import uuid
from collections.abc import Iterable
from operator import attrgetter
from pathlib import Path
from typing import Any

from platformdirs import user_state_path

from spadework.core.errors import InputError

_LIVE = "#"  # in the name of an object that cannot be imported
_objects: dict[str, Any] = {}
_given: set[str] = set()


def name_of(thing: Any) -> str:
    """`module:name` for a function or class. Any other object gets a name that holds in this process."""
    module, name = getattr(thing, "__module__", None), getattr(thing, "__qualname__", type(thing).__name__)
    if module != "__main__" and getattr(sys.modules.get(module or ""), name, None) is thing:
        name = f"{module}:{name}"
    else:
        known = (key for key, other in _objects.items() if other is thing)
        name = (
            next(known, None) or f"python:{name.rpartition('.')[2].strip('<>')}{_LIVE}{uuid.uuid4().hex[:8]}"
        )
        _objects[name] = thing
    _given.add(name)
    return name


def is_live(name: str) -> bool:
    return _LIVE in name


def find(name: str) -> Any:
    """The object called `package.module:name`. The current folder is searched last."""
    if is_live(name):
        if name not in _objects:
            raise InputError(f"{name} was an object in a Python program; pass it again, from Python")
        return _objects[name]
    module, _, attribute = name.partition(":")
    if not all(word.isidentifier() for word in f"{module}.{attribute}".split(".")):
        raise InputError(f"{name!r} is not of the form package.module:name")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        found = importlib.import_module(module)
    except Exception as error:
        raise InputError(f"cannot import {module}: {type(error).__name__}: {error}") from error
    try:
        return attrgetter(attribute)(found)
    except AttributeError:
        raise InputError(f"{module} has no {attribute!r}") from None


def trust(names: str | Iterable[str], lasting: bool = False) -> None:
    """Note that the user gave these names: for this process, or for good."""
    for name in [names] if isinstance(names, str) else names:
        _given.add(name)
        if lasting and not is_live(name):
            with contextlib.suppress(OSError):  # the name must then be given again
                _mark(name).parent.mkdir(parents=True, exist_ok=True)
                _mark(name).touch()


def given() -> list[str]:
    """The names trusted in this process, for the processes that it starts."""
    return sorted(_given)


def check_trusted(names: Iterable[str]) -> None:
    """Refuse names, read from a file, that this user has never given."""
    if strange := [name for name in names if not (name in _given or is_live(name) or _mark(name).exists())]:
        raise InputError(
            f"this policy names {', '.join(strange)}, which you have not trained with here, and opening a "
            f"file never runs code. If you trust it, add: --trust {' '.join(strange)}"
        )


def _mark(name: str) -> Path:
    return user_state_path("spadework") / "trusted" / hashlib.sha256(name.encode()).hexdigest()
