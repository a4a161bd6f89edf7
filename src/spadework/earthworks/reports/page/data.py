"""What the page's script needs of a report, as JSON: the map's layers, the steps and the timeline."""

from collections import defaultdict

import numpy as np
import shapely

from spadework.earthworks.model.surface import Heaped
from spadework.earthworks.reports import web
from spadework.earthworks.reports.page.ground import surveyed
from spadework.earthworks.reports.report import Report
from spadework.earthworks.reports.steps import Step, bearing, last_bearing
from spadework.earthworks.reports.web.shapes import Json

SMALL_SITE = 64  # metres: a site up to this size is clear when seen whole, with all its hazards in sight
_ACTIVITIES = {
    "digging": "#d9834f",
    "rehandling": "#b89f55",
    "spreading": "#4f8fc4",
    "driving": "#475569",
    "waiting": "#f3c9c4",
    "loading": "#2f8f83",
    "unloading": "#2c69a8",
    "hauling": "#7cc4ba",
    "tipping": "#8a6fc0",
    "away": "#c3dedb",
    "returning": "#a9b8c6",
    "spotting": "#e3b626",
    "queueing": "#dfe2e7",
}


def data(report: Report) -> Json:
    job, extents = report.job, report.plan.cells.design.extents
    work = [*extents, *(step.area for step in report.steps)]
    work += [shapely.Point(step.position).buffer(3, 1) for step in report.setups]
    work.append(shapely.LineString(section := _section(extents)) & report.boundary)
    whole = shapely.total_bounds([report.boundary, *work])
    small = max(whole[2:] - whole[:2]) <= SMALL_SITE
    gate = np.array([job.site.gate])
    start: Json = {"at": job.site.gate, "machine": 0, "tracks": 0, "arm": 0, "out": 0, "end": 0, "shapes": []}
    if report.steps:
        start["tracks"] = start["arm"] = bearing(gate[0], report.steps[0].path[:2][-1])
    return {
        "whole": whole.tolist(),
        "work": (whole if small else shapely.total_bounds(work)).tolist(),
        "layers": _layers(report, shapely.box(*whole).buffer(10, 1)),
        "section": section,
        "fills": any(feature.fills for feature in job.features),
        "machines": [
            each.model_dump(include={"length", "width", "tail", "reach"}) for each in job.plant.excavators
        ],
        "truck": job.carrier and job.carrier.model_dump(include={"length", "width"}),
        "steps": [start, *(_step(report, step) for step in report.steps)],
        "timeline": _timeline(report) if report.steps and not report.grid else None,
    }


def _layers(report: Report, area: shapely.Geometry) -> Json:
    job, grid, design = report.job, report.grid, report.plan.cells.design
    base, site = [web.shape(report.boundary, "ground")], web.site(job, area)
    if grid:
        site["labels"][0]["text"] = "Start"
        if len(zone := np.argwhere(grid.plan.site.target > 0)):
            base.append(web.shape(grid.site.outline(zone), "stockpile"))
    if isinstance(job.ground, Heaped):
        floor = job.ground.base.levels(np.array([job.site.gate]))  # on the grid, below 0 if there are pits
        piles = zip(job.ground.areas, job.ground.heights, strict=True)
        base += [web.shape(pile, "pile") for pile, height in piles if not grid or floor + height > 0]
    left = [web.shape(each.area, "left") for each in report.left]
    hand = [web.shape(each.area, "hand") for each in report.verdict.hand_dig]
    site["shapes"] += hand

    # Round numbers get their places first, so that a long row of set-ups keeps some at any scale.
    setups = sorted(
        report.setups,
        key=lambda step: [step.setup != 1, *((step.setup or 0) % n > 0 for n in (100, 50, 10, 5))],
    )
    drives = [shapely.LineString(step.path) for step in report.steps if len(step.path) > 1]
    route = shapely.GeometryCollection([*drives, *(shapely.Point(step.position) for step in setups)])
    numbers = [
        {
            "text": str(step.setup),
            "at": step.position.round(2).tolist(),
            "kind": "number",
            "step": step.number,
        }
        for step in setups
    ]
    findings = [
        web.marker(finding, number) | {"step": (step := report.step_of(finding)) and step.number}
        for number, finding in enumerate(report.verdict.findings, 1)
        if finding.place
    ]
    return {
        "base": {"shapes": base},
        "contours": web.contours(job.ground, surveyed(report)),
        "design": web.cut_and_fill(design, most_tiles=300),
        "work": web.work(design),
        "site": site,
        "left": {"shapes": left},
        "setups": {"shapes": [web.shape(route, "route", 2)], "labels": numbers},
        "findings": {"labels": findings},
    }


