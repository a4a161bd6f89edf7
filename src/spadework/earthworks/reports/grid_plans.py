"""What reports take from a plan's own tiles and actions, where it is a plan on the benchmark's grid."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import shapely

from spadework.earthworks.grid.geometry import compass
from spadework.earthworks.grid.plans.plan import Plan, Waypoint
from spadework.earthworks.grid.site_job import SiteInMetres
from spadework.earthworks.planning.check.verdict import Heap
from spadework.earthworks.reports.steps import Step

_WORKED_ON = {"dig": "dig", "lift": "pile", "dump": "dump_zone"}


class GridPlan:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.site = plan, SiteInMetres(plan.site)
        self.unit_height = self.site.drawing.depth * self.site.drawing.clearances.bulking
        """Metres that one unit of soil stands on one tile."""

    def steps(self) -> Iterator[Step]:
        plan, setups, operations = self.plan, dict[tuple[int, int], int](), self.plan.operations
        covered = range(0)
        for actions, work, leads_to_work in self._spans():
            row, col, base, cabin, _ = plan.route[actions.stop].tolist()
            poses = plan.route[actions.start : actions.stop + 1, :2]
            path = self.site.centres(poses[np.r_[True, np.diff(poses, axis=0).any(axis=1)]])
            volume = abs(int(work.change.sum())) * self.site.unit_m3 if work else 0.0
            if not (work and work.kind == "dump"):  # a dump is part of the operations that lift its load
                stop, rest = covered.stop + (len(path) > 1), volume
                while rest > self.site.unit_m3 / 2:
                    stop, rest = stop + 1, rest - operations[stop]["bank_m3"]
                covered = range(covered.stop, stop)
            yield Step(
                kind="drive" if not work else "rehandle" if work.kind == "lift" else work.kind,
                operations=covered,
                setup=setups.setdefault((row, col), len(setups) + 1) if leads_to_work else None,
                path=path,
                tracks=compass(base),
                arm=compass(base + cabin),
                area=self.site.outline(work.tiles) if work else shapely.Polygon(),
                volume=volume,
                pile=max(int(work.change.max()), 0) * self.unit_height if work else 0.0,
                depth=self.site.drawing.depth if work and work.kind == "dig" else 0.0,
                name=self._name(work) if work else "",
                tile=(row, col),
                actions=actions,
            )

    def totals(self) -> dict[str, float]:
        plan, metrics, volume = self.plan, self.plan.metrics, self.site.unit_m3
        found = plan.site.heights > 0  # soil of these piles is moved for the first time when it is lifted
        cleared = 0
        for work in plan.waypoints:
            at = tuple(work.tiles.T)
            if work.kind == "lift":
                cleared -= int(work.change[found[at]].sum())
                found[at] = False
        return {
            "dug_m3": metrics["soil_dug"] * volume,
            "moved_twice_m3": (metrics["soil_lifted"] - cleared) * volume,
            "piles_moved_m3": cleared * volume,
            "travel_m": metrics["travel_m"],
            "highest_pile_m": metrics["highest_pile"] * self.unit_height,
            "tiles_left": sum(map(len, plan.left.values())),
            "setups": len({work.pose[:2] for work in plan.waypoints}),
        }

    def heaps(self) -> Iterator[Heap]:
        """As they stand at the end, with vertical sides."""
        heights = self.plan.replay.heights
        tiles = np.argwhere(heights > 0)
        piles = shapely.get_parts(self.site.outline(tiles)) if len(tiles) else []
        inside, owners = shapely.STRtree(piles).query(shapely.points(self.site.centres(tiles)), "intersects")
        for index, pile in enumerate(piles):
            units = heights[tuple(tiles[inside[owners == index]].T)]
            yield Heap(pile, int(units.sum()) * self.site.unit_m3, int(units.max()) * self.unit_height)

    def _spans(self) -> Iterator[tuple[range, Waypoint | None, bool]]:
        """Each step's actions, its work if it has any, and whether there is work at its end."""
        plan, first = self.plan, 0
        moved = np.abs(np.diff(plan.route[:, :3], axis=0)).sum(axis=1)
        for work in (*plan.waypoints, None):
            last = work.step if work else len(plan.actions)
            if (moves := np.flatnonzero(moved[first:last])).size:
                stop = first + int(moves[-1]) + 1
                yield range(first, stop), None, work is not None
                first = stop
            if work:
                yield range(first, last + 1), work, True
                first = last + 1

    def _name(self, work: Waypoint) -> str:
        """That of the drawn shape that is dug, cleared or dumped on."""
        size, shapes = self.plan.site.tile_size, self.site.drawing.shapes
        _, hits = self._drawn.query(shapely.points((work.tiles[:, ::-1] + 0.5) * size), "dwithin", size / 2)
        names = (shapes[i].name for i in np.unique(hits) if shapes[i].role == _WORKED_ON[work.kind])
        return "; ".join(list(dict.fromkeys(filter(None, names)))[:3])

    @cached_property
    def _drawn(self) -> shapely.STRtree:
        return shapely.STRtree([shape.geometry() for shape in self.site.drawing.shapes])
