"""Giving operations their times, and fleets their sizes."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cache

from spadework.earthworks.model.job import Job
from spadework.earthworks.model.machine import MOST_TRUCKS
from spadework.earthworks.model.operation import Operation
from spadework.earthworks.planning.precedence import predecessors
from spadework.earthworks.planning.price import fleets_in, fuel_of, hire_of, priced
from spadework.earthworks.planning.raster import Cells
from spadework.earthworks.planning.simulation import FleetName, Simulation, Task, fleet_name, tasks_of
from spadework.earthworks.planning.strata import with_strata
from spadework.utils.words import counted

KEPT_WORKING = 1.01  # of the hours with trucks to spare


def timed(job: Job, operations: Iterable[Operation]) -> list[Operation]:
    """Each as early as it can be, sorted by `start_s`. They come in an order that is legal one at a time.

    Each machine keeps its own order, and so do operations of different machines that bear on each other.
    """
    operations = list(operations)
    return _with_times(operations, Simulation(job, tasks_of(job, operations), predecessors(job, operations)))


def scheduled(
    job: Job, operations: Iterable[Operation], cells: Cells | None = None
) -> tuple[Job, list[Operation]]:
    """The job with each `count: auto` settled and noted in its defaults, and its operations, timed.

    Digs get their `strata` if the job has any, which is quicker with the plan's `cells`.
    """
    operations = list(operations)
    if job.strata and not any("strata" in each for each in operations):
        operations = with_strata(job, operations, cells)
    tasks, after = tasks_of(job, operations), predecessors(job, operations)
    fleets = {"trucks": job.lorries, fleet_name(job): job.haulers}
    free = [name for name in fleets_in(job, tasks) if fleets[name].auto and _can_run_short(job, name, tasks)]
    job = job.model_copy(
        update={name: fleets[name].model_copy(update={"count": MOST_TRUCKS}) for name in free}
    )
    for name in free:
        job = _settled(job, name, operations, tasks, after)
    return job, _with_times(operations, Simulation(job, tasks, after))


def _settled(
    job: Job, name: FleetName, operations: Sequence[Operation], tasks: Sequence[Task], after: list[list[int]]
) -> Job:
    """With the cheapest fleet or, if it is not hired by time, the smallest that keeps up."""

    def having(count: int) -> Job:
        fleet = getattr(job, name).model_copy(update={"count": count, "auto": False})
        return job.model_copy(update={name: fleet})

    def cost(count: int, hours: float, fuel: dict[str, list[float]]) -> float:
        return sum(line.item.amount for line in priced(having(count), operations, tasks, hours, fuel))

    @cache
    def outcome(count: int) -> tuple[float, float]:
        run = Simulation(having(count), tasks, after)
        return run.end_s / 3600, cost(count, run.end_s / 3600, fuel_of(run)) if hired else 0.0

    def keeps_up(count: int) -> bool:
        return outcome(count)[0] <= KEPT_WORKING * quickest

    hired = any(hire_of(job, name))
    quickest, high = outcome(MOST_TRUCKS)[0], 1
    while not keeps_up(high):
        high = min(2 * high, MOST_TRUCKS)
    best = bisect_left(range(high), True, high // 2 + 1, key=keeps_up)
    if hired:  # whole days make the cost uneven, so each count is tried that could still be cheaper
        hours = quickest
        for count in range(min(best + 1, MOST_TRUCKS), 0, -1):
            if cost(count, hours, {}) <= outcome(best)[1]:
                hours = outcome(count)[0]
                best = min(best, count, key=lambda each: (outcome(each)[1], each))
    job = having(best)
    why = "the cheapest fleet" if hired else "the smallest fleet that keeps the excavators working"
    note = f"{counted(best, name[:-1]).capitalize()}: {why} ({name}.count)"
    return job.model_copy(update={"defaults": (*job.defaults, note)})


def _can_run_short(job: Job, name: FleetName, tasks: Sequence[Task]) -> bool:
    on_site = name == fleet_name(job) and any(carry.to != "gate" for task in tasks for carry in task.carries)
    return on_site or bool(job.lorries.round_trip_minutes)


def _with_times(operations: Sequence[Operation], run: Simulation) -> list[Operation]:
    done: list[Operation] = [
        {**each, "start_s": start, "end_s": end}
        for each, (start, end) in zip(operations, run.times, strict=True)
    ]
    return sorted(done, key=lambda each: each["start_s"])
