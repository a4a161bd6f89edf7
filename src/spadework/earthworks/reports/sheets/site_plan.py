"""The site and its work in plan: ground, hazards, excavations, heaps and what is left."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import compress
from typing import Any

import contourpy
import numpy as np
import shapely

from spadework.earthworks.model.job import Shape
from spadework.earthworks.model.machine import Truck
from spadework.earthworks.model.operation import TruckCall, shape_of
from spadework.earthworks.planning.design import Formation, Levels
from spadework.earthworks.planning.volumes import cut_depths
from spadework.earthworks.reports.equipment.surfaces import chainages
from spadework.earthworks.reports.layers import line_through, lines_of
from spadework.earthworks.reports.report import Report
from spadework.earthworks.reports.scales import round_down, trace_contours
from spadework.earthworks.reports.sheets.paper import FAINT, INK, RED, Paper, Pen
from spadework.earthworks.reports.sheets.view import View

BLUE, BROWN, GREEN, MAGENTA, TEAL = "#1446a0", "#8a5a1c", "#1d7a1d", "#c4157a", "#0b7c80"
PENS = {
    "cut": Pen(INK, 0.35, fill="#fbd9c0", key="Cut"),
    "fill": Pen(INK, 0.35, fill="#cfe2f5", key="Fill"),
    "floor": Pen(INK, 0.4, key="Edge of formation"),
    "crest": Pen(INK, 0.2, key="Crest or toe of batter"),
    "centre": Pen(FAINT, 0.13, (4, 0.8, 0.6, 0.8), key="Centre line"),
    "run": Pen(BLUE, 0.55, key="Run: work this way"),
    "set-up": Pen(BLUE, 0.2, key="Excavator stands here"),
    "haul": Pen("#9ccfcf", 0.13, fill="#e4f4f3", key="Haul route: keep clear"),
    "heap": Pen(BROWN, 0.35, fill="#efe0bf", key="Toe of heap"),
    "moved heap": Pen(BROWN, 0.25, (1.5, 1), key="Heap, moved later"),
    "stockpile": Pen(BROWN, 0.18, (3, 1), "#f7f3e3", key="Stockpile area"),
    "bay": Pen(TEAL, 0.35, hatch="#9ccfcf", key="Lorry bay"),
    "keep back": Pen(RED, 0.18, (1, 0.8), key="Keep tracks outside"),
    "hand dig": Pen(GREEN, 0.35, fill="#7fdc5a", hatch=GREEN, key="Hand dig only"),
    "left": Pen(RED, 0.4, fill="#f08a8a", hatch=RED, key="Left undone"),
    "utility": Pen(MAGENTA, 0.5, (3, 1), key="Buried service"),
    "exclusion": Pen(MAGENTA, 0.13, hatch="#e38cbb", key="Exclusion zone"),
    "no spoil": Pen("#9aa0a8", 0.13, hatch="#c9cdd2", key="No spoil"),
    "obstacle": Pen("#30353c", 0.35, fill="#aeb3ba", key="Obstacle: keep clear"),
    "boundary": Pen(INK, 0.5, (6, 1.2, 1, 1.2), key="Site boundary"),
    "contour": Pen("#c2a878", 0.13, key="Existing ground contour"),
}
_MAX_WAYS = 80  # of trucks, that make up the haul route
_SHORTEST = 30  # points of a contour; a shorter one is only the roughness of the ground
_SAMPLING = 1.2  # mm between the levels that contours are traced from


class SitePlan:
    def __init__(self, paper: Paper, report: Report, view: View) -> None:
        self.paper, self.report, self.view, self.area = paper, report, view, view.area
        self.job, self.design = report.job, report.plan.cells.design
        shown = shapely.intersects(self.area, self.design.extents)
        self.formations: list[Formation] = [self.design.formations[i] for i in np.flatnonzero(shown)]
        toes = np.array([heap.toe for heap in report.heaps], object)
        seen = shapely.intersects(self.area, toes) & (shapely.area(toes) * view.mm**2 > 0.5)
        self.heaps = list(compress(report.heaps, seen))
        self.used: set[str] = set()
        """The pens that have drawn anything."""

    def draw(self, pen: str, shapes: Iterable[shapely.Geometry | None], **changes: Any) -> None:
        """Shapes in the job's grid. A point, such as a tree, gets a dot."""
        for shape in self.on_paper(shapes):
            self.used.add(pen)
            self.paper.shape(shape if shape.length else shape.buffer(0.6, 3), PENS[pen]._replace(**changes))

    def on_paper(self, shapes: Iterable[shapely.Geometry | None]) -> list[shapely.Geometry]:
        found = np.array(list(shapes), object)
        placed = self.view.placed(found[shapely.intersects(self.area, found)])
        placed = shapely.clip_by_rect(shapely.simplify(placed, 0.03), *self.view.box.inset(-2))
        return list(placed[~shapely.is_empty(placed)])

    def near(self, kind: Any) -> list[Shape]:
        return self.job.site.near(kind, self.area, 0)

    def ground(self, calls: Sequence[TruckCall] = ()) -> None:
        """What lies under the work, with the ground that these trucks drive on."""
        some = calls[:: len(calls) // _MAX_WAYS + 1]
        ways = [line_through(way) for call in some for way in (call["path"], call.get("haul", []))]
        half = (self.job.carrier or Truck()).width / 2
        self.draw("haul", [shapely.union_all(shapely.buffer(ways, half + 1, quad_segs=3)).buffer(-1, 3)])
        self.draw("no spoil", (each.geometry for each in self.near("no_spoil")))
        self.draw("stockpile", [self.job.site.stockpile])
        self.draw("bay", [self.job.site.bay])

    def work(self, detailed: bool = True) -> None:
        self.draw("cut", (each.extent for each in self.formations), edge=None)
        if filled := self.on_paper(each.extent for each in self.formations if each.feature.fills):
            self._fill(shapely.union_all(shapely.make_valid(filled)))
        battered = [each for each in self.formations if each.extent is not each.feature.floor]
        self.draw("crest", [shapely.union_all([each.extent for each in battered]).boundary])
        floors = [each.feature.floor for each in self.formations if not each.feature.line]
        trenches = shapely.union_all([each.feature.floor for each in self.formations if each.feature.line])
        self.draw("floor", shapely.boundary([*floors, trenches]), width=0.4 if detailed else 0.2)
        if detailed:
            self.draw("centre", (each.feature.line for each in self.formations))
            for formation in battered:
                self._hachures(formation)

    def hazards(self) -> None:
        """What lies over the work."""
        buffer, services = (
            self.job.clearances.utility_buffer,
            [each.geometry for each in self.near("utilities")],
        )
        self.draw("exclusion", [shapely.union_all(shapely.buffer(services, buffer, quad_segs=4))])
        self.draw("utility", services)
        self.draw("obstacle", (each.geometry for each in self.near("obstacles")))
        self.draw("boundary", [self.report.boundary.boundary])

    def outcome(self) -> None:
        """Heaps, hand dig and work that is left."""
        report = self.report
        if not report.grid and any(each["kind"] == "rehandle" for each in report.plan.operations):
            moved = [shape_of(each["area"]) for each in report.plan.operations if each["kind"] == "rehandle"]
            toes = [step.area for step in report.steps if step.kind == "dump"]
            lifted = np.unique(shapely.STRtree(toes).query(moved, "intersects")[1])
            self.draw("moved heap", [shapely.union_all([toes[index] for index in lifted])])
        self.draw("heap", (_smoothed(heap.toe, report.plan.cell) for heap in self.heaps))
        self.draw("hand dig", (each.area for each in report.verdict.hand_dig))
        self.draw("left", (each.area for each in report.left))

    def keep_back(self) -> None:
        """Round the work that no machine drives on."""
        keep, zones = self.job.clearances, []
        in_bulk = any(each.get("stage") == "formation" for each in self.report.plan.operations)
        weight = max(machine.weight for machine in self.job.plant.excavators)
        for each in self.formations:
            if not (each.feature.fills or (in_bulk and each.feature.is_bulk)):
                levels = self.design.at(each.inside_edge)
                deep = (levels.ground - levels.design > keep.shallow).any()
                zones.append(each.extent.buffer(keep.from_deep_work(weight) if deep else keep.track_to_pit))
        self.draw("keep back", [shapely.union_all(zones).boundary])

    def contours(self) -> Iterator[tuple[float, shapely.Geometry]]:
        """Draws them, and gives each one's level and its lines on the paper."""
        x, y, _, levels = self._levels
        known = levels.ground[np.isfinite(levels.ground)]
        if not len(known) or np.ptp(known) < 0.1:
            return
        interval = round_down(max(np.ptp(known) / 7, 0.1))
        for count, lines in trace_contours(x, y, levels.ground.reshape(len(y), -1), interval, _SHORTEST + 1):
            self.paper.shape(lines.simplify(0.1), PENS["contour"])
            self.used.add("contour")
            yield count * interval, lines

    @cached_property
    def _levels(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, Levels]:
        """A grid's x and y on the paper, its points on the ground, and the levels there."""
        box = self.view.box.inset(-_SAMPLING)
        x, y = np.arange(box.left, box.right, _SAMPLING), np.arange(box.bottom, box.top, _SAMPLING)
        points = self.view.to_ground(np.stack(np.meshgrid(x, y), -1).reshape(-1, 2))
        return x, y, points, self.design.at(points)

    def _fill(self, within: shapely.Geometry) -> None:
        """Beyond the work, each sample takes the height of the nearest on it, so the tint meets the toe."""
        from scipy.ndimage import distance_transform_edt

        x, y, samples, levels = self._levels
        off = (levels.feature < 0).reshape(len(y), -1)
        if off.all():
            return
        nearest = distance_transform_edt(off, return_distances=False, return_indices=True)
        height = -cut_depths(self.design, levels, samples).reshape(off.shape)[tuple(nearest)]
        found = zip(*contourpy.contour_generator(x, y, height).filled(1e-6, np.inf), strict=True)
        rings = [(ring, True) for points, offsets in found for ring in np.split(points, offsets[1:-1])]
        if rings:
            self.used.add("fill")
            with self.paper.within(within):
                self.paper.lines(rings, PENS["fill"]._replace(edge=None))

    def _hachures(self, formation: Formation) -> None:
        """Long and short strokes that run down a batter from its top."""
        (start, outward, _), away = formation.sections, formation.daylight.away
        end = start + away[:, None] * outward
        along = chainages((start + end) / 2) * self.view.mm
        rows = np.unique(along // 2.2, return_index=True)[1]
        rows = rows[(away[rows] * self.view.mm > 0.8) & shapely.contains_xy(self.area, *end[rows].T)]
        middle = self.design.at((start[rows] + end[rows]) / 2)
        own = middle.feature == self.design.formations.index(formation)
        cut = (middle.design < middle.ground)[:, None]
        top, foot = np.where(cut, end[rows], start[rows]), np.where(cut, start[rows], end[rows])
        tips = top + (foot - top) * np.where(np.arange(len(rows)) % 2, 0.4, 0.85)[:, None]
        strokes = self.view.to_paper(np.stack([top, tips], 1)[own])
        self.paper.lines(lines_of(shapely.multilinestrings(shapely.linestrings(strokes))), Pen(FAINT, 0.13))


def _smoothed(toe: shapely.Geometry, cell: float) -> shapely.Geometry:
    """Without the steps of the terrain's cells."""
    return toe.buffer(3 * cell, 3).buffer(-3 * cell, 3).simplify(0.6 * cell)
