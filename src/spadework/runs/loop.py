"""The training loop. It owns the budget, progress, logs, evaluation and checkpoints."""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import jax
import numpy as np

from spadework.core.errors import SpadeworkError
from spadework.core.reuse import kept
from spadework.runs.agents import Acting
from spadework.runs.evaluate import Scores
from spadework.runs.folder import RunFolder
from spadework.runs.logs import Display, Metrics
from spadework.runs.play import Player, player
from spadework.runs.policy import Policy, is_finite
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


@dataclass(frozen=True)
class Update:
    """What a callback is shown after each update."""

    steps: int
    seconds: float
    figures: dict[str, float]
    """The newest of each that the run has logged."""
    evaluated: bool
    """The `eval/` figures are of this very update."""
    policy: Callable[[], Policy]
    """Gives the policy as it is now. Call it before the callback returns."""
    stop: Callable[[], None]
    """Ends the run, which is saved and can be resumed."""


Callback = Callable[[Update], object]


class Every:
    """True once in each interval of a growing count, however large the count's strides."""

    def __init__(self, interval: float, count: float) -> None:
        self.interval, self.last = interval, count

    def due(self, count: float) -> bool:
        last, self.last = self.last, count
        return not self.interval or count // self.interval > last // self.interval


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
        self.players: list[Player] = []
        self.scores: Any = {}
        self.learning_seconds = self.closing_seconds = self.saving_seconds = 0.0
        self.compile_seconds = compile_seconds

    def now(self) -> float:
        """Seconds that the run has taken, over all its sittings."""
        return time.monotonic() - self.origin

    def run(
        self,
        state: TrainState,
        stop: threading.Event,
        metrics: Metrics,
        display: Display,
        callback: Callback | None,
    ) -> None:
        progress, settings = self.progress, self.settings
        by_steps, saved = settings.checkpoint_steps, progress.steps
        checkpoints = Every(
            by_steps or settings.checkpoint_seconds, progress.steps if by_steps else self.now()
        )
        logs, first = Every(settings.log_seconds, self.now()), True
        sums, finals = Counter[str](), Counter[str]()
        shown: dict[str, Any] = {}
        while not (progress.finished or stop.is_set()):
            began = self.now()
            # Start-up can use all of a short time budget, and its one update should still learn.
            fraction = self._fraction() if progress.goal_steps else min(self._fraction(), 0.99)
            try:
                state, rounds, tally, figures = self.trainer.update(
                    state, progress.updates, fraction, self._steps_left()
                )
            except SpadeworkError as error:
                raise self._failure(str(error), type(error)) from error
            if not all(map(math.isfinite, figures.values())):
                raise self._diverged()
            took = self.now() - began
            self.learning_seconds += took
            progress.steps, progress.updates = progress.steps + tally.steps, progress.updates + rounds
            sums.update({"steps": tally.steps, "seconds": took, "episodes": tally.episodes})
            finals.update(tally.finals)
            progress.finished = self._fraction(ahead=took) >= 1

            due = checkpoints.due(progress.steps if by_steps else self.now()) or progress.finished
            if logs.due(self.now()) or due or first or stop.is_set():
                row = {"seconds": self.now(), "steps_per_second": sums["steps"] / sums["seconds"]}
                row |= {
                    f"train/{name}": finals[name] / sums["episodes"] for name in finals if sums["episodes"]
                }
                row |= {name if "/" in name else f"learner/{name}": value for name, value in figures.items()}
                metrics.write(progress.steps, row)
                shown |= row
                sums.clear()
                finals.clear()
                left = progress.goal_seconds and progress.goal_seconds - self.now()
                left = left or ((progress.goal_steps or 0) - progress.steps) / row["steps_per_second"]
                display.show(min(1, self._fraction()), progress.steps, left, shown)
            # A timed run evaluates at once, to learn how much time its last evaluation must be left.
            scores = {}
            if (due or (first and progress.goal_seconds)) and (progress.finished or not stop.is_set()):
                shown |= (scores := self._evaluate(state, metrics))
                progress.finished = self._fraction(ahead=took) >= 1 or progress.finished
                self.save(state)
                saved = progress.steps
            if callback:
                now = partial(self._policy, state)
                callback(Update(progress.steps, self.now(), dict(shown), bool(scores), now, stop.set))
            first = False
        if saved != progress.steps:
            self.save(state)

    def save(self, state: TrainState) -> None:
        progress, policy = self.progress, self._policy(state)
        progress.seconds = self.now()
        header = {"run": self.about, "progress": asdict(progress)}
        policy.save(self.folder.checkpoint(progress.steps), header, {"state": self.trainer.whole(state)})
        if progress.best_steps == progress.steps:
            policy.save(self.folder.best, header)
        self.folder.prune(progress.steps, self.settings.keep, progress.best_steps)
        self.trainer.draw(self.folder.path)
        self.saving_seconds = self.now() - progress.seconds

    def _policy(self, state: TrainState) -> Policy:
        actor = jax.tree.map(np.array, self.trainer.learner.policy(state.learner))
        if not is_finite(actor):
            raise self._diverged()
        return replace(self.policy, actor=actor)

    def _diverged(self) -> SpadeworkError:
        cause = f"the loss is not finite after step {self.progress.steps:,}"
        return self._failure(f"{cause}. A lower rate or smaller rewards may help")

    def _failure(self, cause: str, kind: type[SpadeworkError] = SpadeworkError) -> SpadeworkError:
        return kind(f"{cause}. The last good checkpoint is {self.folder.latest()}")

    def _steps_left(self) -> int | None:
        """To the goal, or to the next checkpoint if those go by steps."""
        steps, goal, interval = self.progress.steps, self.progress.goal_steps, self.settings.checkpoint_steps
        return min(
            filter(None, [goal and goal - steps, interval and interval - steps % interval]), default=None
        )

    def _fraction(self, ahead: float = 0.0) -> float:
        """Of the budget; on the clock, as it will be `ahead` seconds from now and after closing."""
        if self.progress.goal_steps:
            return self.progress.steps / self.progress.goal_steps
        ahead += self.closing_seconds + self.saving_seconds
        return min(1.0, (self.now() + ahead) / (self.progress.goal_seconds or 1))

    def _evaluate(self, state: TrainState, metrics: Metrics) -> dict[str, float]:
        if not self.settings.eval_episodes:
            return {}
        task, progress, began = self.trainer.task, self.progress, self.now()
        agent = Acting(self._policy(state).actor)
        if not self.players:
            # Compiling it takes about half as long as the update did, which a short budget cannot spare.
            if progress.goal_seconds and progress.goal_seconds - began < self.compile_seconds + 1:
                return {}
            trials = task.validation(self.settings.eval_episodes, EVALUATION_SEED)
            self.players = kept(
                (self.trainer.code, self.settings.eval_episodes), lambda: [*map(player, trials)]
            )
            for each, trial in zip(self.players, trials, strict=True):
                each.trial = trial  # for its `params`
                each.compile(agent)
            self.compile_seconds += self.now() - began
            began = self.now()
        self.scores = Scores(task, [(each.trial, each(agent, EVALUATION_SEED)) for each in self.players])
        self.closing_seconds = self.now() - began + 0.5  # and a moment to exit
        score = [self.scores.get("success_rate", 0.0), self.scores["return_mean"]]
        if progress.best_score is None or score >= progress.best_score:
            progress.best_steps, progress.best_score = progress.steps, score
        figures = {f"eval/{name}": value for name, value in self.scores.items() if isinstance(value, float)}
        metrics.write(progress.steps, {"seconds": self.now(), **figures})
        return figures
