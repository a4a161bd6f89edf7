"""Searching each piece until it is finished or the effort is spent.

A try that fails is not thrown away. The next starts from a little before the point where it went wrong,
with other weights, and from further and further back for as long as that does not help.
"""

import math
import time
from collections.abc import Callable
from threading import Event

import numpy as np

from spadework.tasks.earthworks.planner.beam import Budget, Line, beam, finished, merit, state_after
from spadework.tasks.earthworks.planner.piece import Piece
from spadework.tasks.earthworks.planner.settings import PlannerSettings
from spadework.tasks.earthworks.planner.weights import CRAMPED, OPEN, RESCUE, WIDE, Weights

# Effort is counted in states of a 64 x 64 site, not in seconds, so that it always gives the same plan.
FIRST_TRY, BRIEF_TRY = 5000, 2400
PER_UNIT = 180  # of soil in a piece, for all its tries
MOST = 400_000  # for one piece, and for all the pieces of a site that are never finished
WIDTHS = 16, 200
RETRIES = 40
HURRIED = 6  # further tries at a plan that is complete but has too many actions


class Solver:
    """The search for one site."""

    def __init__(self, settings: PlannerSettings, seed: int, cancelled: Event) -> None:
        self.settings, self.seed, self.cancelled = settings, seed, cancelled
        self.deadline = time.monotonic() + (settings.seconds or math.inf)
        self.first_try = FIRST_TRY
        self.retries = math.ceil(RETRIES * settings.effort**0.5)
        self.spent = self.wasted = 0.0

    @property
    def timed_out(self) -> bool:
        return time.monotonic() > self.deadline or self.cancelled.is_set()

    @property
    def hopeful(self) -> bool:
        """Whether second tries are still worth their time."""
        return self.wasted < MOST * self.settings.effort and not self.timed_out

    def brief(self) -> "Solver":
        """A solver with the same deadline that gives up sooner."""
        solver = Solver(self.settings, self.seed, self.cancelled)
        solver.deadline, solver.first_try, solver.retries = self.deadline, BRIEF_TRY, 2
        return solver

    def solve(self, piece: Piece, actions: float, finish: Callable[[Line], bool]) -> Line | None:
        """The best line of nodes found, within `actions` if that can be done.

        Each unfinished line is offered to `finish`. If that takes it and does the rest, the answer is None.
        """
        self.piece, self.tries, self.spent = piece, 0, 0.0
        self.budget = min(4 * self.first_try + PER_UNIT * int(piece.root["soil"][0]), MOST)
        styles = [CRAMPED] if piece.cramped else [WIDE, CRAMPED] if piece.wide else [OPEN, WIDE, CRAMPED]
        # Against the clock, a rough plan comes first, so that there is one when time is up.
        widths = (1 / 8, 1) if self.settings.seconds else (1,)
        best = _best(*(self._try([piece.root[0]], styles[0], wider) for wider in widths))
        sound, back = _sound(best), 0
        for number in range(1, self.retries + 1):
            if finished(best[-1]) or not self._may_retry:
                break
            style = styles[number % len(styles)] if back else styles[0] | RESCUE
            wider = 1 if piece.cramped else min(1.1**number, 3)
            line = self._try(sound[: max(len(sound) - back, 1)], style, wider)
            if not finished(line[-1]) and finish(line):
                return None
            best = _best(best, line)
            if _sound(line)[-1]["left"] < 0.95 * sound[-1]["left"] or back >= len(sound):
                sound, back = _sound(line), 0
            else:
                calm = max((i for i, node in enumerate(sound) if not node["stuck"]), default=0)
                back = max(2 * back + 4, min(len(sound) - calm, len(sound) // 3))
        if finished(best[-1]):
            return self._hurry(best, actions)
        best = _best(best, self._try(best, styles[0] | RESCUE, salvage=True))
        self.wasted += self.spent
        return best

    @property
    def _may_retry(self) -> bool:
        return self.hopeful and self.spent < self.budget * self.settings.effort

    def _hurry(self, best: Line, actions: float) -> Line:
        for number in range(HURRIED):
            if not (actions < best[-1]["actions"] < 2 * actions and self._may_retry):
                break
            style = (WIDE if self.piece.wide else OPEN) | {"action": 0.1}
            line = self._try([self.piece.root[0]], style, 2 * 1.2**number)
            if finished(line[-1]) and line[-1]["actions"] < best[-1]["actions"]:
                best = line
        return best

    def _try(self, line: Line, style: Weights, wider: float = 1, salvage: bool = False) -> Line:
        """Search on from the end of a line."""
        piece, settings, window = self.piece, self.settings, self.piece.window
        size = max(1.0, window.words / 128)
        rounds = 10 + 6 * piece.root["left"][0] / window.board.sizes["sector"]
        width = settings.effort * wider * float(np.clip(self.first_try / rounds / math.sqrt(size), *WIDTHS))
        # A try may go on while it makes progress, up to a limit that a plan needs however low the effort.
        states = self.budget * max(settings.effort, 1) / size / (2 if self.hopeful and not salvage else 8)
        noise = 0.5 if self.tries or self.seed else 0.0
        weights = style | {
            "travel": settings.travel_weight,
            "noise": noise,
            "seed": self.seed * 1024 + self.tries,
        }
        root = np.array([line[-1]])
        root["parent"] = -1
        budget = Budget(max(2, round(width)), max(states, 20 * rounds), lambda: self.timed_out, salvage)
        found, states = beam(window, state_after(window, piece.state, line), root, weights, budget)
        self.tries, self.spent = self.tries + 1, self.spent + (states + 100) * size
        return [*line, *found[1:]] if len(line) > 1 else found


def _best(*lines: Line) -> Line:
    return min(lines, key=lambda line: merit(line[-1]))


def _sound(line: Line) -> Line:
    """A line up to its last node with a way out and no more work cut off than at first."""
    good = [i for i, node in enumerate(line) if node["way_out"] and node["lost"] <= line[0]["lost"]]
    return line[: max(good, default=0) + 1]
