"""Searching each subproblem until it is finished or the effort is spent.

After a try that fails, the next starts from a little before the point where it went wrong, and from further
and further back while that does not help. A repair of the end adds many actions, so it is the last resort.
"""

import math
import time

import numpy as np

from spadework.earthworks.grid.planner.beam import Budget, Line, beam, finished, merit, state_after
from spadework.earthworks.grid.planner.lanes import find_lane
from spadework.earthworks.grid.planner.portfolio import Runner
from spadework.earthworks.grid.planner.settings import PlannerSettings
from spadework.earthworks.grid.planner.subproblem import Subproblem
from spadework.earthworks.grid.planner.weights import (
    AFIELD,
    CRAMPED,
    OPEN,
    REPAIR,
    RESCUE,
    SCATTER,
    WIDE,
    Weights,
)

# Effort is counted in states of a 64 x 64 site, not in seconds, so that it always gives the same plan.
FIRST_TRY = 5000
PER_UNIT = 180  # of soil in a subproblem, for all its tries
HARD = 30_000  # a subproblem that takes more calls in the second search
MOST = 400_000  # for one subproblem, and for all the subproblems of a site that are never finished
WIDTHS = 16, 200
NARROW = 8  # for long subproblems and repairs, where many narrow tries finish sooner than a few wide ones
RETRIES = 40
HURRIED = 6  # further tries at a plan that is complete but has too many actions
NEARLY = 2  # sectors of work that a repair takes on
LEG = 30  # the cost, in digs, after which a repair chooses its lane again
STALLS = 4  # legs in a row that may bring no progress


