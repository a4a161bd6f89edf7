"""The planner for jobs in metres: one excavator, cutting from the original ground."""

from typing import NamedTuple

import numpy as np

from spadework.earthworks.model.job import Job
from spadework.earthworks.model.machine import Excavator, Truck
from spadework.earthworks.model.operation import Operation
from spadework.earthworks.planning.check import Leftover
from spadework.earthworks.planning.design import Design
from spadework.earthworks.planning.limits import working_area
from spadework.earthworks.planning.plan import JobPlan
from spadework.earthworks.planning.planner import causes, defaults, heaps, trucks
from spadework.earthworks.planning.planner.casting import Casting
from spadework.earthworks.planning.planner.cut import Cut
from spadework.earthworks.planning.planner.lattice import EVERYWHERE
from spadework.earthworks.planning.planner.operations import drive, forwards
from spadework.earthworks.planning.planner.roads import Roads
from spadework.earthworks.planning.planner.sequence import Search
from spadework.earthworks.planning.planner.tries import JobPlannerSettings, Tries
from spadework.earthworks.planning.planner.yard import Yard, used_ground
from spadework.earthworks.planning.quantities import balanced
from spadework.earthworks.planning.raster import Cells
from spadework.earthworks.planning.schedule import timed

__all__ = ["JobPlannerSettings", "plan_job"]


class Attempt(NamedTuple):
    cells: Cells
    operations: list[Operation]
    causes: list[causes.Cause]
    left_m3: float


def plan_job(job: Job, settings: JobPlannerSettings | None = None, seed: int = 0) -> JobPlan:
    """The same job, effort and seed give the same plan. It may be partial: see its `verdict`."""
    settings = settings or JobPlannerSettings()
    design, attempts = Design(balanced(job)), list[Attempt]()
    for machine in defaults.machines(design):
        cells = Cells(defaults.settled(design, machine), defaults.cell_size(design), design)
        attempts.append(_attempt(cells, defaults.SURROUNDINGS, settings, seed))
        cut_off = any(cause.startswith("no way") for _, cause, _ in attempts[-1].causes)
        searched = used_ground(design, cells.job.site).buffer(defaults.SURROUNDINGS)
        if cut_off and not searched.covers(working_area(cells.job)):
            attempts.append(_attempt(cells, 10 * defaults.SURROUNDINGS, settings, seed))  # a long way round
        if not attempts[-1].left_m3:
            break
    cells, operations, reasons, _ = min(attempts, key=lambda attempt: round(attempt.left_m3, 2))
    work = cells.work
    leftovers = [
        Leftover(
            area=cells.outline(work.rows[mask], work.cols[mask]),
            bank_m3=round(float(work.cut[mask].sum()) * cells.size**2, 3),
            cause=cause,
            detail=detail,
        )
        for mask, cause, detail in reasons
    ]
    plan = JobPlan(job=cells.job, cell=cells.size, operations=operations, causes=tuple(leftovers))
    vars(plan)["cells"] = cells  # spares the check from measuring the same ground again
    return plan


def _attempt(cells: Cells, margin: float, settings: JobPlannerSettings, seed: int) -> Attempt:
    yard = Yard(cells, margin, heaps.stockpile_patch(cells))
    job, cut, tries = cells.job, Cut(yard), Tries(settings, seed)
    reasons = list(causes.beyond_the_machine(yard, cut))
    for mask, _, _ in reasons:
        cut.open &= ~mask
    roads = [_roads(yard, cut, vehicle) for vehicle in (yard.machine, job.carrier) if vehicle]
    if job.carrier and (depot := yard.stockpile if job.spoil_to == "stockpile" else job.site.bay) is not None:
        trucks.connect_depot(yard, roads[1], depot)

    search = tries.all_parts(Search(yard, cut, roads, None if job.carrier else Casting(yard, cut)))
    if (search.cut.open & cut.needed).any() and (hopeless := list(causes.out_of_reach(yard, search.cut))):
        for mask, _, _ in hopeless:  # giving these up may open a way to more
            search.put_back(np.flatnonzero(mask))
        search, reasons = tries.all_parts(search), reasons + hopeless

    operations, stockpile, left = list[Operation](), None, search.cut.open
    if search.stops:
        if yard.stockpile is not None:
            room = heaps.clear_of(yard, cut, heaps.site_room(yard), cut.volume > 0)
            stockpile = list(heaps.stockpile_spots(yard, room, roads[1].trees[1].root))
        way_in = search.roads[0].way(search.roads[0].trees[0], search.position)
        assert way_in is not None
        operations, unplaced = forwards(yard, search.stops, stockpile)
        operations = [drive(way_in), *operations] if any(each["kind"] == "dig" for each in operations) else []
        reasons += [(unplaced, *causes.no_room(job))] * bool(unplaced.any())
    if (left & cut.needed).any():
        reasons += causes.stuck(yard, left, search.unserved & cut.needed)
    return Attempt(
        cells, timed(job, operations), reasons, sum(float(cut.volume[mask].sum()) for mask, _, _ in reasons)
    )


def _roads(yard: Yard, cut: Cut, vehicle: Excavator | Truck) -> Roads:
    """With all the work dug."""
    roads = yard.roads(vehicle)
    roads.update(EVERYWHERE, cut.hazards[cut.edges(np.flatnonzero(cut.open))])
    roads.trees.append(roads.grow(yard.gate))
    return roads
