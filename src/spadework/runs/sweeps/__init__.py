"""Sweeps: many runs over a range of settings, in a folder that any number of workers share."""

import json
import math
import re
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from spadework.core import code
from spadework.core.errors import InputError
from spadework.core.extras import missing
from spadework.core.files import PathLike
from spadework.core.stopping import stop_requests
from spadework.runs.sweeps.crew import supervise
from spadework.runs.sweeps.folder import OPEN, SweepFolder, Trial
from spadework.runs.sweeps.orders import Orders
from spadework.runs.sweeps.plan import Plan
from spadework.runs.sweeps.search import wants_more

MOST_WORKERS = 1024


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
    plan, orders = prepare(file, out, workers, run_cap, wandb, quiet)
    if not quiet:
        _announce(plan, orders)
    with stop_requests() as stop:
        if workers:
            supervise(orders, int(min(workers, _runs(plan, orders))), stop)
        else:
            from spadework.runs.sweeps.worker import work

            work(orders, stop)
    if not (folder := SweepFolder(out)).header.exists():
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
        not (unfinished or wants_more(plan, metric, trials, orders.cap)),
        time.monotonic() - began,
    )


def prepare(
    file: PathLike | Mapping[str, Any],
    out: PathLike,
    workers: int = 1,
    run_cap: int | None = None,
    wandb: str | None = None,
    quiet: bool = False,
) -> tuple[Plan, Orders]:
    """The checks that need no task. Each worker makes the others before it writes anything."""
    if not 0 <= workers <= MOST_WORKERS:
        raise InputError(f"workers must be from 0 to {MOST_WORKERS}, not {workers}")
    if run_cap is not None and run_cap < 1:
        raise InputError(f"run_cap must be at least 1, not {run_cap}")
    plan = Plan(file)
    for module, extra, needed in ("optuna", "sweep", plan.size == math.inf), ("wandb", "wandb", wandb):
        if needed and not find_spec(module):
            raise missing(module, extra)
    text = json.dumps(plan.file)
    for name in code.given() if workers else ():
        if code.is_live(name) and name in text:
            raise InputError(
                "workers cannot import an object of this program; move it to a module, or use workers=0"
            )
    SweepFolder(out).check(plan.file)
    return plan, Orders(plan.file, str(Path(out).absolute()), run_cap or plan.header.run_cap, wandb, quiet)


def _runs(plan: Plan, orders: Orders) -> float:
    return min(plan.size, orders.cap or math.inf) * len(plan.header.seeds or [0])


def _announce(plan: Plan, orders: Orders) -> None:
    metric, runs = plan.header.metric, _runs(plan, orders)
    size = f"{runs:,} run{'s' * (runs > 1)}" if runs < math.inf else "no run_cap, so it goes on until Ctrl-C"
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
