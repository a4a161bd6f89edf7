"""The training loop. It owns the budget, progress, logs, evaluation and checkpoints."""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import jax
import numpy as np

from spadework import tasks
from spadework.core import devices as hardware
from spadework.core.episode import endless_error
from spadework.core.jax_collector import EpisodeStats
from spadework.core.task import Task
from spadework.learners import is_own
from spadework.runs import checkpoint, inputs
from spadework.runs.folder import RunFolder
from spadework.runs.policy import Policy, is_finite, policy_for
from spadework.training import probe, tracking
from spadework.training.logs import MetricsLogger, ProgressDisplay
from spadework.training.spec import RunSpec
from spadework.training.trainer import Trainer, TrainState, size_in_bytes
from spadework.training.validation import Validation
from spadework.utils import user_code
from spadework.utils.errors import InputError, SpadeworkError

CURVE_POINTS = 50  # rows of metrics, at least, of a run whose budget is in steps
OVERLAP_BYTES = 2**16  # of environments. A larger task's compilations take too much memory to overlap
OVERTIME = 10  # seconds for which a timed run may go on, so as to end its warm-up and learn


@dataclass(frozen=True)
class Run:
    """The result of `train`. Pass it to `load`, `evaluate` or `render`, where it stands for its folder."""

    path: Path
    """Its folder, which holds the checkpoints and logs."""
    steps: int
    """Its total, those before a resume included."""
    seconds: float
    compile_seconds: float
    steps_per_second: float
    """Learning included; compilation, evaluation and checkpoints not."""
    devices: str
    finished: bool
    """False if a signal or a callback stopped it."""
    scores: Any
    """The evaluation of its best policy."""
    best_steps: int | None = None
    """The step at which it had its best policy, if it evaluated any."""

    def __fspath__(self) -> str:
        return str(self.path)


@dataclass(frozen=True)
class Update:
    """What a callback is shown after each update."""

    steps: int
    seconds: float
    figures: dict[str, float]
    """The newest value of each metric that the run has logged."""
    evaluated: bool
    """The `eval/` figures are of this very update."""
    policy: Callable[[], Policy]
    """Gives the policy as it is now. Call it before the callback returns."""
    stop: Callable[[], None]
    """Ends the run, which is saved and can be resumed."""


Callback = Callable[[Update], object]


class Interval:
    """True once in each interval of a growing count, however large the count's strides."""

    def __init__(self, interval: float, count: float) -> None:
        self.interval, self.last = interval, count

    def due(self, count: float) -> bool:
        last, self.last = self.last, count
        return not self.interval or count // self.interval > last // self.interval


class RunningTotals:
    """Sums over the updates since the last row of metrics."""

    def __init__(self) -> None:
        self.steps, self.episodes, self.seconds, self.sums = 0, 0, 0.0, Counter[str]()

    def add(self, stats: EpisodeStats, seconds: float) -> None:
        self.steps, self.episodes = self.steps + stats.steps, self.episodes + stats.episodes
        self.seconds += seconds
        self.sums.update(stats.sums)

    def row(self) -> dict[str, float]:
        means = {f"train/{name}": x / self.episodes for name, x in self.sums.items() if self.episodes}
        return {"steps_per_second": self.steps / self.seconds, **means}


