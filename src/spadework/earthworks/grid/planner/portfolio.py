"""Two searches of one hard site, on two cores. The one that finishes with less effort wins.

Effort is counted and not timed, so the winner is the same however the two are scheduled.
"""

import math
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Event, Lock
from typing import Generic, NamedTuple, TypeVar

Result = TypeVar("Result")


class Outcome(NamedTuple, Generic[Result]):
    left: int
    """Tiles of work that were in reach and are not done."""
    clock: float
    """The effort spent on the site, from the first search's start."""
    result: Result


class Runner(NamedTuple):
    portfolio: "Portfolio"
    number: int
    """0 or 1."""
    clock: float
    """When it starts."""


class Portfolio(Generic[Result]):
    def __init__(self, search: Callable[[Runner], Outcome[Result]], cancelled: Event) -> None:
        self._search, self._cancelled = search, cancelled
        self._pool, self._lock = ThreadPoolExecutor(1), Lock()
        self._second: Future[Outcome[Result]] | None = None
        self._won_at = math.inf

    def run(self) -> Result:
        with self._pool:
            try:
                outcomes = [self._enter(0, 0), *([self._second.result()] if self._second else [])]
            finally:
                self._won_at = -1
        return min(outcomes, key=lambda outcome: outcome[:2]).result

    def call_second(self, clock: float) -> None:
        with self._lock:
            self._second = self._second or self._pool.submit(self._enter, 1, clock)

    def lost(self, clock: float) -> bool:
        return clock > self._won_at or self._cancelled.is_set()

    def _enter(self, number: int, clock: float) -> Outcome[Result]:
        outcome = self._search(Runner(self, number, clock))
        if not outcome.left:
            with self._lock:
                self._won_at = min(self._won_at, outcome.clock)
        return outcome
