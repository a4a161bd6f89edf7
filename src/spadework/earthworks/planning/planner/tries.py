"""Searching each part of the work several times, and keeping the best."""

import math
import time

import numpy as np
from pydantic import Field

from spadework.core.settings import Settings
from spadework.earthworks.planning.planner.operations import LIFT_MARGIN, forwards
from spadework.earthworks.planning.planner.sequence import Search

TRIES = 5  # searches of a part of the work, at an effort of 1
BUDGET = 100  # set-ups in those, after which no other is begun unless work is left


class JobPlannerSettings(Settings):
    effort: float = Field(1.0, gt=0, le=100, description="scales the number of searches that are compared")
    seconds: float | None = Field(None, gt=0, description="after which no further search is begun")


class Tries:
    def __init__(self, settings: JobPlannerSettings, seed: int) -> None:
        self.effort, self.rng = settings.effort, np.random.default_rng(seed)
        self.deadline, self.setups = time.monotonic() + (settings.seconds or math.inf), 0

    def all_parts(self, search: Search) -> Search:
        """Finish one part of the work before going on to the nearest other, and go round again while that helps."""
        parts, count = search.cut.part, -1
        for attempts in (math.ceil(TRIES * self.effort), *[1] * len(np.unique(parts))):
            if count == (count := len(search.stops)):
                break
            waiting = search.cut.needed.copy()
            while (first := search.nearest(waiting)) is not None:
                search = self._best(search, parts == parts[first], attempts)
                waiting &= parts != parts[first]
        return search

    def _best(self, start: Search, part: np.ndarray, attempts: int) -> Search:
        """That which leaves least, then rehandles least, then has the fewest set-ups."""
        cut, results, setups = start.cut, list[tuple[tuple[float, ...], Search]](), 0
        is_pit = cut.volume[part & ~cut.narrow].sum() > cut.volume[part].sum() / 2
        while len(results) < attempts:
            search, rehandled = start.copy(), 0.0
            if search.casting and len(results) >= min(2, attempts - 1) > 0 and results[0][0][0]:
                search.casting.rehandling = True
                search.cut.reach = (cut.reach - cut.cells.job.clearances.spoil_to_pit - cut.slop - LIFT_MARGIN).clip(0)
            search.run(part, self._weights(search, first=not results))
            stops, left = search.stops[len(start.stops) :], search.cut.open & part & cut.needed
            if search.casting:
                operations, unplaced = forwards(search.yard, stops)
                rehandled = sum(each["bank_m3"] for each in operations if each["kind"] == "rehandle")
                left, search.casting.rehandling, search.cut.reach = left | unplaced, False, cut.reach
            results.append(((round(cut.volume[left].sum(), 2), rehandled, len(stops)), search))
            setups, self.setups = setups + len(stops), self.setups + len(stops)
            (least, twice, fewest), _ = results[0] = min(results, key=lambda result: result[0])
            spent = max(setups, self.setups / 5) > BUDGET * self.effort * (4 if least else 1)
            if spent or time.monotonic() > self.deadline or not stops or not (least or (is_pit and fewest > 1 and not twice)):
                break
        return results[0][1]

    def _weights(self, search: Search, first: bool) -> np.ndarray:
        """Area counts, not volume, since shallow edges left over cost as many set-ups as deep ones. Each search
        leans to one side of a pit, so as to sweep it and leave no slivers: the first to the machine's."""
        work, (side, lean) = search.yard.cells.work, self.rng.uniform((0, 0), (2 * math.pi, 0.2))
        along = (work.xy - search.position) @ (math.sin(side), math.cos(side))
        if first:
            along, lean = -np.hypot(*(work.xy - search.position).T) * ~search.cut.narrow, 0.1
        return np.exp((lean * along).clip(-300, 300)) * (work.cut / np.maximum(work.depth, 1e-3)).clip(0, 1)
