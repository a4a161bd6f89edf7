"""A sweep's folder, which any number of workers on any machines share. It loads no JAX.

`trials.jsonl` only grows: each line is a trial as it then stood, and its last line holds. A worker keeps a
lock for the run that it trains, and the system frees the lock if the worker dies.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from filelock import BaseFileLock, FileLock, Timeout
from pydantic import BaseModel, ConfigDict

from spadework.core.errors import InputError
from spadework.core.files import PARTIAL, PathLike, atomic, check_new_folder
from spadework.runs.sweeps.plan import Metric

FORMAT = 1
State = Literal["failed", "stopped", "running", "waiting", "complete"]
STATES: tuple[State, ...] = State.__args__  # type: ignore[attr-defined]
OPEN = ("running", "waiting")


class Entry(BaseModel):
    """One run of a trial."""

    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)

    seed: int
    state: State = "waiting"
    history: list[float | None] = []
    """The metric at each evaluation or, for a figure of training, its last value."""
    error: str | None = None
    steps: int = 0
    deaths: int = 0
    """Of workers, since it last made progress."""
    learning_seconds: float = 0
    compile_seconds: float = 0

    @property
    def value(self) -> float | None:
        return self.history[-1] if self.history and self.state != "failed" else None


class Trial(BaseModel):
    """One choice of settings, with a run for each seed."""

    model_config = ConfigDict(defer_build=True)

    number: int
    draws: dict[str, int | float]
    settings: dict[str, Any]
    """For readers. Workers take them from the draws and their own file, so the folder can name no code."""
    runs: list[Entry]

    @property
    def state(self) -> State:
        return min((run.state for run in self.runs), key=STATES.index)

    @property
    def value(self) -> float | None:
        """The mean over its seeds. There is none if an evaluation gave none, or a run failed."""
        values = [run.value for run in self.runs if run.history or run.state in ("failed", "complete")]
        return None if not values or None in values else fmean(values)  # type: ignore[arg-type]


class SweepFolder:
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.header, self.journal = self.path / "sweep.json", self.path / "trials.jsonl"
        self.trials: list[Trial] = []
        self._read = 0

    def about(self) -> tuple[dict[str, Any], Metric]:
        """The sweep's file, and what ranks its trials."""
        try:
            about = json.loads(self.header.read_bytes())
            if (version := about["format"]) == FORMAT:
                return dict(about["file"]), Metric.read(about["metric"])
        except (ValueError, KeyError, TypeError, AttributeError):
            raise InputError(f"{self.header} is damaged") from None
        raise InputError(f"{self.path} has format {version}, and this spadework reads {FORMAT}; upgrade it")

    def check(self, file: dict[str, Any]) -> None:
        """Refuse a folder that holds anything but a sweep of this file."""
        names = os.listdir(self.path) if self.path.is_dir() else []  # noqa: PTH208
        if self.header.name in names:
            theirs = self.about()[0]
            for key in sorted(file.keys() | theirs.keys()):
                if len({json.dumps(each.get(key), sort_keys=True) for each in (file, theirs)}) > 1:
                    raise InputError(
                        f"{self.path} holds the sweep of a different file (see `{key}`); choose another"
                    )
        elif not (names and all(name.startswith((".locks", PARTIAL)) for name in names)):
            check_new_folder(self.path)

    def join(self, file: dict[str, Any], metric: Metric) -> None:
        """Make the folder, unless another worker has."""
        self.check(file)
        (self.path / ".locks").mkdir(parents=True, exist_ok=True)
        with self.editing():
            self.check(file)
            if not self.header.exists():
                about = {"format": FORMAT, "file": file, "metric": metric.model_dump(exclude_none=True)}
                self.journal.touch()
                with atomic(self.header) as partial:
                    partial.write_text(json.dumps(about, indent=2) + "\n")

    def read(self) -> list[Trial]:
        """Every trial as it now stands. A line that is not whole yet is left for later."""
        if not self.header.exists():
            return self.trials
        with self.journal.open("rb") as file:
            file.seek(self._read)
            lines = file.read().split(b"\n")[:-1]
        for line in lines:
            try:
                trial = Trial.model_validate_json(line)
                if not (0 <= trial.number <= len(self.trials) and trial.runs):
                    raise ValueError
            except ValueError:
                raise InputError(f"{self.journal} is damaged at byte {self._read}") from None
            self.trials[trial.number : trial.number + 1] = [trial]
            self._read += len(line) + 1
        return self.trials

    @contextmanager
    def editing(self) -> Iterator[list[Trial]]:
        """The trials, which no other worker changes meanwhile."""
        with FileLock(self.path / ".locks" / "sweep", poll_interval=0.005):
            yield self.read()

    def write(self, trial: Trial) -> None:
        """While editing. It writes over the half line that a killed worker may have left."""
        with self.journal.open("r+b") as file:
            file.seek(self._read)
            file.truncate()
            file.write(trial.model_dump_json().encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
        self.read()

    def claim(self, trial: Trial, run: Entry) -> BaseFileLock | None:
        """The run's lock, now held, unless a living worker has it."""
        lock = FileLock(self.path / ".locks" / f"{trial.number}-{run.seed}", blocking=False)
        try:
            lock.acquire()
        except Timeout:
            return None
        return lock

    def run_path(self, trial: Trial, run: Entry) -> Path:
        return self.path / (f"trial-{trial.number:03d}" + f"-seed-{run.seed}" * (len(trial.runs) > 1))
