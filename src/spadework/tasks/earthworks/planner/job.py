"""A whole site, piece by piece, so that time and memory follow the job and not the size of the site."""

import copy
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, cached_property
from threading import Event

import numpy as np

from spadework.core.errors import SpadeworkError
from spadework.tasks.earthworks.machine import Machine
from spadework.tasks.earthworks.planner import board as at
from spadework.tasks.earthworks.planner.beam import Line, actions_of
from spadework.tasks.earthworks.planner.piece import Piece
from spadework.tasks.earthworks.planner.prospects import (
    in_reach,
    in_reach_now,
    reasons,
    roads_for,
    spoil_ground,
)
from spadework.tasks.earthworks.planner.settings import PlannerSettings
from spadework.tasks.earthworks.planner.tries import Solver
from spadework.tasks.earthworks.planner.window import Box, Fixed, Window, span
from spadework.tasks.earthworks.plans.check import first_fault
from spadework.tasks.earthworks.plans.document import Limits
from spadework.tasks.earthworks.plans.plan import BUDGET_SPENT, Plan, make_plan
from spadework.tasks.earthworks.plans.replay import Pose, unfinished_tiles
from spadework.tasks.earthworks.plans.roads import Roads
from spadework.tasks.earthworks.site import Site

VISITS = 3
HEAD_START = 3.0  # seconds
# In reaches of the arm.
WHOLE = 9.5  # a site of this side is searched in one window
PIECE = 6.0  # the most work in one piece, across
MARGIN = 3.3  # ground kept round a piece, for standing, spoil and the way past it


def plan_site(site: Site, machine: Machine, settings: PlannerSettings, seed: int) -> Plan:
    """A search that spends its effort without finishing is followed by one with another seed.

    Where the first is slow, the second starts early on another core. That changes the wait, never the plan.
    """
    site.check_work()
    roads, needed, cancelled = roads_for(site, machine, seed), Event(), Event()
    if settings.seconds:
        _compile()
        return _search(roads, Solver(settings, seed, cancelled))

    def again() -> Plan | None:
        needed.wait(HEAD_START)
        return None if cancelled.is_set() else _search(roads, Solver(settings, seed + 1, cancelled))

    with ThreadPoolExecutor(1) as pool:
        second = pool.submit(again)
        try:
            plan = _search(roads, Solver(settings, seed, cancelled))
            if BUDGET_SPENT not in plan.left:
                return plan
            needed.set()
            return min(plan, second.result() or plan, key=lambda each: sum(map(len, each.left.values())))
        finally:
            cancelled.set()
            needed.set()


def _search(roads: Roads, solver: Solver) -> Plan:
    job = _Job(roads, solver)
    job.run()
    limits = Limits(max_pile=solver.settings.max_pile, way_out=job.can_leave)
    plan = make_plan(roads.site, roads.tables.machine, roads.start, job.actions, limits)
    if fault := first_fault(plan):
        raise SpadeworkError(f"the planner's own plan fails its check, which is a bug in spadework: {fault}")
    return replace(plan, left=reasons(job.roads, job.heights, job.pose, job.max_pile, job.solver.timed_out))


@cache
def _compile() -> None:
    """Plan one dig, so that a time budget is not spent on compiling."""
    target = np.zeros((32, 32), int)
    target[16, 26] = -1
    plan_site(Site(target, target > 0, target <= 0, start=(16, 16, 0, 0)), Machine(), PlannerSettings(), 0)


