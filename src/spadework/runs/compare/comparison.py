"""A comparison of groups of runs, in figures and as the rows of a table."""

from collections.abc import Sequence
from typing import Any

from spadework.core.errors import InputError
from spadework.core.settings import unknown
from spadework.core.words import counted
from spadework.runs.compare.groups import Group, Member, differences, grouped, mean_and_interval
from spadework.runs.compare.influence import influences
from spadework.runs.records import brief
from spadework.runs.sweeps.plan import Metric, changed_reward

USUAL = ("eval/success_rate", "eval/return_mean")


class Comparison:
    def __init__(
        self, title: str, members: Sequence[Member], metric: Metric | None, goal: str | None
    ) -> None:
        self.title, self.failed = title, [member for member in members if member.error]
        members = [member for member in members if member.rows]
        if not members:
            cause = f"; {self.failed[0].name} failed: {self.failed[0].error}" if self.failed else " yet"
            raise InputError(f"no run in {title} has logged anything{cause}")
        logs = [{name for row in member.rows for name in row} for member in members]
        self.logged, evaluated = set().union(*logs), [names for names in logs if USUAL[1] in names]
        usual = [name for name in USUAL if evaluated and all(name in names for names in evaluated)]
        metric = metric or Metric(name=[*usual, "train/return"][0], goal="maximize")
        self.metric = Metric.read(metric.model_dump(), {"goal": goal or metric.goal})
        self.groups = sorted(grouped(members), key=self._rank)
        """The best first."""
        differing = differences(self.groups)
        ended = [group for group in self.groups if group.state != "unfinished"]
        self.influences = influences(ended, list(differing), metric.name)
        self.settings = list(dict.fromkeys([*(each.setting for each in self.influences), *differing]))
        """That differ, the strongest first."""
        self.metrics, self.curves = (
            list(dict.fromkeys([metric.name, *(x for x in others if not changed_reward(x, differing))]))
            for others in (usual, ("train/success", "train/return"))
        )
        """For the table and for the plots. Returns under different rewards are left out."""
        changed = changed_reward(metric.name, differing)
        self.warning = changed and f"{changed} differs, so these returns are not on one scale."

    def check_metric(self) -> None:
        if self.metric.name not in self.logged:
            raise unknown("metric", short(self.metric.name), map(short, self.logged))

    def _rank(self, group: Group) -> tuple[bool, float]:
        return group.state != "complete", self.metric.loss(
            mean_and_interval(group.finals(self.metric.name))[0]
        )

    @property
    def summary(self) -> str:
        runs, way = sum(len(group.members) for group in self.groups), self.metric.goal == "maximize"
        groups = f" in {len(self.groups):,} groups" if runs > len(self.groups) > 1 else ""
        failed = f"; {len(self.failed):,} failed" * bool(self.failed)
        ranked = f"{'highest' if way else 'lowest'} {short(self.metric.name)} first"
        return f"{counted(runs, 'run')}{groups}, {ranked}{failed}."

    @property
    def verdict(self) -> str:
        """Which settings mattered, in a sentence."""
        if not self.influences:
            return "These runs are too few, or too alike, to tell which settings matter."
        if clear := [f"{each.setting} ({each.share:.0%})" for each in self.influences if each.clear]:
            return f"Beyond chance, {short(self.metric.name)} depends on {', '.join(clear)}."
        strongest = self.influences[0]
        return "No setting stands out from chance." + f" The strongest is {strongest.setting}." * (
            strongest.share > 0
        )

    def label(self, group: Group) -> str:
        """For a legend."""
        own = [f"{name}={brief(group.settings[name])}" for name in self.settings if name in group.settings]
        return " ".join(own) if own and len(" ".join(own)) <= 48 else group.name

    def data(self) -> dict[str, Any]:
        """What `spadework compare --json` prints."""
        return {
            "metric": short(self.metric.name),
            "goal": self.metric.goal,
            "groups": list(map(self._row, self.groups)),
            "importance": [
                {"setting": x.setting, "share": x.share, "chance": x.chance} for x in self.influences
            ],
            "failed": [{"path": str(member.path), "error": member.error} for member in self.failed],
        }

    def _row(self, group: Group) -> dict[str, Any]:
        row = {
            "name": group.name,
            "state": group.state,
            "runs": [str(member.path) for member in group.members],
            "seeds": len({member.seed for member in group.counted}),
            "steps": int(min(member.rows[-1]["steps"] for member in group.counted)),
            "settings": {name: group.settings[name] for name in self.settings if name in group.settings},
        }
        for name in self.metrics:
            row[short(name)], row[f"{short(name)}_interval"] = mean_and_interval(group.finals(name))
        return row

    def cells(self, rows: int | None = None, settings: int | None = None) -> list[list[str]]:
        """The table as text, with its heading, cut to so many rows and settings."""
        metrics, names = list(map(short, self.metrics)), self.settings[:settings]
        table = [["run", "seeds", "steps", *metrics, *names]]
        for row in map(self._row, self.groups[:rows]):
            name = row["name"] + f" ({row['state']})" * (row["state"] != "complete")
            figures = [_figure(metric, row[metric], row[f"{metric}_interval"]) for metric in metrics]
            own = [brief(row["settings"].get(name)) for name in names]
            table.append([name, str(row["seeds"]), f"{row['steps']:,}", *figures, *own])
        return table


def short(metric: str) -> str:
    return metric.removeprefix("eval/")


def _figure(metric: str, mean: float | None, interval: list[float] | None) -> str:
    if mean is None:
        return "-"
    if metric.endswith("_rate") and "/" not in metric:
        return f"{mean:.1%}" + (f" ±{100 * (interval[1] - mean):.1f}" if interval else "")
    return brief(mean) + (f" ±{brief(float(f'{interval[1] - mean:.2g}'))}" if interval else "")
