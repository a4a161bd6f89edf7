"""A plan on the grid as operations on a job in metres, which is what reports and the check in metres read."""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import zip_longest

import numpy as np

from spadework.earthworks.grid.geometry import compass
from spadework.earthworks.grid.plans.plan import Plan, Waypoint
from spadework.earthworks.grid.site_job import SiteInMetres
from spadework.earthworks.model.operation import Operation, Tip, area_of
from spadework.earthworks.planning.check import Leftover
from spadework.earthworks.planning.plan import JobPlan
from spadework.earthworks.planning.schedule import timed

CELL = 0.2  # metres, at most, unless the site would then be over `MAX_CELLS` a side
MAX_CELLS = 2048


@lru_cache(maxsize=2)
def as_job_plan(plan: Plan) -> JobPlan:
    site, in_metres = plan.site, SiteInMetres(plan.site)
    cells_per_tile = min(math.ceil(site.tile_size / CELL), MAX_CELLS // max(site.shape))
    units_left = np.maximum(plan.replay.heights, 0) + ((site.target < 0) & (plan.replay.heights >= 0))
    job = in_metres.job(plan.machine, plan.start, endless=plan.on_site)
    return JobPlan.model_construct(  # the grid allows taller piles than a job's file may hold
        job=job,
        cell=site.tile_size / cells_per_tile,
        operations=timed(job, _operations(plan, in_metres)),
        causes=tuple(
            Leftover(
                area=in_metres.outline(tiles),
                bank_m3=units_left[tuple(tiles.T)].sum() * in_metres.unit_m3,
                cause=cause,
                detail="the plan was made on a grid of tiles",
            )
            for cause, tiles in plan.left.items()
        ),
    )


def _operations(plan: Plan, in_metres: SiteInMetres) -> Iterator[Operation]:
    """A loaded machine cannot drive, so the waypoints come in pairs from one place: a load and its dump."""
    first, heaps = 0, np.maximum(plan.site.heights, 0)
    for load, dump in zip_longest(plan.waypoints[::2], plan.waypoints[1::2]):
        yield from _drive(in_metres, plan.route[first : load.step + 1])
        yield from _work(in_metres, load, dump, heaps)
        first = load.step
    yield from _drive(in_metres, plan.route[first:])


def _drive(in_metres: SiteInMetres, poses: np.ndarray) -> Iterator[Operation]:
    tiles = poses[np.r_[True, np.diff(poses[:, :2], axis=0).any(axis=1)], :2]
    if len(tiles) > 1:
        yield Operation(kind="drive", machine=0, start_s=0, end_s=0, path=in_metres.centres(tiles).tolist())


def _work(
    in_metres: SiteInMetres, load: Waypoint, dump: Waypoint | None, heaps: np.ndarray
) -> Iterator[Operation]:
    """One operation for each depth that a load is taken to. `heaps` are the site's own piles still there.

    Those piles are part of the job's ground, so to lift one is to dig. Only the plan's spoil is rehandled.
    """
    at = tuple(load.tiles.T)
    units_down = np.maximum(in_metres.site.heights[at], 0) + 1 if load.kind == "dig" else heaps[at]
    heaps[at] = 0
    for units in np.unique(units_down).tolist():
        taken = units_down == units
        bank_m3 = -int(load.change[taken].sum()) * in_metres.unit_m3
        area = in_metres.outline(load.tiles[taken])
        operation = Operation(
            kind="dig" if units else "rehandle",
            machine=0,
            start_s=0,
            end_s=0,
            position=in_metres.centres(np.array([load.pose[:2]]))[0].tolist(),
            bearing=compass(load.pose[2]),
            bank_m3=bank_m3,
            area=area_of(area),
            tips=_tips(in_metres, dump, bank_m3) if dump else [],
        )
        if units:
            operation["depth"] = units * in_metres.drawing.depth
            if name := in_metres.feature_under(area):
                operation["feature"] = name
        yield operation


def _tips(in_metres: SiteInMetres, dump: Waypoint, bank_m3: float) -> list[Tip]:
    shares = (bank_m3 * dump.change / dump.change.sum()).tolist()
    points = in_metres.centres(dump.tiles).tolist()
    return [Tip(at=point, bank_m3=share) for point, share in zip(points, shares, strict=True)]
