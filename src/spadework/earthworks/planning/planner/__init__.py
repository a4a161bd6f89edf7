"""The planner for jobs in metres: one excavator, cutting from the original ground."""

import math
import time
from typing import NamedTuple

import numpy as np
from pydantic import Field

from spadework.core.settings import Settings
from spadework.earthworks.model.job import Job
from spadework.earthworks.model.operation import Operation, area_of
from spadework.earthworks.planning.raster import Cells
from spadework.earthworks.planning.check import Leftover
from spadework.earthworks.planning.design import Design
from spadework.earthworks.planning.plan import JobPlan
from spadework.earthworks.planning.planner import causes, defaults, heaps, trucks
from spadework.earthworks.planning.planner.cut import Cut
from spadework.earthworks.planning.planner.roads import Roads
from spadework.earthworks.planning.planner.sequence import Search, Stop
from spadework.earthworks.planning.planner.yard import Yard
from spadework.earthworks.planning.quantities import balanced
from spadework.earthworks.planning.schedule import timed
from spadework.earthworks.planning.terrain import Terrain

TRIES = 5  # searches of a pit at an effort of 1
BUDGET = 100  # set-ups, over all tries, after which no further try is begun


class JobPlannerSettings(Settings):
    effort: float = Field(1.0, gt=0, le=100, description="scales the number of searches that are compared")
    seconds: float | None = Field(None, gt=0, description="after which no further search is begun")


class Attempt(NamedTuple):
    cells: Cells
    operations: list[Operation]
    causes: list[causes.Cause]
    left_m3: float

    @property
    def rank(self) -> tuple[float, int, float]:
        return (
            round(self.left_m3, 2),
            len(self.operations),
            self.operations[-1]["end_s"] if self.operations else 0,
        )


def plan_job(job: Job, settings: JobPlannerSettings | None = None, seed: int = 0) -> JobPlan:
    """The same job, effort and seed give the same plan. It may be partial: see its `verdict`."""
    settings = settings or JobPlannerSettings()
    design, attempts = Design(balanced(job)), list[Attempt]()
    for machine in defaults.machines(design):
        cells = Cells(defaults.settled(design, machine), defaults.cell_size(design), design)
        attempts.append(_attempt(cells, defaults.SURROUNDINGS, settings, seed))
        if any(cause.startswith("no way") for _, cause, _ in attempts[-1].causes):  # perhaps a long way round
            attempts.append(_attempt(cells, 10 * defaults.SURROUNDINGS, settings, seed))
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


def _attempt(cells: Cells, surroundings: float, settings: JobPlannerSettings, seed: int) -> Attempt:
    effort, deadline = settings.effort, time.monotonic() + (settings.seconds or math.inf)
    yard = Yard(cells, surroundings, heaps.stockpile_patch(cells))
    job, cut = cells.job, Cut(cells, yard.machine)
    reasons = list(causes.beyond_the_machine(yard, cut))
    for mask, _, _ in reasons:
        cut.open &= ~mask
    roads = [_roads(yard, cut, vehicle) for vehicle in (yard.machine, job.carrier) if vehicle]
    if job.carrier and (depot := yard.stockpile if job.spoil_to == "stockpile" else job.site.bay) is not None:
        trucks.connect_depot(yard, roads[1], depot)
    room = None if job.spoil_to == "truck" else heaps.spoil_room(yard, cut)

    attempts, rng, setups = list[Attempt](), np.random.default_rng(seed), 0
    pits = cut.volume[cut.open & ~cut.narrow].sum() > cut.volume[cut.open].sum() / 2
    for number in range(math.ceil(TRIES * effort)):
        search = Search(yard, cut, roads, None if job.carrier else room, _weights(cut, number, rng))
        attempts.append(_finished(search, room, reasons))
        setups += len(search.stops)
        if (
            setups > BUDGET * effort
            or time.monotonic() > deadline
            or len(search.stops) <= 1
            or not (pits or attempts[-1].left_m3)
        ):
            break
    return min(attempts, key=lambda attempt: attempt.rank)


