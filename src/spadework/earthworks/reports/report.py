"""A plan of either kind as every report and export sees it: a job in metres, a verdict and steps."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import shapely

from spadework.earthworks.grid.plans.check import Fault, first_fault
from spadework.earthworks.grid.plans.operations import as_job_plan
from spadework.earthworks.grid.plans.plan import BENCHMARK_NOTICE, Plan
from spadework.earthworks.model.finding import Finding
from spadework.earthworks.planning.check.verdict import RULES, Heap, Leftover, RuleResult, Verdict
from spadework.earthworks.planning.plan import JobPlan
from spadework.earthworks.reports.grid_plans import GridPlan
from spadework.earthworks.reports.steps import Step, job_steps
from spadework.utils.words import counted

AnyPlan = Plan | JobPlan


class Report:
    def __init__(self, plan: AnyPlan, fault: Fault | None = None) -> None:
        self.plan = plan if isinstance(plan, JobPlan) else as_job_plan(plan)
        self.grid = None if isinstance(plan, JobPlan) else GridPlan(plan)
        self.fault = None if isinstance(plan, JobPlan) else fault or first_fault(plan)
        self.notice = "" if isinstance(plan, JobPlan) or plan.on_site else BENCHMARK_NOTICE
        self.job = self.plan.job
        self.boundary: shapely.Geometry = self.job.site.boundary

    @cached_property
    def verdict(self) -> Verdict:
        verdict = self._by_benchmark_rules(self.grid) if self.grid and self.notice else self.plan.verdict
        if not self.fault:
            return verdict
        step = next((each for each in self.steps if self.fault.step in (each.actions or ())), None)
        where = f"at step {step.number} (action {self.fault.step}), " if step else ""
        place = step and step.position.tolist()
        found = Finding(
            rule=self.fault.rule, severity="error", message=where + self.fault.message, place=place
        )
        return replace(verdict, findings=(found, *verdict.findings))

    @property
    def headline(self) -> str:
        return self.verdict.headline + ", by the benchmark's rules only" * bool(self.notice)

    @property
    def title(self) -> str:
        return self.job.title.heading or "job"

    @cached_property
    def steps(self) -> list[Step]:
        steps = self.grid.steps() if self.grid else job_steps(self.plan)
        return [replace(step, number=number) for number, step in enumerate(steps, 1)]

    @cached_property
    def setups(self) -> list[Step]:
        """The first step at each set-up, in order."""
        first: dict[int | None, Step] = {}
        for step in self.steps:
            first.setdefault(step.setup, step)
        return [step for setup, step in first.items() if setup]

    @cached_property
    def totals(self) -> dict[str, Any]:
        figures = self.verdict.figures
        if self.grid:
            return figures | self.grid.totals()
        tiles_left = 0 if self.verdict.complete else None
        moved = {"moved_twice_m3": figures["rehandled_m3"], "piles_moved_m3": 0.0, "tiles_left": tiles_left}
        return figures | moved

    @cached_property
    def heaps(self) -> list[Heap]:
        return list(self.grid.heaps() if self.grid else self.verdict.heaps)

    @property
    def left(self) -> list[Leftover]:
        """A plan on the grid leaves whole tiles, and on site perhaps also what its tiles do not cover."""
        tiles = self.plan.causes if self.grid else ()
        causes = {each.cause for each in tiles}
        return [*tiles, *(each for each in self.verdict.left if each.cause not in causes)]

    def summary(self) -> dict[str, Any]:
        """The verdict as `--json` gives it, with the programme of a plan in metres."""
        return self.verdict.summary() | ({} if self.grid else {"programme": self.plan.programme.summary()})

    def first_error(self) -> Fault | None:
        """Its `step` is an index into the plan's operations or, on the grid, into its actions."""
        error = next((each for each in self.verdict.findings if each.severity == "error"), None)
        if self.fault or not error:
            return self.fault
        step = self.step_of(error) if self.grid else None
        return Fault(
            step.actions[-1] if step and step.actions else error.operation, error.rule, error.message
        )

    def step_of(self, finding: Finding) -> Step | None:
        steps = None if finding.operation is None else self._steps_by_operation.get(finding.operation)
        return steps[-1 if finding.rule == "spoil" else 0] if steps else None

    @cached_property
    def _steps_by_operation(self) -> dict[int | None, list[Step]]:
        found: dict[int | None, list[Step]] = {}
        for step in self.steps:
            for operation in step.operations:
                found.setdefault(operation, []).append(step)
        return found

    def _by_benchmark_rules(self, grid: GridPlan) -> Verdict:
        left = self.plan.causes
        rules = [
            RuleResult("benchmark", "fails", self.fault.message)
            if self.fault
            else RuleResult("benchmark", "passes", "every action is legal on the grid"),
            *(RuleResult(rule, "not checked", "") for rule in RULES[1:]),
        ]
        notes = (each.model_copy(update={"severity": "warning"}) for each in self.job.findings)
        if not (left or grid.plan.complete):
            bucket = grid.site.outline(grid.plan.route[-1:, :2])
            volume = int(grid.plan.replay.loaded[-1]) * grid.site.unit_m3
            left = (Leftover(area=bucket, bank_m3=volume, cause="the last load is still in the bucket"),)
        figures = {"left_m3": sum(each.bank_m3 for each in left)}
        return Verdict(
            (*_unfinished(grid, left), *notes), tuple(rules), figures, left, (), tuple(grid.heaps())
        )


def _unfinished(grid: GridPlan, left: tuple[Leftover, ...]) -> Iterator[Finding]:
    for each in left:
        tiles = counted(len(grid.plan.left.get(each.cause, ())), "tile")
        size = f"{tiles} ({each.area.area:,.1f} m², {each.bank_m3:,.1f} m³) left: " if grid.plan.left else ""
        place = each.area.point_on_surface().coords[0]
        yield Finding(rule="finished", severity="error", message=size + each.cause, place=place)
