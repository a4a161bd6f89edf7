"""Runs as they lie on disk, in groups whose members differ only in their seeds."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from spadework.experiments.sweeps.config import Metric, ranking
from spadework.experiments.sweeps.folder import SweepFolder
from spadework.runs.records import Row, read_description, read_metrics
from spadework.tasks import LEARNER_SETTINGS
from spadework.utils.errors import InputError
from spadework.utils.statistics import episode_margins, seeds_interval

POINTS = 150  # of a curve, at most


@dataclass
class Member:
    path: Path
    name: str
    seed: int
    settings: dict[str, Any]
    """Its settings by dotted name, with the task, the learner and the budget."""
    rows: list[Row]
    """Its rows of metrics; for a long run, only enough to draw it."""
    state: str
    error: str | None = None
    task: str = ""
    episodes: int = 0
    """The number of episodes in each evaluation."""
    metric: Metric | None = None
    """The metric of its sweep, if it is in one."""
    algo: str = ""

    def point(self, row: Row, metric: str) -> np.ndarray:
        """A logged figure, and how far below and above it other episodes might have put it."""
        episodes = self.episodes * metric.startswith("eval/")
        return np.array([row[metric], *episode_margins(row, metric, episodes)])

    def final(self, metric: str) -> np.ndarray | None:
        """The `point` of the last evaluation, which may lack it, or the last one logged in training."""
        key = "eval/return_mean" if metric.startswith("eval/") else metric
        last = next((row for row in reversed(self.rows) if key in row), {})
        return self.point(last, metric) if metric in last else None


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

    def finals(self, metric: str) -> dict[int, np.ndarray]:
        """A `point` for each seed."""
        return _by_seed((member.seed, member.final(metric)) for member in self.counted)

    def estimate(self, metric: str) -> tuple[float | None, list[float] | None]:
        """The mean at the end and its interval, as far as they are known."""
        if not (seeds := [*self.finals(metric).values()]):
            return None, None
        mean, *interval = _interval(metric, seeds).tolist()
        return mean, interval if len(seeds) > 1 or seeds[0][1:].any() else None

    def lines(self, metric: str, against: str) -> list[tuple[int, np.ndarray, np.ndarray]]:
        """For each run that logged the metric: its seed, its steps or seconds, and its points as [3, n]."""
        found = []
        for member in self.counted:
            if rows := [row for row in member.rows if metric in row]:
                if not all(against in row for row in rows):
                    raise InputError(f"{member.path} has not logged its {against}")
                points = np.transpose([member.point(row, metric) for row in rows])
                found.append((member.seed, np.array([row[against] for row in rows]), points))
        return found

    def sampled(self, metric: str, against: str, grid: np.ndarray) -> np.ndarray:
        """[seed, point]: the metric at these steps or seconds. Past its end a run keeps its last value."""
        lines = self.lines(metric, against)
        return np.array([*_by_seed((seed, np.interp(grid, x, y[0])) for seed, x, y in lines).values()])

    def curve(self, metric: str, against: str = "steps") -> np.ndarray:
        """[4, points]: steps or seconds, the mean over seeds, and its interval.

        It spans the steps that all runs cover. If that is no span, each point is of the runs that cover it.
        """
        if not (found := self.lines(metric, against)):
            return np.zeros((4, 0))
        first, last = max(x[0] for _, x, _ in found), min(x[-1] for _, x, _ in found)
        steps = np.concatenate([x for _, x, _ in found])
        steps = np.unique(steps.clip(first, last) if first < last else steps)
        steps = np.linspace(steps[0], steps[-1], POINTS) if len(steps) > POINTS else steps
        lines = [
            (seed, np.transpose([np.interp(steps, x, y, np.nan, np.nan) for y in points]))
            for seed, x, points in found
        ]
        drawn = []
        for place, step in enumerate(steps):
            if seeds := _by_seed((seed, line[place]) for seed, line in lines if not np.isnan(line[place, 0])):
                drawn.append([step, *_interval(metric, [*seeds.values()])])
        return np.transpose(drawn)


def _interval(metric: str, seeds: Sequence[np.ndarray]) -> np.ndarray:
    found = seeds_interval(np.array(seeds))
    share = metric.endswith(("_rate", "/success")) and all(0 <= seed[0] <= 1 for seed in seeds)
    return found.clip(0, 1) if share else found


def _by_seed(pairs: Iterable[tuple[int, Any]]) -> dict[int, Any]:
    """Runs of one seed are not independent, so they count as one."""
    seeds = defaultdict(list)
    for seed, value in pairs:
        if value is not None:
            seeds[seed].append(value)
    return {seed: sum(values) / len(values) for seed, values in seeds.items()}


def gather(paths: Sequence[Path]) -> list[Member]:
    """The runs of these runs, sweeps and folders of them."""
    folders = list({inner.resolve(): inner for path in paths for inner in _folders(path)}.values())
    members: dict[Path, Member] = {}
    for path in folders:
        sweep = SweepFolder(path)
        for member in _of_sweep(sweep, alone=len(folders) == 1) if sweep.header.exists() else [_of_run(path)]:
            if member.metric or member.path.resolve() not in members:
                members[member.path.resolve()] = member
    return list(members.values())


def grouped(members: Iterable[Member]) -> list[Group]:
    groups = defaultdict[str, Group](Group)
    for member in members:
        groups[json.dumps(member.settings, sort_keys=True)].members.append(member)
    return list(groups.values())


def differences(groups: Sequence[Group], absent: bool = False) -> dict[str, list[Any]]:
    """The settings that have more than one value among the groups that have them, with those values.

    With `absent`, a group that lacks a setting has None for it. One of `LEARNER_SETTINGS` counts only if it
    differs between the groups of one learner.
    """
    lacking = dict.fromkeys(name for group in groups for name in group.settings if absent)
    values = defaultdict[str, dict[str, Any]](dict)
    for group in groups:
        for name, value in (lacking | group.settings).items():
            values[name][json.dumps(value, sort_keys=True)] = value
    for name in LEARNER_SETTINGS:
        pairs = {(group.members[0].algo, json.dumps(group.settings.get(name))) for group in groups}
        if len(pairs) == len(dict(pairs)):
            values.pop(name, None)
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
    metric = ranking(*sweep.about())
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
                settings = swept if alone else found.settings
                yield replace(found, name=name, settings=settings, state=state, metric=metric)


def _of_run(path: Path) -> Member:
    about = read_description(path)
    about.algo = about.algo.partition("#")[0]  # a script's own class has another tag each time that it runs
    settings = about.model_dump(include={"task", "algo", "init", "steps"})
    settings["minutes"] = about.seconds and about.seconds / 60
    settings |= _dotted({key: value for key, value in about.settings.items() if key != "run"})
    state = "complete" if about.finished else "unfinished"
    rows, episodes = _thinned(read_metrics(path)), _dotted(about.settings).get("run.eval_episodes")
    episodes = episodes if type(episodes) is int and 0 < episodes < 2**31 else 0
    found = Member(path, path.absolute().name, about.seed, settings, rows, state)
    return replace(found, task=about.task, episodes=episodes, algo=about.algo)


def _thinned(rows: list[Row]) -> list[Row]:
    """Of the rows that log the same metrics, keep the first, the last, and enough between for a curve."""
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