def _roads(yard: Yard, cut: Cut, vehicle: object) -> Roads:
    """With all the work dug."""
    roads = yard.roads(vehicle)  # type: ignore[arg-type]
    roads.update((slice(0, None), slice(0, None)), cut.hazards[cut.edges(np.flatnonzero(cut.open))])
    roads.trees.append(roads.grow(yard.gate))
    return roads


def _weights(cut: Cut, number: int, rng: np.random.Generator) -> np.ndarray:
    """The first search counts volume. Later ones lean to a side of the work, and count depth more or less."""
    if not number:
        return cut.volume
    work, turn = cut.cells.work, rng.uniform(0, 2 * math.pi)
    along = (work.xy - work.xy.mean(axis=0)) @ (math.sin(turn), math.cos(turn))
    return np.maximum(work.depth, 0.05) ** rng.uniform(0, 1.5) * np.exp(
        (along * rng.uniform(0, 0.15)).clip(-20, 20)
    )


def _finished(search: Search, room: np.ndarray | None, reasons: list[causes.Cause]) -> Attempt:
    """Run a search to its end. Work that no set-up could ever dig is given up, which may open a way to more."""
    yard, cut, reasons = search.yard, search.cut, list(reasons)
    search.run()
    if (cut.open & cut.needed).any():
        for cause in list(causes.out_of_reach(yard, cut)):
            reasons.append(cause)
            search.put_back(np.flatnonzero(cause[0]))
            search.run()
    if (cut.open & cut.needed).any():
        reasons += causes.stuck(yard, cut.open, search.unserved & cut.needed)
    operations, unplaced = _operations(search, room)
    if unplaced.any():
        reasons.append((unplaced, *causes.no_room(yard.job)))
    left = sum(float(cut.volume[mask].sum()) for mask, _, _ in reasons)
    return Attempt(yard.cells, timed(yard.job, operations), reasons, left)


def _operations(search: Search, room: np.ndarray | None) -> tuple[list[Operation], np.ndarray]:
    """The stops in their true order, with the spoil tipped; and the cells whose spoil then finds no room."""
    yard, cut = search.yard, search.cut
    unplaced, terrain = np.zeros_like(cut.open), Terrain(yard.job, yard.cells)
    if not search.stops:
        return [], unplaced
    stockpile = None
    if room is not None and yard.stockpile is not None:
        stockpile = list(heaps.stockpile_spots(yard, room, search.roads[1].trees[1].root))
    way = search.roads[0].way(search.roads[0].trees[0], search.position)
    assert way is not None
    operations = [_drive(way)]
    for stop in reversed(search.stops):
        cells, dig = stop.setup.cells, _dig(yard, cut, stop)
        if room is not None:
            before = terrain.snapshot()
            dig["tips"], spare = heaps.tip(terrain, stockpile or stop.spots, dig["bank_m3"])
            if spare:
                terrain, unplaced[cells] = before, True
            elif stockpile:  # the spots before the last that was used are full
                last = next(
                    i
                    for i, spot in enumerate(stockpile)
                    if spot.at.round(3).tolist() == dig["tips"][-1]["at"]
                )
                stockpile = stockpile[last:]
        operations += [*[dig] * (not unplaced[cells[0]]), _drive(stop.way_on)]
    return operations, unplaced


def _drive(way: np.ndarray) -> Operation:
    return {"kind": "drive", "machine": 0, "start_s": 0, "end_s": 0, "path": way.round(3).tolist()}


def _dig(yard: Yard, cut: Cut, stop: Stop) -> Operation:
    setup, work = stop.setup, yard.cells.work
    feature = np.bincount(work.feature[setup.cells], cut.volume[setup.cells]).argmax()
    dig: Operation = {
        "kind": "dig",
        "machine": 0,
        "start_s": 0,
        "end_s": 0,
        "position": setup.position.tolist(),
        "bearing": round(math.degrees(setup.bearing) % 360, 2),
        "feature": yard.job.features[feature].name,
        "bank_m3": round(float(cut.volume[setup.cells].sum()), 4),
        "area": area_of(yard.cells.outline(work.rows[setup.cells], work.cols[setup.cells])),
    }
    return {**dig, "truck": stop.truck} if stop.truck else dig