class _Job:
    def __init__(self, roads: Roads, solver: Solver) -> None:
        site, settings = roads.site, solver.settings
        self.site, self.roads, self.solver = site, roads, solver
        self.fixed, self.reach = Fixed.of(roads), roads.tables.max_reach
        self.heights = site.heights.copy()
        self.pose: Pose = (*roads.start, 0)
        self.actions: list[int] = []
        self.max_pile = settings.max_pile
        if site.survey:
            self.max_pile = min(self.max_pile, site.survey.clearances.pile_units(site.survey.depth))
        # A machine that is walled in from the start cannot be asked to leave.
        self.way_out = settings.way_out and roads.can_leave(np.minimum(site.heights, 0), *roads.start[:3])
        self.can_leave = self.way_out and roads.can_leave(site.heights, *roads.start[:3])
        self.exits = roads.mask(roads.exits) if self.way_out else np.ones(site.shape, bool)
        self.barred = roads.no_dig & roads.grid.board(site.to_dig)

    def run(self) -> None:
        reached = in_reach(self.roads, self.heights, self.pose)
        keep = spoil_ground(self.roads) & reached
        if self.barred:
            reached &= (self.site.target >= 0) | in_reach(
                self.roads, self.heights, self.pose, None, self.barred
            )
        if not (self.max_pile and keep.any()):
            return
        if math.prod(self.site.shape) <= (WHOLE * self.reach) ** 2:
            if (work := unfinished_tiles(self.site, self.heights) & reached).any():
                self._work(self.whole, self.pose, [], work, self.exits, keep)
            return
        self._visit_all(reached, keep, first=1)

    def _visit_all(self, tiles: np.ndarray, keep: np.ndarray, first: int) -> None:
        """What one visit leaves gets another, from wherever the machine then is and with twice the margin."""
        for visit in range(first, VISITS + 1):
            untried, before = tiles.copy(), len(self.actions)
            while (work := unfinished_tiles(self.site, self.heights) & untried).any():
                if self.solver.timed_out or not (visit == 1 or self.solver.hopeful):
                    return
                wanted = self._next_piece(work)
                self._visit(wanted, work, keep, visit)
                untried &= ~wanted
            if visit > 1 and len(self.actions) == before:
                return

    @cached_property
    def whole(self) -> Window:
        rows, cols = self.site.shape
        return self._window((slice(0, rows), slice(0, cols)))

    def _window(self, box: Box) -> Window:
        return Window(
            self.roads, self.fixed, box, self.max_pile, int(self.heights.max(initial=self.max_pile))
        )

    def _next_piece(self, work: np.ndarray) -> np.ndarray:
        """Work that hangs together, near the machine but far from the exit, so that the machine retreats."""
        tiles = np.argwhere(work)
        if np.ptp(tiles, axis=0).max() <= PIECE * self.reach:
            return work
        inland = np.minimum(tiles, np.subtract(self.site.shape, 1) - tiles).min(axis=1)
        if self.roads.goes_back:
            inland = np.hypot(*(tiles - self.roads.start[:2]).T)
        seed = tiles[np.argmin(np.hypot(*(tiles - self.pose[:2]).T) - 1.5 * inland)]
        piece = np.zeros_like(work)
        piece[tuple(seed)] = True
        while True:
            grown = work & self._around(piece, int(self.reach / 2))
            if (grown == piece).all() or np.ptp(np.argwhere(grown), axis=0).max() > PIECE * self.reach:
                return piece
            piece = grown

    def _visit(self, wanted: np.ndarray, work: np.ndarray, keep: np.ndarray, visit: int) -> None:
        """Drive into a window round a piece, and work it with the way on to the exit left open."""
        whole, state = self.whole, self.whole.state(self.heights)
        whole.put(at.A, self.roads.mask(self.roads.grid.swept([self.roads.grid.board(wanted)])))
        way = whole.drive(state, self.pose, -at.A)
        anchors = [np.argwhere(wanted), self._nearest_room(wanted, keep)]
        if way is None:  # piles bar the way, so the search must see them
            anchors.append(np.array([self.pose[:2]]))
        tiles, extra = np.vstack(anchors), int(MARGIN * min(visit, 2) * self.reach)
        (top, left), (bottom, right) = np.maximum(tiles.min(axis=0) - extra, 0), tiles.max(axis=0) + extra + 1
        rows, cols = self.site.shape
        window = self._window(
            (slice(int(top), min(int(bottom), rows)), slice(int(left), min(int(right), cols)))
        )
        inside = np.zeros(self.site.shape, bool)
        inside[window.box] = window.drivable

        poses = way[1] if way else [self.pose]
        pose = poses[max((i + 1 for i, each in enumerate(poses) if not inside[each[:2]]), default=0)]
        way = whole.drive(state, self.pose, whole.index(pose))
        assert way is not None
        pose = way[1][-1]
        wanted = wanted & in_reach(self.roads, self.heights, pose, inside)

        exits, reserved = self.exits.copy(), np.zeros(self.site.shape, bool)
        whole.put(at.A, self.exits)
        if out := whole.drive(state, pose, -at.A):
            last = next((i for i, each in enumerate(out[1][1:]) if not inside[each[:2]]), None)
            if last is not None:
                exits[out[1][last][:2]] = True
                reserved[tuple(np.array(out[1][last:]).T[:2])] = True
                reserved = self._around(reserved, span(self.roads) + 1)
        later = self._around(work & ~wanted, int(self.reach / 4))
        window.put(at.NO_SPOIL, self.fixed.no_spoil | reserved | later & ~self._around(wanted, 0))
        window.put(at.NO_DIG, self.fixed.no_dig | reserved)
        if wanted.any():
            self._work(window, pose, way[0], wanted, exits, keep & ~reserved & ~later, visit == 1)

    def _nearest_room(self, wanted: np.ndarray, keep: np.ndarray) -> np.ndarray:
        """Ground for a piece's spoil, where that is too far off for the margin to take it in."""
        tiles, room = np.argwhere(wanted), np.argwhere(keep & (self.heights == 0))
        gaps = np.maximum(tiles.min(axis=0) - room, room - tiles.max(axis=0)).max(axis=1)
        enough = np.searchsorted(np.bincount(np.maximum(gaps, 0)).cumsum(), len(tiles))
        return room[(gaps > 1.5 * self.reach) & (gaps <= enough)]

    def _around(self, mask: np.ndarray, tiles: int) -> np.ndarray:
        board = self.roads.grid.board(mask)
        while tiles > 0:
            step = min(tiles, int(self.reach))
            board = self.roads.near(board, np.argwhere(np.ones((2 * step + 1,) * 2)) - step)
            tiles -= step
        return self.roads.mask(board)

    def _work(
        self,
        window: Window,
        pose: Pose,
        approach: list[int],
        wanted: np.ndarray,
        exits: np.ndarray,
        keep: np.ndarray,
        revisit: bool = False,
    ) -> None:
        piece = Piece(window, self.heights, pose, wanted, exits, keep)
        spare = self.site.time_limit - len(self.actions) - len(approach)

        def finish(line: Line) -> bool:
            """Take a nearly finished line if the rest can be done by driving round, outside the window."""
            last = line[-1]
            if not (revisit and last["cut_off"] and last["left"] < 3 * window.board.sizes["sector"]):
                return False
            trial = copy.copy(self)
            trial.solver = self.solver.brief()
            trial._follow(piece, approach, line)
            tiles = wanted | (trial.heights > np.maximum(self.heights, 0))
            left = unfinished_tiles(self.site, trial.heights) & tiles
            if not in_reach_now(self.roads, trial.heights, trial.pose)[left].all():
                return False
            trial._visit_all(tiles, keep, first=2)
            tiles |= trial.heights > np.maximum(self.heights, 0)
            self.solver.spent += trial.solver.wasted
            if (unfinished_tiles(self.site, trial.heights) & tiles).any():
                return False
            vars(self).update(vars(trial) | {"solver": self.solver})
            return True

        if line := self.solver.solve(piece, math.inf if self.site.survey else spare, finish):
            self._follow(piece, approach, line)

    def _follow(self, piece: Piece, approach: list[int], line: Line) -> None:
        if len(line) == 1:
            return
        actions, pose, state = actions_of(piece.window, piece.state, piece.pose, line)
        heights = self.heights.copy()
        heights[piece.window.box] = piece.window.heights(state)
        # A window sees only the start of the way out, so the rest is tested here.
        can_leave = self.way_out and self.roads.can_leave(heights, *pose[:3])
        if can_leave or not self.can_leave:
            self.actions = self.actions + approach + actions
            self.heights, self.pose, self.can_leave = heights, pose, can_leave
