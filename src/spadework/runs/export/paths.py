"""Keeping this machine's folders out of a file that is made to be handed on."""

import re
from collections.abc import Mapping
from os.path import exists
from typing import Any

_ROOT = r"(?:[A-Za-z]:|~[\w-]*|\.\.?|file:/*)?[/\\]"
_PATH = re.compile(rf"{_ROOT}.*|[^:(=]*[/\\][^/\\]*\.[A-Za-z]\w*(#\w+)?", re.DOTALL)
_WITHIN = re.compile(rf"""(?<=['"]){_ROOT}[^'"]*|(?<=[=\s(,]){_ROOT}[^\s,)'"]+""")


def without_paths(value: Any) -> Any:
    """Settings with each path cut to its last name. Names such as `ALE/Pong-v5` are not paths."""
    if isinstance(value, Mapping):
        return {without_paths(key): without_paths(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(without_paths, value))
    if not isinstance(value, str):
        return value
    if _PATH.fullmatch(value) or exists(value):  # noqa: PTH110  Path's own raises for a long text
        return _last_name(value)
    return _WITHIN.sub(lambda found: _last_name(found[0]), value)


def _last_name(path: str) -> str:
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1]
