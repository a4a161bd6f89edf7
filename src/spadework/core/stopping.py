"""Stopping cleanly on a signal."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_open: list[threading.Event] = []


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """Ctrl-C and SIGTERM set the event, and those of enclosing blocks. A second Ctrl-C interrupts at once."""
    stop = threading.Event()

    def request(number: int, _: object) -> None:
        if stop.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        for event in _open:
            event.set()

    _open.append(stop)
    try:
        with handling(request, signal.SIGINT, signal.SIGTERM):
            yield stop
    finally:
        _open.remove(stop)


@contextmanager
def handling(handler: Any, *numbers: int) -> Iterator[None]:
    """Only the main thread can handle signals, so in any other this does nothing."""
    numbers = numbers if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, theirs in previous.items():
            signal.signal(number, theirs)