def _step(report: Report, step: Step) -> Json:
    at, shapes, truck, target = shapely.Point(step.position), [], None, step.area
    if len(step.path) > 1:
        shapes.append(web.shape(shapely.LineString(step.path), "drive", 2))
    if step.truck and report.job.carrier:
        path = step.truck["path"]
        ways = [way for way in (path, step.truck.get("haul", ())) if len(way) > 1]
        shapes.append(web.shape(shapely.MultiLineString(ways).simplify(0.05), "way", 1))
        truck = {"at": path[-1], "bearing": last_bearing(path)}
        target = shapely.Point(path[-1]) if step.unloads else target
    if not step.area.is_empty:
        shapes.append(
            web.shape(step.area.simplify(report.plan.cell / 2), "dump" if step.kind == "dump" else "work", 2)
        )
    start, end = np.multiply(step.hours or (0, 0), 3600).tolist()
    return {
        "kind": step.kind,
        "machine": step.machine,
        "setup": step.setup,
        "at": step.position.round(3).tolist(),
        "tracks": step.tracks,
        "arm": step.arm,
        "out": 0 if target.is_empty else round(target.distance(at), 2),
        "leaves": not step.setup and at.distance(shapely.Point(report.job.site.gate)) < 1,
        "start": round(start),
        "end": round(end),
        "truck": truck,
        "shapes": shapes,
    }


def _section(extents: list[shapely.Geometry]) -> list[list[float]]:
    """The two ends of a line across the largest part of the work, where that is widest."""
    parts = shapely.polygons(shapely.get_exterior_ring(shapely.get_parts(shapely.union_all(extents))))
    part = parts[shapely.area(parts).argmax()]
    centre = shapely.get_coordinates(shapely.maximum_inscribed_circle(part))[0]
    corners = shapely.get_coordinates(part.simplify(0.2))
    sides = shapely.linestrings(np.stack([corners[:-1], corners[1:]], axis=1))
    near = shapely.length(sides) / (shapely.distance(sides, shapely.Point(centre)) + 1) ** 2
    east, north = np.diff(corners, axis=0)[near.argmax()]
    across = np.array([north, -east]) / np.hypot(east, north)  # square to a long side that is near
    across *= np.sign(across[np.abs(across).argmax()])  # from the west or the south
    pieces = shapely.get_parts(shapely.LineString(centre + np.outer([-1, 1], across) * part.length) & part)
    ends = shapely.get_coordinates(pieces[shapely.distance(pieces, shapely.Point(centre)).argmin()])
    along = (ends - centre) @ across
    margin = 3 + 0.15 * np.ptp(along)
    return (centre + np.outer([along.min() - margin, along.max() + margin], across)).round(3).tolist()


def _timeline(report: Report) -> Json:
    first = {operation: step.number for step in reversed(report.steps) for operation in step.operations}
    timeline, rows = report.plan.programme.timeline, defaultdict[str, list[int]](list)
    kinds = sorted({span.what for span in timeline}, key=list(_ACTIVITIES).index)
    for who, what, start, end, operation in timeline:
        rows[who] += round(start), round(end), kinds.index(what), first.get(operation, 0)
    names = sorted(rows, key=lambda name: (not name.startswith("Excavator"), name[0], len(name), name))
    return {
        "rows": [{"name": name, "spans": rows[name]} for name in names],
        "kinds": [{"name": name.capitalize(), "colour": _ACTIVITIES[name]} for name in kinds],
        "day": report.job.plant.day_hours * 3600,
    }
