"""A surveyed site's clearances, measured along a plan with true outlines and none of the planner's tables."""

import math
from collections.abc import Iterator

import numpy as np
import shapely

from spadework.earthworks.grid.geometry import HEADINGS, Action, geometry
from spadework.earthworks.grid.plans import outlines
from spadework.earthworks.grid.plans.outlines import placed, squares, sweep, too_near
from spadework.earthworks.grid.plans.plan import Plan
from spadework.earthworks.grid.plans.replay import Work

Breach = tuple[str, str]  # the setting, and what went wrong


def first_breach(plan: Plan) -> tuple[int, str, str] | None:
    """The step, the setting and a message."""
    gauge, works = _Gauge(plan), {work.step: work for work in plan.replay.work}
    route = plan.route.tolist()
    for step, (action, before, after) in enumerate(zip(plan.actions, route, route[1:], strict=False)):
        row, col, base, cabin, _ = before
        if before[:3] != after[:3]:
            breaches = gauge.drive(row, col, base, after[0] - row, after[1] - col, after[2])
        elif step in works:
            breaches = gauge.work(row, col, base, (base + cabin) % HEADINGS, works[step])
        elif action in (Action.CABIN_LEFT, Action.CABIN_RIGHT):
            breaches = gauge.swing(row, col)
        else:
            continue
        if breach := next(breaches, None):
            return step, *breach
    return None


class _Gauge:
    def __init__(self, plan: Plan) -> None:
        assert plan.site.survey is not None
        self.site, self.margins, self.tile = plan.site, plan.site.survey.clearances, plan.site.tile_size
        self.tables = geometry(plan.machine, self.tile)
        self.structures, self.utilities = outlines.surroundings(plan.site)
        self.heights = plan.site.heights.copy()

    def drive(self, row: int, col: int, *move: int) -> Iterator[Breach]:
        outline = placed(sweep(self.tables, *move), row, col, self.tile)
        yield from self._keep("track_to_structure", "the machine", outline, "a structure", self.structures)
        yield from self._keep("track_to_pit", "the machine", outline, "the pit", -1)
        if not self.margins.cross_utilities:
            yield from self._keep("utility_buffer", "the machine", outline, "a utility", self.utilities)
        if too_near(outline, self._ground(outline, 0, 1), 0).any():
            yield "outline", "the machine runs into a pile"

    def swing(self, row: int, col: int) -> Iterator[Breach]:
        centre = placed(outlines.centre(self.tables), row, col, self.tile)
        radius = self.margins.tail_radius(self.tables.machine)
        for name, others in (("a structure", self.structures), ("a pile", self._ground(centre, radius, 1))):
            if too_near(centre, others, radius).any():
                gap = np.min(shapely.distance(centre, others))
                yield "tail_swing", f"the tail swings {radius:g} m, and {name} is {gap:.2f} m from the centre"

    def work(self, row: int, col: int, base: int, arm: int, work: Work) -> Iterator[Breach]:
        yield from self.drive(row, col, base)
        yield from self.swing(row, col)
        centre, ends = (np.array([col, row]) + 0.5) * self.tile, (work.tiles[:, ::-1] + 0.5) * self.tile
        lines = shapely.linestrings(np.stack([np.broadcast_to(centre, ends.shape), ends], axis=1))
        between = placed(outlines.approach(self.tables, arm), row, col, self.tile)
        if self.structures.intersects(between) or shapely.intersects(self.structures, lines).any():
            yield "arm", "a structure stands between the machine and its work"

        self.heights[tuple(work.tiles.T)] += work.change
        changed = shapely.multipolygons(squares(work.tiles, self.tile))
        if work.kind == "dig":
            yield from self._keep("utility_buffer", "the dig", changed, "a utility", self.utilities)
            yield from self._keep("spoil_to_pit", "the dig", changed, "spoil", 1)
        elif work.kind == "dump":
            yield from self._keep("spoil_to_structure", "spoil", changed, "a structure", self.structures)
            yield from self._keep("spoil_to_pit", "spoil", changed, "the pit", -1)
            yield from self._keep("utility_buffer", "spoil", changed, "a utility", self.utilities)
        yield from self.drive(row, col, base)
        yield from self.swing(row, col)

    def _keep(
        self, setting: str, subject: str, shape: shapely.Geometry, name: str, others: shapely.Geometry | int
    ) -> Iterator[Breach]:
        """`others` is a shape, or the sign of the heights to keep away from."""
        distance = getattr(self.margins, setting)
        if not distance and setting.startswith("spoil"):
            return  # tiles may touch
        near = self._ground(shape, distance, others) if isinstance(others, int) else others
        if too_near(near, shape, distance).any():
            gap = np.min(shapely.distance(near, shape))
            yield setting, f"{subject} comes {gap:.2f} m from {name}, and {setting} is {distance:g} m"

    def _ground(self, shape: shapely.Geometry, distance: float, sign: int) -> np.ndarray:
        """The outlines of the pits or piles that could be within `distance` of a shape."""
        left, top = (max(math.floor((low - distance) / self.tile) - 1, 0) for low in shape.bounds[:2])
        right, bottom = (max(math.floor((high + distance) / self.tile) + 1, 0) for high in shape.bounds[2:])
        found = np.argwhere(np.sign(self.heights[top:bottom, left:right]) == sign)
        return squares(found + np.array([top, left]), self.tile)
