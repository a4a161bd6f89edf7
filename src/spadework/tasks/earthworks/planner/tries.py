"""Searching a piece until it is finished or the effort is spent.

A try that fails is not thrown away. The next starts from a little before the point where it went wrong,
with other weights, and from further and further back for as long as that does not help.
"""

import math
import time
from itertools import count

import numpy as np

from spadework.tasks.earthworks.planner.beam import Line, beam, finished, merit, state_after
from spadework.tasks.earthworks.planner.piece import Piece
from spadework.tasks.earthworks.planner.settings import PlannerSettings
from spadework.tasks.earthworks.planner.weights import CRAMPED, OPEN, WIDE, Weights

# Effort is counted in states of a 64 x 64 site, so that it gives the same plan on any computer.
FIRST_TRY = 2400
PER_TILE = 150  # for all tries together
WIDTHS = 12, 200
HURRIED = 3  # further tries at a plan that is complete but has too many actions


class _Tries:
    def __init__(self, piece: Piece, settings: PlannerSettings, seed: int, deadline: float) -> None:
        self.piece, self.settings, self.seed, self.deadline = piece, settings, seed, deadline
        self.size = max(1.0, piece.window.words / 128)
        rounds = 10 + 6 * piece.root["left"][0] / piece.window.board.sizes["sector"]
        self.width = settings.effort * float(np.clip(FIRST_TRY / rounds / math.sqrt(self.size), *WIDTHS))
        self.budget = settings.effort * (4 * FIRST_TRY + PER_TILE * int(piece.root["soil"][0]))
        self.number = count()

    @property
    def spent(self) -> bool:
        return self.budget <= 0 or time.monotonic() > self.deadline

    def __call__(self, line: Line, weights: Weights, wider: float = 1, salvage: bool = False) -> Line:
        """Search on from the end of a line."""
        piece, number = self.piece, next(self.number)
        weights = weights | {"travel": self.settings.travel_weight, "seed": self.seed * 1024 + number}
        weights["noise"] = 0.5 if number or self.seed else 0.0
        root = np.array([line[-1]])
        root["parent"] = -1
        state = state_after(piece.window, piece.state, line)
        width = max(2, round(self.width * wider))
        found, states = beam(piece.window, state, root, weights, width, self.deadline, salvage)
        self.budget -= (states + 100) * self.size
        return [*line, *found[1:]] if len(line) > 1 else found


def solve(piece: Piece, settings: PlannerSettings, seed: int, deadline: float, actions: float) -> Line:
    """The best line of nodes found, within `actions` if that can be done."""
    attempt, start = _Tries(piece, settings, seed, deadline), [piece.root[0]]
    styles = [CRAMPED, WIDE] if piece.cramped else [WIDE, CRAMPED] if piece.wide else [OPEN, WIDE, CRAMPED]
    best = attempt(start, styles[0])
    sound, back = _sound(best), 0
    for number in count(1):
        if finished(best[-1]) or attempt.spent:
            break
        line = attempt(sound[: max(len(sound) - back, 1)], styles[number % len(styles)], min(1.1**number, 3))
        best = min(best, line, key=lambda each: merit(each[-1]))
        if _sound(line)[-1]["left"] < 0.95 * sound[-1]["left"] or back >= len(sound):
            sound, back = _sound(line), 0
        else:
            back = 2 * back + 3
    if not finished(best[-1]):
        return min(best, attempt(best, styles[0], salvage=True), key=lambda each: merit(each[-1]))

    for number in range(HURRIED):
        if not actions < best[-1]["actions"] < 2 * actions or attempt.spent:
            break
        line = attempt(start, (WIDE if piece.wide else OPEN) | {"action": 0.1}, 2 * 1.5**number)
        if finished(line[-1]) and line[-1]["actions"] < best[-1]["actions"]:
            best = line
    return best


def _sound(line: Line) -> Line:
    """A line up to its last node with a way out and no more work cut off than at first."""
    last = max(
        (i for i, node in enumerate(line) if node["way_out"] and node["lost"] <= line[0]["lost"]), default=0
    )
    return line[: last + 1]