class Solver:
    """One search of one site."""

    def __init__(self, settings: PlannerSettings, seed: int, runner: Runner, deadline: float) -> None:
        self.settings, self.seed, self.deadline = settings, seed + runner.number, deadline
        self.portfolio, self.second = runner.portfolio, runner.number > 0
        self.clock, self.spent, self.wasted = runner.clock, 0.0, 0.0
        """Effort: on the site, on this subproblem, and on subproblems that were not finished."""

    @property
    def timed_out(self) -> bool:
        return time.monotonic() > self.deadline or self.portfolio.lost(self.clock)

    @property
    def hopeful(self) -> bool:
        """Whether second tries are still worth their time."""
        return self.wasted < MOST * self.settings.effort and not self.timed_out

    def solve(self, subproblem: Subproblem, actions: int) -> Line:
        """The best line of nodes found, within `actions` if that can be done."""
        self.subproblem, self.tries, self.spent = subproblem, 0, 0.0
        self.budget = min(4 * FIRST_TRY + PER_UNIT * int(subproblem.root["soil"][0]), MOST)
        styles = [WIDE, CRAMPED] if subproblem.wide else [OPEN, WIDE, CRAMPED]
        if subproblem.long:
            styles = [
                style | SCATTER for style in ([CRAMPED] if subproblem.cramped or self.second else styles)
            ]
            self.portfolio.call_second(self.clock)
        # Against the clock, a rough plan comes first, so that there is one when time is up.
        widths = (1 / 8, 1) if self.settings.seconds and not subproblem.long else (1,)
        best = _best(*(self._try([subproblem.root[0]], styles[0], wider) for wider in widths))
        sound, back = _sound(best), 0
        for number in range(1, math.ceil(RETRIES * self.settings.effort**0.5) + 1):
            if finished(best[-1]) or not self._may_retry:
                break
            if self.spent > HARD:
                self.portfolio.call_second(self.clock)
            style = styles[number % len(styles)] if back else styles[0] | RESCUE
            wider = 1 if subproblem.long else min(1.1**number, 3)
            line = self._try(sound[: max(len(sound) - back, 1)], style, wider)
            best = _best(best, line)
            if _sound(line)[-1]["left"] < 0.95 * sound[-1]["left"] or back >= len(sound):
                sound, back = _sound(line), 0
            else:
                calm = max((i for i, node in enumerate(sound) if not node["stuck"]), default=0)
                back = max(2 * back + 4, min(len(sound) - calm, len(sound) // 3))
        if finished(best[-1]):
            return self._hurry(best, actions)
        best = _best(best, self._try(best, styles[0] | RESCUE, salvage=True))
        best = _best(best, self._repair(best))
        if not finished(best[-1]):
            self.wasted += self.spent
        return best

    @property
    def _may_retry(self) -> bool:
        return self.hopeful and self.spent < self.budget * self.settings.effort

    def _hurry(self, best: Line, actions: int) -> Line:
        for number in range(HURRIED):
            if not (actions < best[-1]["actions"] < 2 * actions and self._may_retry):
                break
            style = (WIDE if self.subproblem.wide else OPEN) | {"action": 0.1}
            line = self._try([self.subproblem.root[0]], style, 2 * 1.2**number)
            if finished(line[-1]) and line[-1]["actions"] < best[-1]["actions"]:
                best = line
        return best

    def _try(self, line: Line, style: Weights, wider: float = 1, salvage: bool = False) -> Line:
        """Search on from the end of a line."""
        subproblem, effort, window = self.subproblem, self.settings.effort, self.subproblem.window
        rounds = 10 + 6 * subproblem.root["left"][0] / window.grid.sizes["sector"]
        width = (
            NARROW
            if subproblem.long
            else float(np.clip(FIRST_TRY / rounds / math.sqrt(window.size), *WIDTHS))
        )
        # A try may go on while it makes progress, up to a limit that a plan needs however low the effort.
        states = self.budget * max(effort, 1) / window.size / (2 if self.hopeful and not salvage else 8)
        budget = Budget(max(2, round(effort * wider * width)), max(states, 20 * rounds), salvage)
        found = self._search(state_after(window, subproblem.state, line), np.array([line[-1]]), style, budget)
        return [*line, *found[1:]] if len(line) > 1 else found

    def _repair(self, line: Line) -> Line:
        """Go on from near the end by clearing a lane through the spoil, to one station after another."""
        subproblem, window, end = self.subproblem, self.subproblem.window, line[-1]
        if finished(end) or end["lost"] or end["left"] > NEARLY * window.grid.sizes["sector"]:
            return line
        best, state, stalls, lowest = line, state_after(window, subproblem.state, line), 0, math.inf
        until = self.spent + self.budget / 16 + FIRST_TRY
        while not finished(end) and stalls < STALLS and self.spent < until and not self.timed_out:
            heights, root = subproblem.heights_in(state), np.array([end])
            lane = find_lane(window, heights, window.pose(end), subproblem.work(heights), subproblem.exits)
            subproblem.aim(root, heights, window.roads.around(lane, stalls // 2))
            if stalls % 2:
                found = self._search(state, root, AFIELD, Budget(NARROW // 2, leg=LEG / 4))
            else:
                found = self._search(state, root, REPAIR, Budget(NARROW, leg=LEG))
            state, line, end = state_after(window, state, found), [*line, *found[1:]], found[-1]
            if merit(end) < merit(best[-1]):
                best, stalls, lowest = line, 0, math.inf
            elif end["ahead"] + end["penalty"] < lowest - 1:
                stalls, lowest = 0, end["ahead"] + end["penalty"]
            else:
                stalls += 1
        subproblem.aim(subproblem.root, subproblem.heights)
        return best

    def _search(self, state: np.ndarray, root: np.ndarray, style: Weights, budget: Budget) -> Line:
        window, began = self.subproblem.window, self.clock
        weights = style | {
            "travel": self.settings.travel_weight * style["travel"],
            "noise": 0.5 if self.tries or self.seed else 0.0,
            "seed": self.seed * 1024 + self.tries,
        }

        def stopped(states: int) -> bool:
            self.clock = began + states * window.size
            return self.timed_out

        found, states = beam(window, state, root, weights, budget, stopped)
        effort = (states + 100) * window.size
        self.tries, self.spent, self.clock = self.tries + 1, self.spent + effort, began + effort
        return found


def _best(*lines: Line) -> Line:
    return min(lines, key=lambda line: merit(line[-1]))


def _sound(line: Line) -> Line:
    """A line up to its last node with a way out and no more work cut off than at first."""
    good = [i for i, node in enumerate(line) if node["way_out"] and node["lost"] <= line[0]["lost"]]
    return line[: max(good, default=0) + 1]
