"""Bulk work: pads, design surfaces and wide pits, formed by machines that drive on what they have made."""

import math
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import shapely

from spadework.earthworks.model.machine import DUMPER
from spadework.earthworks.model.operation import Operation
from spadework.earthworks.planning.haul import haul_of, transport
from spadework.earthworks.planning.limits import working_area
from spadework.earthworks.planning.planner import causes, heaps
from spadework.earthworks.planning.planner.bulk.crew import Crew
from spadework.earthworks.planning.planner.bulk.depots import Depot
from spadework.earthworks.planning.planner.bulk.ground import CUT, FILL, Ground, Stage
from spadework.earthworks.planning.planner.bulk.kernels import HAND_DIG
from spadework.earthworks.planning.planner.bulk.sequence import Sequence
from spadework.earthworks.planning.planner.bulk.ways import Ways
from spadework.earthworks.planning.planner.choice import Chooser
from spadework.earthworks.planning.planner.formed import Footings
from spadework.earthworks.planning.planner.tries import JobPlannerSettings
from spadework.earthworks.planning.raster import Cells
from spadework.earthworks.planning.schedule import timed
from spadework.earthworks.planning.terrain import Terrain

TRIES = 6  # searches at an effort of 1
BUDGET = 700  # set-ups tried in them; twice as many if work is left


class Formation(NamedTuple):
    operations: list[Operation]
    """In an order that is legal when they are done one at a time."""
    terrain: Terrain
    causes: list[causes.Cause]
    stockpiles: list[shapely.Geometry]
    footings: Footings
    tried: int
    """Operations that were made or refused, as a measure of the search's cost."""


def form(
    cells: Cells,
    settings: JobPlannerSettings,
    seed: int,
    progress: Callable[[float], None],
    chooser: Chooser | None = None,
) -> Formation:
    """Small jobs are searched several times. The best leaves least, imports no fill if it need not, and then
    is quickest and hauls least.

    With a `chooser`, there is one search through the set-ups that it chooses.
    """
    if chooser:
        return _search(cells, None, progress, chooser)

    def merit(found: Formation) -> tuple[float, bool, float]:
        left = sum(float(np.abs(cells.work.formation[mask]).sum()) for mask, _, _ in found.causes)
        seconds = max((each["end_s"] for each in timed(cells.job, found.operations)), default=0)
        haul = max(sum(map(haul_of, found.operations)), 1.05 * least)
        imports = any(each["kind"] == "fill" and "truck" in each for each in found.operations)
        return round(left * cells.size**2, 3), imports, seconds * haul

    deadline, rng = time.monotonic() + (settings.seconds or math.inf), np.random.default_rng(seed)
    best, least = _search(cells, None, progress), transport(cells).m3m
    score, cost = merit(best), best.tried + 10
    far_short = score[0] > 0.02 * np.abs(cells.work.formation).sum() * cells.size**2
    for number in range(2, math.ceil(TRIES * settings.effort) + 1):
        affordable = number * cost <= BUDGET * settings.effort * (2 if best.causes else 1)
        hopeful = number == 2 and far_short and best.tried < 4 * len(best.operations)
        if not (affordable or hopeful) or time.monotonic() > deadline:
            break
        if (new := merit(found := _search(cells, rng, progress))) < score:
            best, score = found, new
    return best


def _search(
    cells: Cells,
    rng: np.random.Generator | None,
    progress: Callable[[float], None],
    chooser: Chooser | None = None,
) -> Formation:
    """Strip the topsoil, and then cut and fill the bulk features, in benches where they are deep."""
    job, work = cells.job, cells.work
    ground, truck = _ground(cells), job.carrier or DUMPER
    patches = dict(_stockpiles(ground))
    depots = {stage: Depot.stockpile(ground, patch, truck.width) for stage, patch in patches.items()}
    if job.spoil_to == "truck" and job.site.bay:
        bay = Depot.bay(ground, job.site.bay)
        depots = {"topsoil": bay, "formation": bay, **depots}
    crew, at = Crew(ground, depots, chooser), ground.cells_of(work.rows, work.cols)
    sequence = Sequence(crew, rng, progress)

    strokes = np.max([causes.stroke(job, each, work.floor_depth) for each in job.plant.excavators], axis=0)
    deep, benches, reasons = (work.formation > 0) & (strokes < causes.GOOD_STROKE), [math.inf], []
    if sequence.carriageway[ground.node_of(at[deep])].any():
        count = math.ceil((deepest := float(work.formation.max())) / (job.clearances.shallow - 0.07))
        benches = [*(round(deepest * number / count, 2) for number in range(1, count)), math.inf]
    elif (beyond := deep & (strokes < causes.LEAST_STROKE)).any():
        ground.barred[at[beyond]] |= HAND_DIG
        reasons.append(causes.too_deep(cells, beyond))
    if ground.topsoil.any():
        sequence.run("topsoil")
    for bench in benches:
        sequence.run("formation", bench)
    sequence.finish()
    reasons += _stuck(crew, at)
    return Formation(
        crew.operations,
        ground.terrain,
        reasons,
        list(patches.values()),
        {ways.vehicle: ways.footing for ways in crew.all_ways},
        len(crew.operations) + crew.refusals,
    )


