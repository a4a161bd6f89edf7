"""Where spoil is tipped: beside the dig, or on a stockpile."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import shapely

from spadework.earthworks.model.job import Job
from spadework.earthworks.model.operation import Tip
from spadework.earthworks.planning.raster import Cells
from spadework.earthworks.planning.limits import working_area
from spadework.earthworks.planning.planner import hazards, kernels
from spadework.earthworks.planning.planner.cut import Cut
from spadework.earthworks.planning.planner.yard import SetUp, Yard
from spadework.earthworks.planning.terrain import Cone, Terrain

GAP = 0.2  # metres between spoil and a machine that passes or swings
SMALLEST = 0.5  # metres: the radius of the smallest heap worth making
_SPOTS = 30  # tried from one set-up


class Spot(NamedTuple):
    """A point to tip on."""

    at: np.ndarray
    radius: float
    """Within which the soil must stay."""
    ceiling: float = math.inf
    """The level that the heap may reach."""
    bank_m3: float = math.inf
    """The most to tip."""


def tip(terrain: Terrain, spots: Iterable[Spot], bank_m3: float) -> tuple[list[Tip], float]:
    """Fill the spots in turn. Returns the tips, and the soil that found no room."""
    tips, height, least = list[Tip](), terrain.job.clearances.pile_height - 0.02, bank_m3 / 25
    for spot in spots:
        cone = Cone(terrain, at := spot.at.round(3), spot.radius)
        highest = (cone.covers - cone.window.spoil).min() + height
        holds = cone.holds(min(cone.reaches[cone.away > spot.radius].min(), highest, spot.ceiling))
        volume = math.floor(1e4 * min(holds, spot.bank_m3, bank_m3) + 1e-6) / 1e4
        if volume >= min(bank_m3 - 1e-4, least, spot.bank_m3 / 2, 1.0) and volume > 0:
            terrain.tip(at, volume)
            tips.append({"at": at.tolist(), "bank_m3": volume})
            bank_m3 -= volume
        if bank_m3 < 2e-4:
            return tips, 0.0
    return tips, bank_m3


def full_radius(job: Job) -> float:
    """Of a heap at its greatest height, with some to spare for sloping ground."""
    return min(1.2 * job.clearances.pile_height / math.tan(math.radians(job.soil.repose)), 12)


def spoil_room(yard: Yard, cut: Cut) -> np.ndarray:
    """For each node, the radius of the largest heap that may stand on it once all is dug."""
    job, lattice, work, clearances = yard.job, yard.lattice, yard.cells.work, yard.job.clearances
    area = working_area(job) if yard.stockpile is None else working_area(job).intersection(yard.stockpile)
    barred = lattice.mask(*yard.shapes("obstacles"), *yard.shapes("no_spoil"), *yard.shapes("utilities"))
    barred.ravel()[lattice.nodes(work.xy)] = True
    room = np.where(lattice.mask(area) & lattice.inside & ~barred, full_radius(job), 0).astype(np.float32)
    walls, everything = yard.walls.points.copy(), cut.copy()
    walls[:, kernels.KEEP], everything.open[:] = clearances.spoil_to_structure, True
    crests = hazards.at_points(
        work.xy[everything.edges(np.arange(len(work.xy)))], clearances.spoil_to_pit, cut.slop
    )
    others = (
        hazards.along(yard.shapes("no_spoil"), 0),
        hazards.along(yard.shapes("utilities"), clearances.utility_buffer),
    )
    lattice.stamp(room, np.vstack([walls, crests, yard.outline(area, 0), *others]), full_radius(job))
    return room - cut.slop


def needed_by_machine(yard: Yard, position: np.ndarray, way: np.ndarray) -> np.ndarray:
    """Hazards over the ground that the machine swings over at a set-up, and drives over from there."""
    driven = hazards.along([shapely.LineString(way)], yard.machine.width / 2 + GAP + yard.cells.size)
    return np.vstack([driven, hazards.at_points(position[None], yard.swing + GAP + yard.cells.size)])


def spots_beside(
    yard: Yard, room: np.ndarray, setup: SetUp, way: np.ndarray, bank_m3: float, last: np.ndarray | None
) -> list[Spot]:
    """In reach of a set-up, best first: with room for all the soil, near the dig, and by the `last` heap."""
    job, lattice, position = yard.job, yard.lattice, setup.position
    part = lattice.part(position, position, yard.machine.reach)
    before = room[part].copy()
    lattice.stamp(room, needed_by_machine(yard, position, way), full_radius(job), part=part)
    nodes = lattice.where(part, room[part] >= SMALLEST)
    points, radii, room[part] = lattice.points(nodes), room.ravel()[nodes], before
    usable = (np.hypot(*(points - position).T) < yard.machine.reach - 0.1) & yard.in_sight(position, points)
    points, radii = points[usable], radii[usable]

    wanted = 1.15 * (
        3 * bank_m3 * (1 + job.soil.swell) / math.pi / math.tan(math.radians(job.soil.repose))
    ) ** (1 / 3)
    cost = 5 * np.maximum(wanted - radii, 0) + np.hypot(
        *(points - yard.cells.work.xy[setup.cells].mean(axis=0)).T
    )
    if last is not None:
        cost += 0.4 * np.minimum(np.hypot(*(points - last).T), 12)
    spots = list[Spot]()
    while len(spots) < _SPOTS and np.isfinite(cost).any():
        best = cost.argmin()
        spots.append(Spot(points[best], float(radii[best]), setup.level + yard.machine.dump_height - 0.6))
        cost[np.hypot(*(points - points[best]).T) < max(0.4 * radii[best], 0.5)] = np.inf
    return spots


def stockpile_patch(cells: Cells) -> shapely.Geometry | None:
    """The part of the stockpile's area, nearest the work, that has ample room for all the spoil."""
    job, site = cells.job, cells.job.site
    if job.spoil_to != "stockpile" or site.stockpile is None:
        return None
    work, area = (
        shapely.GeometryCollection(cells.design.extents),
        site.stockpile.intersection(working_area(job)),
    )
    area = area.difference(shapely.union_all(cells.design.extents).buffer(job.clearances.spoil_to_pit))
    # Ground by the gate and round the work is wanted for driving, so it is used only if the rest is too small.
    roomy = area.difference(work.buffer(job.plant.excavators[0].reach)).difference(
        shapely.Point(site.gate).buffer(8)
    )
    barred = [
        each.geometry for kind in ("obstacles", "no_spoil", "utilities") for each in site.near(kind, area, 1)
    ]  # type: ignore[arg-type]
    free = shapely.difference([roomy, area], shapely.union_all(shapely.buffer(barred, 1, quad_segs=2)))
    loose = 1.4 * float(np.maximum(cells.work.cut, 0).sum()) * cells.size**2 * (1 + job.soil.swell)
    heights = np.linspace(0, job.clearances.pile_height, 7)
    insets = (heights[1:] + heights[:-1]) / 2 / math.tan(math.radians(job.soil.repose)) + 0.3
    for ground in free[~shapely.is_empty(free)]:
        centre = shapely.get_point(shapely.shortest_line(ground, work), 0)
        for radius in 4 * 1.15 ** np.arange(40):
            patch = ground.intersection(centre.buffer(radius))
            if shapely.area(shapely.buffer(patch, -insets)).sum() * heights[1] >= loose:
                return patch
            if patch.area > 0.999 * ground.area:
                break
    return area


def stockpile_spots(yard: Yard, room: np.ndarray, entrance: np.ndarray) -> Iterator[Spot]:
    """From the back of the stockpile to its entrance, first where the heap can have its full height."""
    stride = max(1, round(1.2 / yard.lattice.spacing))
    sparse = np.zeros_like(room, bool)
    sparse[::stride, ::stride] = True
    nodes = np.flatnonzero(sparse & (room >= SMALLEST))
    points, radii = yard.lattice.points(nodes), room.ravel()[nodes]
    order = np.lexsort((-np.hypot(*(points - entrance).T), -np.minimum(radii, 0.85 * radii.max(initial=0))))
    return (Spot(points[i], float(radii[i])) for i in order)
