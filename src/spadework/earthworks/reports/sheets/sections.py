"""Two sections through a part of the work: where to cut them, and their drawing."""

import math

import numpy as np
import shapely

from spadework.earthworks.planning.volumes import cut_depths
from spadework.earthworks.reports.scales import round_down
from spadework.earthworks.reports.sheets.labels import Labels
from spadework.earthworks.reports.sheets.paper import FAINT, INK, RULE, WHITE, Box, Pen
from spadework.earthworks.reports.sheets.site_plan import BLUE, BROWN, MAGENTA, PENS, SitePlan
from spadework.earthworks.reports.sheets.view import standard_scale

_OFFSETS = np.linspace(0.03, 0.97, 33)  # shares of the work's width, at which a section is tried
_OVERRUN = 9.0  # mm on the plan, past the work at each end


def section_lines(plan: SitePlan, work: shapely.Geometry) -> list[shapely.LineString]:
    """One along the paper and one up it. A long trench's first follows its centre line."""
    first = _straight(plan, work, 0, set())
    shown = {each.feature.name for each in plan.formations if each.feature.floor.intersects(first)}
    lines = [first, _straight(plan, work, 1, shown)]
    trenches = [each.feature.line & work for each in plan.formations if each.feature.line]
    pieces = shapely.get_parts(shapely.line_merge(trenches)) if trenches else ()
    longest = max(pieces, key=shapely.length, default=None)
    if longest and not longest.is_closed and longest.length > work.length / 3:
        ends = plan.view.to_paper(shapely.get_coordinates(longest)[[0, -1]])
        lines[0] = longest if ends[0, 0] < ends[1, 0] else longest.reverse()
    return lines