def gate_to_formation(cells: Cells) -> tuple[float, float] | None:
    """A place at the site's edge from which trucks can drive onto the finished formation, if there is one.

    Of those that lead to the most of it, the shortest drive from the middle of the work.
    """
    from scipy.sparse import csgraph, csr_array

    job, ground = cells.job, _ground(cells)
    ways = Ways(ground, max(job.vehicles, key=lambda each: each.width))
    trucks = Ways(ground, job.carrier or DUMPER)
    usable = (trucks.survey(ground.goal) & ways.survey(ground.goal)) > 0
    starts, sides = np.nonzero(usable[:, None] & usable[ground.links])
    graph = csr_array(
        (np.where(sides < 4, 1, math.sqrt(2)), (starts, ground.links[starts, sides])),
        shape=(len(usable),) * 2,
    )
    part = csgraph.connected_components(graph, directed=False)[1]
    on_work = ground.todo.any(axis=0)
    largest = np.bincount(part, usable & on_work).argmax()
    near_work = np.zeros_like(on_work)
    ground.mark(near_work, np.flatnonzero(on_work)[::3], ways.swing + 1)
    nodes = np.flatnonzero((part == largest) & usable & trucks.open & ways.open & ~near_work)
    edge, inside = working_area(job).boundary, np.flatnonzero((part == largest) & usable & on_work)
    nodes = nodes[
        shapely.dwithin(edge, shapely.points(ground.points[nodes]), ways.radius + 2 * ground.spacing)
    ]
    if not (len(nodes) and len(inside)):
        return None
    middle = np.average(cells.work.xy, axis=0, weights=np.abs(cells.work.formation) + 1e-9)
    steps = csgraph.dijkstra(graph, indices=inside[np.hypot(*(ground.points[inside] - middle).T).argmin()])
    x, y = ground.points[nodes[steps[nodes].argmin()]].tolist()
    return x, y


def _ground(cells: Cells) -> Ground:
    job = cells.job
    narrowest = min(each.width for each in job.vehicles)
    ground = Ground(Terrain(job, cells), min(max(narrowest / 2.5, 0.4), 0.8))
    ground.begin("formation")
    return ground


def _stockpiles(ground: Ground) -> Iterator[tuple[Stage, shapely.Geometry]]:
    """Room for the surplus, if it stays on site, and for the topsoil, which does wherever there is room."""
    job, cells = ground.job, ground.terrain.cells
    area, topsoil = job.site.stockpile or working_area(job), float(ground.topsoil.sum())
    if job.spoil_to != "truck":
        surplus = float(ground.volume[CUT].sum() - ground.volume[FILL].sum()) - topsoil
        patch = heaps.stockpile_patch(cells, area, max(surplus, 0) + 5)
        yield "formation", patch
        area = working_area(job) - patch.buffer(1)
    if topsoil and (patch := heaps.stockpile_patch(cells, area, topsoil)):
        yield "topsoil", patch


def _stuck(crew: Crew, at: np.ndarray) -> Iterator[causes.Cause]:
    """Why each cell of the work is left. `at` has their indices in the ground's layers."""
    ground, job, trucks = crew.ground, crew.job, crew.trucks
    left, nodes = ground.needed[:, at].any(axis=0), ground.node_of(at)
    machine = max(job.plant.excavators, key=lambda each: each.reach)
    tracked, wheeled = np.zeros((2, len(ground.places)), bool)
    for ways in crew.all_ways if left.any() else ():
        reached = np.flatnonzero(np.isfinite(ways.cost))
        ground.mark(
            *(
                (wheeled, reached, 1.7 * machine.reach)
                if ways is trucks
                else (tracked, reached, machine.reach - 1)
            )
        )
    if crew.full:
        last = causes.no_room(job)
    elif crew.unserved:
        last = causes.no_truck_place(job)
    else:
        last = causes.unreached(machine)
    for mask, cause in (
        (~tracked[nodes], causes.no_way(job, machine)),
        (~wheeled[nodes], causes.no_truck_way(job)),
        (left, last),
    ):
        if (own := np.logical_and(mask, left)).any():
            left = left & ~own
            yield own, *cause