class Loop:
    """Drives a trainer until the run's budget is spent, or it is stopped."""

    policy: Policy
    folder: RunFolder
    logger: MetricsLogger

    def __init__(
        self, trainer: Trainer, spec: RunSpec, display: ProgressDisplay, stop: threading.Event, started: float
    ) -> None:
        self.trainer, self.spec, self.display, self.stop = trainer, spec, display, stop
        self.info, self.settings, self.progress = spec.info, spec.run, spec.progress
        self.validation = Validation(trainer, self.settings.eval_episodes)
        self.started, self.clock_zero = started, started - self.progress.seconds
        self.first_steps = self.saved_steps = self.progress.steps
        self.scores: Any = {}
        self.warmup_left = 0
        """Steps of the warm-up for which its time was too short."""
        self.episode_ended = bool(self.progress.best_score)
        """Some episode is known to have ended."""
        self.compile_seconds = self.learning_seconds = self.closing_seconds = self.saving_seconds = 0.0

    def start(self) -> TrainState:
        """Compile, and give the first state. Nothing is written yet."""
        trainer, resumed, began = self.trainer, self.spec.checkpoint, self.now()
        networks = self.spec.initial_networks(trainer.learner)
        trainer.check_memory(abstract := trainer.abstract_state(networks))
        try:
            saved = trainer.restore(resumed, abstract) if resumed else None
        except checkpoint.MismatchError as error:
            raise InputError(
                f"{error}. If the task has changed, start a new run from it with --init"
            ) from None
        self.display.say(f"{self.info.task}, {self.info.algo}: {trainer.describe(bool(resumed))}")
        small = size_in_bytes(abstract.envs) <= OVERLAP_BYTES and jax.process_index() == 0
        own = isinstance(trainer.task, Task) and getattr(trainer.task, "suite", None) == "own"
        untried = own and not resumed
        early = small and (self.progress.goal_steps or untried) and self.validation.episodes
        with ThreadPoolExecutor(1) as pool:  # the evaluation compiles beside the update
            lowered = self.validation.lower(networks["actor"]) if early else []
            compiled = pool.map(lambda each: each.compile(), lowered)
            pool.submit(import_module, "scipy.special")  # for the scores' intervals
            state = trainer.compile(networks, saved, self.progress.updates)
            list(compiled)
        self.compile_seconds = self.now() - began
        if untried and early:  # a user's JAX task has only been traced so far
            try:
                if self.validation(networks["actor"]).get("cut"):
                    raise endless_error(trainer.task.longest)
            except SpadeworkError as error:
                raise InputError(f"{self.info.task}: {error}") from None
        masked = probe.has_masks(trainer, state)
        self.policy = policy_for(self.info.task, trainer.task, networks["actor"], masked)
        return state

    def run(self, state: TrainState, callback: Callback | None) -> Run:
        """Learn until the budget is spent or a stop is asked for, and save."""
        self.folder = folder = self.spec.folder or RunFolder.unused(self.info.task)
        self.info.inputs = inputs.anchored(self.info.inputs or (), folder.path)
        with ExitStack() as stack:
            if self.spec.checkpoint is None:
                stack.enter_context(folder.creating())
                algo = self.info.algo
                own = filter(None, [self.policy.actor.spec.network.own, algo if is_own(algo) else None])
                names = [*tasks.named_code(self.policy.task, self.policy.task_settings), *own]
                user_code.trust(names, lasting=True)
                if home := user_code.trust_home(names):
                    self.info.home = inputs.relative(home, folder.path)
                self._save(state)
            folder.describe(self.info, self.progress)
            forward = stack.enter_context(tracking.logging(self.settings.wandb, folder.path, self.info))
            self.logger = stack.enter_context(
                closing(MetricsLogger(folder.path, self.progress.steps, forward))
            )
            self._learn(state, callback)
            if self.progress.finished and self.validation.runners and not self.scores:  # the best is older
                best = checkpoint.read(folder.policy(), {"actor": self.policy.actor})
                self.scores = self.validation(best["actor"])
        if self.warmup_left:
            raise InputError(
                f"the time ran out {self.warmup_left:,} steps before the end of {self.spec.section}.warmup,"
                f" so nothing is learnt yet. Go on with --resume {folder.path} --minutes M, or lower it"
            )
        if self.progress.goal_seconds and self.learning_seconds < self.compile_seconds / 4:
            self.display.say(
                f"Compiling took {self.compile_seconds:.0f} s and left {self.learning_seconds:.1f} s"
                f" to learn. Go on with --resume {folder.path} --minutes M"
            )
        return self.result(folder.path)

    def result(self, path: Path) -> Run:
        return Run(
            path,
            self.progress.steps,
            time.monotonic() - self.started,
            self.compile_seconds,
            (self.progress.steps - self.first_steps) / (self.learning_seconds or 1),
            hardware.describe(self.trainer.devices),
            self.progress.finished,
            self.scores,
            self.progress.best_steps,
        )

    def now(self) -> float:
        """Seconds that the run has taken, those before a resume included."""
        return time.monotonic() - self.clock_zero

    def _learn(self, state: TrainState, callback: Callback | None) -> None:
        progress, settings, stop = self.progress, self.settings, self.stop
        clock = (lambda: progress.steps) if settings.checkpoint_steps else self.now
        checkpoints = Interval(settings.checkpoint_steps or settings.checkpoint_seconds, clock())
        logs, totals, first = Interval(settings.log_seconds, self.now()), RunningTotals(), True
        latest: dict[str, float] = {}
        grid = Interval((progress.goal_steps or math.inf) / CURVE_POINTS, progress.steps)
        while not (progress.finished or stop.is_set()):
            state, metrics, seconds = self._update(state, totals)
            due = checkpoints.due(clock()) or progress.finished
            if logs.due(self.now()) | grid.due(progress.steps) or due or first or stop.is_set():
                latest |= self._log(totals.row() | metrics)
                left = (progress.goal_seconds or 0) - self.now()
                if progress.goal_steps:
                    left = (progress.goal_steps - progress.steps) / latest["steps_per_second"]
                self.display.show(min(1, self._budget_used()), progress.steps, left, latest)
                totals = RunningTotals()
            scores = {}
            # A timed run evaluates at once, to learn how much time its last evaluation must be left.
            hurried = stop.is_set() and not (progress.finished or settings.checkpoint_steps)
            if (due or (first and progress.goal_seconds)) and not hurried:
                try:
                    latest |= (scores := self._evaluate(state))
                except Exception:
                    self._save(state)
                    raise
                progress.finished |= self._budget_spent(seconds)
                self._save(state)
            if callback:
                now = partial(self._policy, state)
                callback(Update(progress.steps, self.now(), dict(latest), bool(scores), now, stop.set))
            first = False
        unscored = self.saved_steps != progress.steps
        if unscored or first:  # with no update made, a new budget is still to be kept
            self._save(state)
        # A stopped run is safe by now, and may be better than its best. With checkpoints by steps, it
        # leaves that choice as an unbroken run would have it.
        if unscored and progress.best_score and not settings.checkpoint_steps:
            self._evaluate(state, logged=False)
            if progress.best_steps == progress.steps:
                self._save(state)

    def _budget_spent(self, seconds: float) -> bool:
        """Whether the budget leaves no room for another update, after one that took these `seconds`."""
        if self._budget_used(ahead=seconds) < 1:
            return False
        if self.progress.goal_steps or (left := self.trainer.learner.warmup - self.progress.steps) <= 0:
            return True
        if left * self.learning_seconds / (self.progress.steps - self.first_steps) > OVERTIME:
            self.stop.set()
            self.warmup_left = left
        return False

    def _update(self, state: TrainState, totals: RunningTotals) -> tuple[TrainState, dict[str, float], float]:
        """Return the next state, the learner's metrics, and the seconds that it took."""
        progress, began = self.progress, self.now()
        # Start-up can use all of a short time budget, and its one update should still learn.
        fraction = self._budget_used() if progress.goal_steps else min(self._budget_used(), 0.99)
        try:
            state, rounds, stats, metrics = self.trainer.update(
                state, progress.updates, fraction, self._steps_left()
            )
        except SpadeworkError as error:
            raise self._failure(str(error), type(error)) from error
        if not all(map(math.isfinite, metrics.values())):
            raise self._diverged()
        totals.add(stats, seconds := self.now() - began)
        self.learning_seconds += seconds
        progress.steps, progress.updates = progress.steps + stats.steps, progress.updates + rounds
        progress.finished = self._budget_spent(seconds)
        self.episode_ended |= bool(stats.episodes)
        return state, {name if "/" in name else f"learner/{name}": x for name, x in metrics.items()}, seconds

    def _log(self, metrics: dict[str, float]) -> dict[str, float]:
        """JSON has no NaN, so a task's metric that is not finite is left out."""
        row = {"seconds": self.now(), **{name: x for name, x in metrics.items() if math.isfinite(x)}}
        self.logger.write(self.progress.steps, row)
        return row

    def _evaluate(self, state: TrainState, logged: bool = True) -> dict[str, float]:
        if not self.validation.episodes:
            return {}
        progress, began, actor = self.progress, self.now(), self._policy(state).actor
        if not self.validation.runners:
            # Compiling it takes about half as long as the update did, which a short budget cannot spare.
            if progress.goal_seconds and progress.goal_seconds - began < self.compile_seconds + 1:
                return {}
            for lowered in self.validation.lower(actor):
                lowered.compile()
            self.compile_seconds += self.now() - began
            began = self.now()
        scores = self.validation(actor)
        if scores.get("cut", 0) == scores.get("episodes") and not (
            self.episode_ended or self.trainer.learner.OFFLINE
        ):
            raise self._failure(str(endless_error(self.trainer.task.longest)), InputError)
        self.closing_seconds = self.now() - began + 0.5  # and a moment to exit
        row = {f"eval/{name}": x for name, x in scores.items() if isinstance(x, float)}
        row = self._log(row) if logged else row
        score = [row.get("eval/success_rate", 0.0), row["eval/return_mean"]]
        if progress.best_score is None or score >= progress.best_score:
            progress.best_steps, progress.best_score, self.scores = progress.steps, score, scores
        return row

    def _save(self, state: TrainState) -> None:
        """The checkpoint comes after the files that it speaks of, since a resume goes by it alone."""
        progress, policy, folder = self.progress, self._policy(state), self.folder
        progress.seconds = self.now()
        header = {"run": self.info.model_dump(), "progress": progress.model_dump()}
        if progress.best_steps == progress.steps:
            policy.save(folder.best, header)
        if progress.finished:
            folder.describe(self.info, progress)
        policy.save(
            folder.checkpoint(progress.steps), header, {"state": self.trainer.checkpoint_state(state)}
        )
        folder.prune(progress.steps, self.settings.keep, progress.best_steps)
        self.trainer.write_plots(folder.path)
        self.saved_steps, self.saving_seconds = progress.steps, self.now() - progress.seconds

    def _policy(self, state: TrainState) -> Policy:
        actor = jax.tree.map(np.array, self.trainer.learner.policy(state.learner))
        if not is_finite(actor):
            raise self._diverged()
        return replace(self.policy, actor=actor)

    def _diverged(self) -> SpadeworkError:
        cause = f"the loss is not finite after step {self.progress.steps:,}"
        return self._failure(f"{cause}. A lower rate or smaller rewards may help")

    def _failure(self, cause: str, kind: type[SpadeworkError] = SpadeworkError) -> SpadeworkError:
        return kind(f"{cause}. The last good checkpoint is {self.folder.checkpoint(self.saved_steps)}")

    def _steps_left(self) -> int | None:
        """Steps to the goal, or to the next checkpoint if those go by steps."""
        steps, goal, interval = self.progress.steps, self.progress.goal_steps, self.settings.checkpoint_steps
        return min(
            filter(None, [goal and goal - steps, interval and interval - steps % interval]), default=None
        )

    def _budget_used(self, ahead: float = 0.0) -> float:
        """The share of the budget that is used. If timed: `ahead` seconds from now, with time to save."""
        if self.progress.goal_steps:
            return self.progress.steps / self.progress.goal_steps
        ahead += self.closing_seconds + self.saving_seconds
        return min(1.0, (self.now() + ahead) / (self.progress.goal_seconds or 1))
