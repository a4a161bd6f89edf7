"""Runs as they lie on disk, in groups whose members differ only in their seeds."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from spadework.core.errors import InputError
from spadework.core.statistics import half_width
from spadework.runs.records import Row, read_description, read_metrics
from spadework.runs.sweeps.folder import SweepFolder
from spadework.runs.sweeps.plan import Metric

POINTS = 150  # of a curve, at most


@dataclass
class Member:
    path: Path
    name: str
    seed: int
    settings: dict[str, Any]
    """By dotted name, with the task, the learner and the budget."""
    rows: list[Row]
    """Of a long run, only enough to draw it."""
    state: str
    error: str | None = None

    def final(self, metric: str) -> float | None:
        """A figure of the last evaluation, which may lack it, or the last one logged in training."""
        key = "eval/return_mean" if metric.startswith("eval/") else metric
        return next((row.get(metric) for row in reversed(self.rows) if key in row), None)


@dataclass
class Group:
    members: list[Member] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.members[0].name

    @property
    def settings(self) -> dict[str, Any]:
        return self.members[0].settings

    @property
    def counted(self) -> list[Member]:
        """A run that has not reached its end is left out, if another has."""
        return [member for member in self.members if member.state == "complete"] or self.members

    @property
    def state(self) -> str:
        states = {member.state for member in self.members}
        return "stopped" if "stopped" in states else self.counted[0].state

    def finals(self, metric: str) -> list[float]:
        return _by_seed((member.seed, member.final(metric)) for member in self.counted)

    def curve(self, metric: str) -> np.ndarray:
        """[4, points]: steps, the mean over seeds, and its interval, over the steps that all runs cover."""
        found: list[tuple[Any, ...]] = []
        for member in self.counted:
            if points := [(row["steps"], row[metric]) for row in member.rows if metric in row]:
                found.append((member.seed, *np.transpose(points)))
        if not found:
            return np.zeros((4, 0))
        first, last = max(x[0] for _, x, _ in found), min(x[-1] for _, x, _ in found)
        steps = np.unique(np.concatenate([x for _, x, _ in found]).clip(min(first, last), last))
        steps = np.linspace(steps[0], last, POINTS) if len(steps) > POINTS else steps
        lines = _by_seed((seed, np.interp(steps, x, y)) for seed, x, y in found)
        mean, half = np.mean(lines, 0), half_width(lines) if len(lines) > 1 else 0
        return np.array([steps, mean, mean - half, mean + half])


def mean_and_interval(values: Sequence[float]) -> tuple[float | None, list[float] | None]:
    if len(values) < 2:
        return next(iter(values), None), None
    mean, half = fmean(values), float(half_width(values))
    return mean, [mean - half, mean + half]


def _by_seed(pairs: Iterable[tuple[int, Any]]) -> list[Any]:
    """Runs of one seed are not independent, so they count as one."""
    seeds = defaultdict(list)
    for seed, value in pairs:
        if value is not None:
            seeds[seed].append(value)
    return [sum(values) / len(values) for values in seeds.values()]


def gather(paths: Sequence[Path]) -> tuple[list[Member], Metric | None]:
    """The runs of these runs, sweeps and folders of them, and the metric of the first sweep."""
    folders = list({inner.resolve(): inner for path in paths for inner in _folders(path)}.values())
    members: list[Member] = []
    metric = None
    for path in folders:
        if (sweep := SweepFolder(path)).header.exists():
            metric = metric or sweep.about()[1]
            members += _of_sweep(sweep, alone=len(folders) == 1)
        else:
            members.append(_of_run(path))
    return list({member.path.resolve(): member for member in members}.values()), metric


def grouped(members: Iterable[Member]) -> list[Group]:
    groups = defaultdict[str, Group](Group)
    for member in members:
        groups[json.dumps(member.settings, sort_keys=True)].members.append(member)
    return list(groups.values())


def differences(groups: Sequence[Group]) -> dict[str, list[Any]]:
    """The settings that have more than one value among the groups that have them, with those values."""
    values = defaultdict[str, dict[str, Any]](dict)
    for group in groups:
        for name, value in group.settings.items():
            values[name][json.dumps(value, sort_keys=True)] = value
    return {name: list(found.values()) for name, found in values.items() if len(found) > 1}


def _folders(path: Path) -> list[Path]:
    def holds(folder: Path) -> bool:
        return (folder / "run.json").is_file() or (folder / "sweep.json").is_file()

    if not path.exists():
        raise InputError(f"{path}: no such run or sweep")
    found = [path] if holds(path) else sorted(filter(holds, path.iterdir())) if path.is_dir() else []
    if not found:
        raise InputError(f"{path} is not a run, a sweep, or a folder of them")
    return found


def _of_sweep(sweep: SweepFolder, alone: bool) -> Iterator[Member]:
    """Beside other runs, a trial needs all its settings, and not only those that were swept."""
    sweep.check_listed()
    for trial in sweep.trials:
        swept = {name: value for name, value in trial.settings.items() if name != "seed"}
        name = (
            f"trial-{trial.number:03d}" if alone else f"{sweep.path.absolute().name}/trial-{trial.number:03d}"
        )
        for run in trial.runs:
            path = sweep.run_path(trial, run)
            state = "unfinished" if run.state in ("running", "waiting") else run.state
            if state == "failed":
                yield Member(path, name, run.seed, swept, [], state, run.error or "failed")
            elif (path / "run.json").exists():
                found = _of_run(path)
                yield Member(path, name, run.seed, swept if alone else found.settings, found.rows, state)


def _of_run(path: Path) -> Member:
    about = read_description(path)
    settings = about.model_dump(include={"task", "algo", "init", "steps"})
    settings["minutes"] = about.seconds and about.seconds / 60
    settings |= _dotted({key: value for key, value in about.settings.items() if key != "run"})
    state = "complete" if about.finished else "unfinished"
    return Member(path, path.absolute().name, about.seed, settings, _thinned(read_metrics(path)), state)


def _thinned(rows: list[Row]) -> list[Row]:
    """Of the rows with the same figures: the first, the last, and enough between them for a curve."""
    kinds = defaultdict(list)
    for place, row in enumerate(rows):
        kinds[*row].append(place)
    kept = (place for own in kinds.values() for place in {*own[:: len(own) // POINTS or 1], own[-1]})
    return [rows[place] for place in sorted(kept)]


def _dotted(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """What an outside task's `kwargs` leave out is not the same as what they give, so those stay whole."""
    found: dict[str, Any] = {}
    for key, value in settings.items():
        inner = isinstance(value, dict) and key != "kwargs"
        found |= _dotted(value, f"{prefix}{key}.") if inner else {prefix + key: value}
    return found
