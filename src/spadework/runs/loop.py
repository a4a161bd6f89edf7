"""The training loop. It owns the budget, progress, logs, evaluation and checkpoints."""

import math
import signal
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Any

import jax

from spadework.core.errors import SpadeworkError
from spadework.runs.evaluate import Evaluation, summarise
from spadework.runs.folder import RunFolder
from spadework.runs.logs import Display, Metrics
from spadework.runs.policy import Policy
from spadework.runs.settings import RunSettings
from spadework.runs.trainer import Trainer, TrainState

EVALUATION_SEED = 2**31  # not the seed that users score with, so that choosing the best does not flatter it


@dataclass
class Progress:
    """How far a run has come, and how far it is to go. One of the two goals is set."""

    goal_steps: int | None = None
    goal_seconds: float | None = None
    steps: int = 0
    updates: int = 0
    seconds: float = 0.0
    finished: bool = False
    best_steps: int | None = None
    best_score: list[float] | None = None


class Every:
    """True once in each interval of a growing count, however large the count's strides."""

    def __init__(self, interval: float, count: float) -> None:
        self.interval, self.last = interval, count

    def due(self, count: float) -> bool:
        last, self.last = self.last, count
        return not self.interval or count // self.interval > last // self.interval


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """Ctrl-C and SIGTERM set the event; a second Ctrl-C interrupts at once."""
    stop = threading.Event()

    def request(number: int, _: object) -> None:
        if stop.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        stop.set()

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, request) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


class Loop:
    def __init__(
        self,
        trainer: Trainer,
        policy: Policy,
        folder: RunFolder,
        about: dict[str, Any],
        settings: RunSettings,
        progress: Progress,
        started: float,
        compile_seconds: float,
    ) -> None:
        self.trainer, self.policy, self.folder, self.about = trainer, policy, folder, about
        self.settings, self.progress = settings, progress
        self.origin = started - progress.seconds
        self.evaluation: Evaluation | None = None
        self.scores: dict[str, Any] = {}
        self.learning_seconds = self.closing_seconds = 0.0
        self.compile_seconds = compile_seconds

    def now(self) -> float:
        """Seconds that the run has taken, over all its sittings."""
        return time.monotonic() - self.origin

    def run(self, state: TrainState, stop: threading.Event, metrics: Metrics, display: Display) -> None:
        progress, settings = self.progress, self.settings
        by_steps, saved = settings.checkpoint_steps, progress.steps
        checkpoints = Every(
            by_steps or settings.checkpoint_seconds, progress.steps if by_steps else self.now()
        )
        logs, first = Every(settings.log_seconds, self.now()), True
        sums: Counter[str] = Counter()
        shown: dict[str, Any] = {}
        while not (progress.finished or stop.is_set()):
            began = self.now()
            # Start-up can use all of a short time budget, and its one update should still learn.
            fraction = self._fraction() if progress.goal_steps else min(self._fraction(), 0.99)
            state, tally, figures = self.trainer.update(state, progress.updates, fraction)
            if not all(map(math.isfinite, figures.values())):
                raise SpadeworkError(
                    f"the loss is not finite after step {progress.steps:,}; the last good checkpoint is "
                    f"{self.folder.latest()}. A lower rate or smaller rewards may help"
                )
            took = self.now() - began
            self.learning_seconds += took
            progress.steps, progress.updates = progress.steps + tally.steps, progress.updates + 1
            sums.update({"steps": tally.steps, "seconds": took, "episodes": tally.episodes, **tally.finals})
            progress.finished = self._fraction(ahead=took) >= 1

            due = checkpoints.due(progress.steps if by_steps else self.now()) or progress.finished
            if logs.due(self.now()) or due or first or stop.is_set():
                row = {"seconds": self.now(), "steps_per_second": sums["steps"] / sums["seconds"]}
                row |= {
                    f"train/{name}": sums[name] / sums["episodes"]
                    for name in tally.finals
                    if sums["episodes"]
                }
                metrics.write(
                    progress.steps, row | {f"learner/{name}": value for name, value in figures.items()}
                )
                shown |= row
                sums.clear()
                left = progress.goal_seconds and progress.goal_seconds - self.now()
                left = left or ((progress.goal_steps or 0) - progress.steps) / row["steps_per_second"]
                display.show(min(1, self._fraction()), progress.steps, left, shown)
            # A timed run evaluates at once, to learn how much time its last evaluation must be left.
            if (due or (first and progress.goal_seconds)) and not stop.is_set():
                shown |= self._evaluate(state, metrics)
                progress.finished = self._fraction(ahead=took) >= 1 or progress.finished
                self.save(state)
                saved = progress.steps
            first = False
        if saved != progress.steps:
            self.save(state)

    def save(self, state: TrainState) -> None:
        progress, host = self.progress, jax.device_get(state)
        progress.seconds = self.now()
        policy = replace(self.policy, network=host.learner.network)
        header = {"run": self.about, "progress": asdict(progress)}
        policy.save(self.folder.checkpoint(progress.steps), header, {"state": host})
        if progress.best_steps == progress.steps:
            policy.save(self.folder.best, header)
        self.folder.prune(progress.steps, self.settings.keep, progress.best_steps)

    def _fraction(self, ahead: float = 0.0) -> float:
        """Of the budget; on the clock, as it will be `ahead` seconds from now and after closing."""
        if self.progress.goal_steps:
            return self.progress.steps / self.progress.goal_steps
        return min(1.0, (self.now() + ahead + self.closing_seconds) / (self.progress.goal_seconds or 1))

    def _evaluate(self, state: TrainState, metrics: Metrics) -> dict[str, float]:
        if not self.settings.eval_episodes:
            return {}
        task, progress, began = self.trainer.task, self.progress, self.now()
        if self.evaluation is None:
            # Compiling it takes about half as long as the update did, which a short budget cannot spare.
            if progress.goal_seconds and progress.goal_seconds - began < self.compile_seconds + 1:
                return {}
            self.evaluation = Evaluation(task, self.settings.eval_episodes, EVALUATION_SEED, repeat=False)
            self.evaluation.compile(self.policy.network)
            self.compile_seconds += self.now() - began
            began = self.now()
        self.scores = summarise(task, self.evaluation.play(jax.device_get(state.learner.network)))
        self.closing_seconds = self.now() - began + 0.5  # and a moment to save and exit
        score = [self.scores.get("success_rate", 0.0), self.scores["return_mean"]]
        if progress.best_score is None or score >= progress.best_score:
            progress.best_steps, progress.best_score = progress.steps, score
        figures = {f"eval/{name}": value for name, value in self.scores.items() if isinstance(value, float)}
        metrics.write(progress.steps, {"seconds": self.now(), **figures})
        return figures
