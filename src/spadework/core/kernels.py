"""What Numba code shares, and a cache of compiled code whose failures cost only a compilation."""

import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from inspect import isfunction
from pathlib import Path
from typing import Any

import numba.extending
from numba.core.caching import FunctionCache

# Numba's stubs count an intrinsic's typing context among its arguments, and lack its settings.
intrinsic: Any = numba.extending.intrinsic
_config: Any = numba.config


class _MendingCache(FunctionCache):
    """Numba's own raises for a damaged entry, at every start, and for a full disk."""

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except Exception:  # a damaged pickle can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):
            super().save_overload(*arguments)


def _cached(compiled: Any, function: Callable[..., Any]) -> Any:
    """Numba keeps code beside its source, or in NUMBA_CACHE_DIR. A read-only install uses our own folder."""
    chosen, beside = _config.CACHE_DIR, Path(function.__code__.co_filename).with_name("__pycache__")
    if not (chosen or os.access(beside if beside.exists() else beside.parent, os.W_OK)):
        from spadework.core.caches import cache_folder

        if not (folder := cache_folder("numba")):
            return compiled
        _config.CACHE_DIR = str(folder)
    with suppress(RuntimeError):  # the function has no file, or no folder took its code
        compiled._cache = _MendingCache(function)
    _config.CACHE_DIR = chosen
    return compiled


def jit(given: Any = None, /, *, cache: bool = False, **options: Any) -> Any:
    """`numba.njit`, as `@jit`, `@jit(cache=True, ...)` or `@jit(signature, ...)`."""
    bare = isfunction(given)

    def decorate(function: Callable[..., Any]) -> Any:
        compiled: Any = numba.njit(**options)(function)
        if compiled is function:  # NUMBA_DISABLE_JIT is set
            return function
        if cache:
            _cached(compiled, function)
        if given is not None and not bare:
            for signature in given if isinstance(given, list) else [given]:
                compiled.compile(signature)
            compiled.disable_compile()
        return compiled

    return decorate(given) if bare else decorate


def cfunc(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.cfunc(signature, cache=True)`."""
    from numba.core.ccallback import CFunc

    def decorate(function: Callable[..., Any]) -> Any:
        compiled = _cached(CFunc(function, (signature.args, signature.return_type), {}, {}), function)
        compiled.compile()
        return compiled

    return decorate


def sources_hash(file: str) -> int:
    """Of the modules beside `file`. Numba watches only a cached function's own file and its closure."""
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(file).parent.glob("*.py"))))