def _straight(plan: SitePlan, work: shapely.Geometry, axis: int, shown: set[str]) -> shapely.LineString:
    """It crosses the most features not yet `shown`, where they are deep, and no trench lengthways."""
    view, placed = plan.view, plan.view.placed(work)
    low, high = np.reshape(placed.bounds, (2, 2))
    shares = np.stack(np.meshgrid(np.linspace(0, 1, 400), _OFFSETS), -1)[..., :: 1 - 2 * axis]
    points = low + shares * (high - low)
    levels = plan.design.at(view.to_ground(points.reshape(-1, 2)))
    features = np.where(
        shapely.contains_xy(placed, *points.T).T, levels.feature.reshape(len(_OFFSETS), -1), -1
    )
    depth = np.nan_to_num(np.abs(levels.ground - levels.design)).reshape(features.shape) * (features >= 0)
    floors = np.where((levels.design == levels.floor).reshape(features.shape), features, -1)
    named = np.array([len({plan.job.features[i].name for i in set(row) if i >= 0} - shown) for row in floors])
    bulk = np.isin(features, [plan.design.formations.index(f) for f in plan.formations if f.feature.is_bulk])
    narrow = (features >= 0) & ~bulk
    crossings, along = (np.diff(narrow, prepend=False, append=False).sum(1) // 2).clip(max=4), narrow.mean(1)
    deep, wide = depth.max(1) / (depth.max() or 1), (depth * bulk).sum(1) / (depth.sum(1).max() or 1)
    score = (1.2 if shown else 0.6) * named + crossings / 2 + deep / 2 + wide - 6 * along
    best = (score - 1.5 * np.abs(_OFFSETS - 0.45)).argmax()
    hit = points[best][features[best] >= 0] if (features[best] >= 0).any() else points[best]
    overrun = np.outer([-1, 1], np.arange(2) == axis) * min(_OVERRUN, 8 * view.mm)
    ends = np.clip(hit[[0, -1]] + overrun, view.box.inset(4)[:2], view.box.inset(4)[2:])
    return shapely.LineString(view.to_ground(ends))


def mark_section(plan: SitePlan, labels: Labels, line: shapely.LineString, letter: str) -> None:
    """At each end, an arrow points the way that the section looks."""
    points = plan.view.to_paper(shapely.get_coordinates(line))
    plan.paper.line(points, Pen(FAINT, 0.13, (5, 1, 1, 1, 1, 1)))
    for end, (first, second) in ((points[0], points[:2]), (points[-1], points[-2:])):
        left = (second - first)[::-1] * (-1, 1) / math.dist(first, second)
        plan.paper.arrow(np.array([end, end + 5.5 * left]), Pen(INK, 0.35), 2.2)
        labels.taken.append(shapely.Point(end + 4 * left).buffer(1.2, 1))
        labels.bubble(end - np.outer([0, 4, 8], left), letter, Pen(INK, 0.3, fill=WHITE), INK)


def draw_section(plan: SitePlan, box: Box, line: shapely.LineString, letter: str) -> None:
    paper, area = plan.paper, Box(box.left + 13, box.bottom + 8, box.right - 4, box.top - 9)
    along = _stations(plan, line)
    points = shapely.get_coordinates(line.interpolate(along))
    levels = plan.design.at(points)
    known = np.isfinite(levels.ground)
    if known.sum() < 2:
        return
    stripped = (levels.design + cut_depths(plan.design, levels, points))[known]
    along, points, ground, design, owner = (
        each[known] for each in (along, points, levels.ground, levels.design, levels.feature)
    )
    heaped = design + _spoil(plan, points)
    low, high = min(ground.min(), design.min()), max(ground.max(), heaped.max())
    across = standard_scale(1000 * line.length / area.size[0], 20)
    up = standard_scale(1000 * (high - low) / (area.size[1] - 6), max(across // 50, 20))
    if up > across or 1000 * (high - low) / across > 8:  # its true shape, if that can be read
        up = across = max(up, across)
    origin = np.add(area.middle, (0, 2)) - np.array([line.length / across, (high + low) / up]) * 500

    def placed(distance: np.ndarray, level: np.ndarray) -> np.ndarray:
        return np.stack(np.broadcast_arrays(distance / across, level / up), -1) * 1000 + origin

    scales = f"1:{across}" if up == across else f"1:{across} along, 1:{up} up"
    paper.text((box.left + 3, box.top - 4), f"Section {letter}-{letter}", 9, bold=True)
    paper.text(
        (box.left + 25, box.top - 4), f"{scales}. Dashed: existing ground. Bold: formation.", 6.5, FAINT
    )
    left, right = placed(np.array([0, line.length]), np.array(0))[:, 0]
    step = round_down(up * 0.012)
    bottom, top = (np.array([area.bottom, area.top]) - origin[1]) * up / 1000
    for level in np.arange(math.ceil(bottom / step), top / step) * step:
        y = origin[1] + 1000 * level / up
        paper.line([(left - 1, y), (right, y)], Pen(RULE, 0.08))
        paper.text((left - 1.6, y), f"{level:z.{1 + (step < 0.1)}f}", 6, FAINT, align=1)
    paper.line([(left, area.top), (left, area.bottom), (right, area.bottom)], Pen(FAINT))
    for distance in np.arange(0, line.length + 1e-6, round_down(across * 0.025)):
        x = left + 1000 * distance / across
        paper.line([(x, area.bottom), (x, area.bottom - 1)], Pen(FAINT))
        paper.text((x, area.bottom - 2.8), f"{distance:g}" + " m" * (not distance), 6, FAINT, align=0.5)

    for pen, upper, lower in (("cut", ground, design), ("fill", design, stripped), ("heap", heaped, design)):
        band = np.r_[placed(along, np.maximum(upper, lower)), placed(along, lower)[::-1]]
        paper.line(_simplified(band), PENS[pen]._replace(edge=None))
    for bench in {each["bench"] for each in plan.report.plan.operations if "bench" in each}:
        if (ground - bench > design).any():
            paper.line(
                _simplified(placed(along, np.maximum(ground - bench, design))), Pen(BLUE, 0.15, (1, 1))
            )
    if (heaped > design).any():
        paper.line(_simplified(placed(along, heaped)), Pen(BROWN, 0.25))
    paper.line(_simplified(placed(along, ground)), Pen(BROWN, 0.25, (1.5, 0.8)))
    paper.line(formation := _simplified(placed(along, design)), Pen(INK, 0.45))

    labels = Labels(paper, Box(left - 2, area.bottom, box.right, box.top - 6))
    labels.busy.append(shapely.LineString(formation))
    for service in plan.job.site.near("utilities", line, 0):
        for distance in line.project(shapely.points(shapely.get_coordinates(service.geometry & line)))[:3]:
            at = placed(distance, np.interp(distance, along, ground))
            paper.line([at, (at[0], area.bottom)], PENS["utility"])
            labels.tag(at, [f"{service.name or 'Service'}, depth unknown"], 6, MAGENTA, (1, 4))
    for rows in np.split(np.arange(len(owner)), np.flatnonzero(np.diff(owner)) + 1)[:60]:
        if owner[rows[0]] >= 0:
            for some in np.array_split(rows, 1 + int(np.ptp(along[rows]) * 1000 / across / 45)):
                depth = np.abs(ground - design)[some]
                deepest = some[depth > depth.max() - 0.02]
                row = deepest[len(deepest) // 2]
                change = ground[row] - design[row]
                words = f"{design[row]:z.2f}", f"{'cut' if change > 0 else 'fill'} {abs(change):.2f}"
                labels.tag(placed(along[row], design[row]), words, 6.5, gaps=(1, 3, 6), bold=True)


def _stations(plan: SitePlan, line: shapely.LineString) -> np.ndarray:
    """Distances along the line, with one just to each side of every edge so that faces are sharp."""
    edges = shapely.intersection(shapely.boundary([each.feature.floor for each in plan.formations]), line)
    crossings = line.project(shapely.points(shapely.get_coordinates(edges)))
    along = np.r_[np.linspace(0, line.length, 500), crossings - 0.002, crossings + 0.002]
    return np.unique(along.clip(0, line.length))


def _spoil(plan: SitePlan, points: np.ndarray) -> np.ndarray:
    """The depth of each final heap, which rises from its toe at the angle of repose."""
    depth, slope = np.zeros(len(points)), math.tan(math.radians(plan.job.soil.repose))
    for heap in plan.heaps:
        if (on := shapely.contains_xy(heap.toe, *points.T)).any():
            depth[on] = np.minimum(
                heap.toe.boundary.distance(shapely.points(points[on])) * slope, heap.height_m
            )
    return depth


def _simplified(points: np.ndarray) -> np.ndarray:
    return shapely.get_coordinates(shapely.LineString(points).simplify(0.03, preserve_topology=False))
