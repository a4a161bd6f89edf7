"""Stopping cleanly on a signal."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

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

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, request) for number in numbers}
    _open.append(stop)
    try:
        yield stop
    finally:
        _open.remove(stop)
        for number, handler in previous.items():
            signal.signal(number, handler)
