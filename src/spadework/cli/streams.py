"""The process's standard output and error, which may be closed, full, unread or short of characters."""

import io
import os
import sys
from typing import Any


class _Forgiving(io.FileIO):
    """Hours of training must not end because their progress cannot be shown."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def prepare(apart: bool) -> None:
    """With `apart`, only Python's `sys.stdout` reaches the standard output."""
    if sys.stdout is None or sys.stderr is None:
        nowhere = os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")
        sys.stdout, sys.stderr = sys.stdout or nowhere, sys.stderr or nowhere
    elif apart:  # libraries in C print to the descriptor itself
        sys.stdout = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if os.name == "posix" and isinstance(sys.stderr, io.TextIOWrapper):
        raw = _Forgiving(2, "w", closefd=False)
        sys.stderr = io.TextIOWrapper(raw, sys.stderr.encoding, "backslashreplace", write_through=True)


def let_go() -> None:
    """Drop what could not be written. Otherwise Python tries again at exit, and prints the error."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
