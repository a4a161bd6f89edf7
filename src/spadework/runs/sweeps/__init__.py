"""Sweeps: many runs over a range of settings, in a folder that any number of workers share."""

import math
import re
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spadework.core.files import PathLike
from spadework.core.stopping import stop_requests
from spadework.core.words import counted
from spadework.runs.sweeps.crew import supervise
from spadework.runs.sweeps.folder import OPEN, SweepFolder, Trial
from spadework.runs.sweeps.orders import Orders
from spadework.runs.sweeps.plan import Plan
from spadework.runs.sweeps.search import wants_more


@dataclass(frozen=True)
class Sweep:
    """Where a sweep stands. It stands for its folder in `compare`."""

    path: Path
    metric: str
    goal: str
    trials: list[dict[str, Any]]
    """In the order of their numbers."""
    best: dict[str, Any] | None
    """Among the complete trials."""
    finished: bool
    seconds: float

    def __fspath__(self) -> str:
        return str(self.path)


def sweep(
    file: PathLike | Mapping[str, Any],
    out: PathLike,
    *,
    workers: int = 1,
    run_cap: int | None = None,
    wandb: str | None = None,
    quiet: bool = False,
) -> Sweep:
    """Start, join or resume the sweep that a YAML file or a dictionary describes.

    The arguments are the flags of `spadework sweep`. With no `workers`, trials run in this process.
    """
    began = time.monotonic()
    orders = Orders(Plan(file).file, str(Path(out).absolute()), run_cap, wandb, quiet)
    orders.check(workers)
    runs = orders.trials * len(orders.plan.header.seeds or [0])
    if not quiet:
        _announce(orders.plan, runs)
    with stop_requests() as stop:
        if workers:
            supervise(orders, int(min(workers, runs)), stop)
        else:
            from spadework.runs.sweeps.worker import work

            work(orders, stop)
    if not (folder := SweepFolder(out)).header.exists():  # stopped before any worker had made it
        raise KeyboardInterrupt
    metric, trials = folder.about()[1], folder.read()
    rows = [_row(folder, trial) for trial in trials]
    ranked = [row for row in rows if row["state"] == "complete" and row["value"] is not None]
    unfinished = any(run.state in OPEN for trial in trials for run in trial.runs)
    return Sweep(
        folder.path,
        metric.name.removeprefix("eval/"),
        metric.goal,
        rows,
        min(ranked, key=lambda row: metric.loss(row["value"]), default=None),
        not (unfinished or wants_more(metric, trials, orders.trials)),
        time.monotonic() - began,
    )


def _announce(plan: Plan, runs: float) -> None:
    metric = plan.header.metric
    size = counted(runs, "run") if runs < math.inf else "no run_cap, so it goes on until Ctrl-C"
    print(f"A {plan.header.method} search with {size}", file=sys.stderr)
    if metric and "goal" not in metric.model_fields_set and re.search("success|return", metric.name):
        print(f"No goal is given, so the LOWEST {metric.name} wins; add `goal: maximize`", file=sys.stderr)


def _row(folder: SweepFolder, trial: Trial) -> dict[str, Any]:
    runs = [
        {"path": str(folder.run_path(trial, run)), "value": run.value, **run.model_dump(exclude={"deaths"})}
        for run in trial.runs
    ]
    return {
        "number": trial.number,
        "state": trial.state,
        "value": trial.value,
        "settings": trial.settings,
        "error": next((run.error for run in trial.runs if run.error), None),
        "path": runs[0]["path"],
        "runs": runs,
    }
