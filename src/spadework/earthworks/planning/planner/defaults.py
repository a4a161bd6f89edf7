"""What a job may leave to the planner: the machine, the dumpers, the boundary and the gate."""

import math

import numpy as np
import shapely

from spadework.core.errors import InputError
from spadework.earthworks.model.job import Job
from spadework.earthworks.model.machine import DUMPER, EXCAVATORS, SKIP_LOADER, Excavator, Truck
from spadework.earthworks.planning.design import Design
from spadework.earthworks.planning.limits import working_area
from spadework.earthworks.planning.planner.causes import stroke
from spadework.earthworks.planning.planner.trenches import WIDEST

SURROUNDINGS = 30.0  # metres round the work that the planner looks at first
FAR_FROM_SURVEY = 5.0  # metres of unsurveyed ground that may lie inside the gate
MOST_CELLS = 600_000
GOOD_STROKE = 2.0  # metres


def cell_size(design: Design) -> float:
    """0.1 m where there are trenches or the work is small, and coarser as it grows."""
    floors = [feature.floor for feature in design.job.features]
    area = float(shapely.area(design.extents).sum())
    narrow = (2 * shapely.area(floors) / shapely.length(floors) < WIDEST).any()
    return max(0.1 if narrow or area < 150 else 0.2, math.ceil(20 * math.sqrt(area / MOST_CELLS)) / 20)


def machines(design: Design) -> list[Excavator]:
    """The job's excavator or, if it names none, the classes to try in turn: first the smallest from 8 t up that
    digs the depth with ease, then larger ones for their reach, then smaller ones for their size."""
    job = design.job
    if job.plant.excavators:
        return [job.plant.excavators[0]]
    points = shapely.get_coordinates([shapely.segmentize(feature.floor, 2) for feature in job.features])
    inside = shapely.get_coordinates([feature.floor.point_on_surface() for feature in job.features])
    levels = design.at(np.vstack([points, inside]))
    depth, classes = np.nanmax(levels.ground - levels.design, initial=0), list(EXCAVATORS.values())
    able = [each for each in classes[1:] if stroke(job, each, depth) >= GOOD_STROKE] or classes[-1:]
    smaller = [each for each in classes if each not in able and stroke(job, each, depth) > 0]
    return [*able[:1], *able[1:][-2:], *smaller[:1]]


def settled(design: Design, machine: Excavator) -> Job:
    """The job with just this excavator, a boundary and a gate. Each choice is added to its `defaults`."""
    job, site, notes = design.job, design.job.site, list[str]()
    if not job.plant.excavators:
        notes.append(f"the excavator is of the {machine.name} class (plant.excavators)")
    elif len(job.plant.excavators) > 1:
        notes.append(f"only the first excavator, {machine.name}, is planned")
    job = job.model_copy(update={"plant": job.plant.model_copy(update={"excavators": (machine,)})})
    if job.carrier is DUMPER:
        job = job.model_copy(update={"dumpers": SKIP_LOADER if machine.weight < 6 else DUMPER})
        notes.append(f"soil is moved on the site by {_words(job.carrier)} (dumpers)")
    if job.spoil_to == "truck" and job.trucks is None:
        notes.append(f"soil leaves in lorries: {_words(Truck())} (trucks)")

    places = [*design.extents, site.stockpile, site.bay, site.gate and shapely.Point(site.gate)]
    hull = shapely.GeometryCollection(list(filter(None, places))).convex_hull
    if site.boundary is None:
        margin = math.ceil(machine.reach + 2 * machine.length + 4)
        site = site.model_copy(update={"boundary": hull.buffer(margin, join_style="mitre", mitre_limit=1.5)})
        edge = ", or to the survey's edge" * (job.ground.outline is not None)
        notes.append(f"the site runs {margin} m past the work{edge} (site.boundary)")
    job = job.model_copy(
        update={"site": site, "ground": job.ground.cropped(site.boundary.union(hull).buffer(10))}
    )
    area = working_area(job)
    if not area.area:
        raise InputError("the survey covers none of the site; check its coordinates, units and column order")
    if site.gate is None:
        site = site.model_copy(update={"gate": _gate(job, area, design)})
        notes.append(f"machines come in at {job.frame.label(site.gate)} (site.gate)")
    elif (away := area.distance(shapely.Point(site.gate))) > FAR_FROM_SURVEY:
        raise InputError(
            f"the gate at {job.frame.label(site.gate)} lies {away:,.1f} m outside the surveyed part of the site; "
            "give it in the drawing's coordinates, on or inside the boundary"
        )
    return job.model_copy(update={"site": site, "defaults": (*job.defaults, *notes)})


def _words(truck: Truck | None) -> str:
    assert truck is not None
    return f"{truck.payload:g} t trucks of {truck.length:g} x {truck.width:g} m, with no waiting"


def _gate(job: Job, area: shapely.Geometry, design: Design) -> tuple[float, float]:
    """On the edge of the site, where open ground leads to the most work: on a road if there is one, and near."""
    half = max(each.width for each in (*job.plant.excavators, job.carrier) if each) / 2 + 0.3
    work = shapely.union_all(design.extents)
    region = work.convex_hull.buffer(SURROUNDINGS + work.distance(area.boundary))
    blocked = [shape.geometry for shape in job.site.near("obstacles", region, half)] + [job.site.stockpile]
    free = area.intersection(region).difference(shapely.union_all(shapely.buffer(blocked, half, quad_segs=2)))
    reach = work.buffer(job.plant.excavators[0].reach)
    ground = max(shapely.get_parts(free), key=lambda part: part.intersection(reach).area, default=area)
    # A site that is fenced all round has no opening, so the machine starts just inside the fence.
    edge = area.boundary.intersection(ground.buffer(0.01))
    edge = ground.buffer(-1).boundary if edge.length < 2 else edge
    points = shapely.get_coordinates(shapely.segmentize(edge if edge.length else area.boundary, 1.0))
    spots, roads = shapely.points(points), [shape.geometry for shape in job.site.near("no_spoil", region, 0)]
    away = shapely.distance(work, spots)
    cost = (
        away + 1000 * (away < half + 5) - 100 * shapely.dwithin(shapely.GeometryCollection(roads), spots, 0.1)
    )
    cost += 500 * shapely.dwithin(shapely.GeometryCollection(list(filter(None, blocked))), spots, half + 1)
    # Where the ground just inside is steep or not surveyed, nothing could drive in.
    inward = shapely.get_coordinates(shapely.shortest_line(ground.buffer(-3) or ground, spots))[::2]
    around = job.ground.levels((inward[:, None] + [(2, 0), (-2, 0), (0, 2), (0, -2)]).reshape(-1, 2))
    cost += 300 * ~(np.ptp(around.reshape(-1, 4), axis=1) < 4 * 0.1) + 300 * (
        np.hypot(*(inward - points).T) > 3.5
    )
    x, y = points[cost.argmin()].round(3).tolist()
    return x, y
