"""Where trucks take soil within the site: a stockpile, a lorry bay, or a heap beside a fill."""

import math
from typing import NamedTuple, Self

import numpy as np
import shapely

from spadework.earthworks.planning.planner import heaps
from spadework.earthworks.planning.planner.bulk.ground import Ground
from spadework.earthworks.planning.planner.bulk.kernels import NO_DRIVING, NO_SPOIL, NO_STANDING, SOLID, STEP
from spadework.earthworks.planning.planner.bulk.setups import Corridor, Face, Pose, distance_to
from spadework.earthworks.planning.planner.bulk.ways import Ways
from spadework.earthworks.planning.planner.heaps import SMALLEST, Spot

SPOTS = 8  # in the heap for one fill


class Depot(NamedTuple):
    entrances: np.ndarray
    """The nodes from which a truck can tip on it."""
    spots: list[Spot]
    """In the order in which they are filled. A bay has none."""

    @classmethod
    def bay(cls, ground: Ground, area: shapely.Geometry) -> Self:
        return cls(np.unique(ground.node_of(ground.cells_in(area.buffer(2)))), [])

    @classmethod
    def stockpile(cls, ground: Ground, patch: shapely.Geometry, truck_width: float) -> Self:
        """Its ground is shut to vehicles from the start."""
        ground.barred[ground.cells_in(patch)] |= SOLID | NO_DRIVING | NO_STANDING | NO_SPOIL
        entrances = np.unique(ground.node_of(ground.cells_in(patch.buffer(truck_width / 2 + 2) - patch)))
        work = shapely.GeometryCollection(ground.terrain.cells.design.extents)
        return cls(entrances, heaps.stockpile_spots(ground.job, patch, work.centroid.coords[0], ground.size))

    def is_open(self, trucks: Ways) -> bool:
        nodes = self.entrances[trucks.reaches(self.entrances)]
        return any(map(trucks.gets_to, nodes[np.argsort(trucks.cost[nodes])][:: len(nodes) // 3 + 1]))

    def haul(self, trucks: Ways, start: int) -> np.ndarray | None:
        nodes, points = self.entrances[trucks.reaches(self.entrances)], trucks.ground.points
        nodes = nodes[np.argsort(np.hypot(*(points[nodes] - points[start]).T))]
        paths = (trucks.between(start, node) for node in nodes[:: len(nodes) // 3 + 1])
        return next((path for path in paths if path is not None), None)


def heap_beside(
    face: Face, pose: Pose, trucks: Ways, bank_m3: float, corridors: list[Corridor]
) -> tuple[Depot, float] | None:
    """Room in reach for the soil of a fill, on even ground or on the fill's own; and how much it holds."""
    from scipy.ndimage import distance_transform_edt, minimum_filter

    ground, reach, terrain = face.ground, face.machine.reach, face.ground.terrain
    patch = ground.patch(pose.point, reach + 1)
    every, nodes = np.s_[:: ground.stride, :: ground.stride], ground.node_of(patch.cells)

    def metres_to(mask: np.ndarray) -> np.ndarray:
        return distance_transform_edt(~mask) * ground.size if mask.any() else np.full(mask.shape, np.inf)

    cut, fill = ground.volume[:, patch.cells] > 0
    to_even, keep = metres_to(trucks.open[nodes]), ground.job.clearances.spoil_to_pit + ground.size
    level = ground.level[patch.cells]
    dug = ground.original[patch.cells] - level > STEP
    in_cuts = dug & (to_even > trucks.radius / 2)
    # A cut that is gentle enough to drive on can still lie a step below a heap's toe.
    lowest = minimum_filter(np.where(dug, level, np.inf), 2 * round(keep / ground.size) + 1)
    free = (to_even < trucks.radius / 2) | (metres_to(fill & ~cut) < 1)
    free &= (ground.barred[patch.cells] & NO_SPOIL == 0) & (level <= lowest + STEP)
    points = np.stack(np.broadcast_arrays(patch.x, patch.y), axis=-1)[every].reshape(-1, 2)
    room = np.minimum(metres_to(~free) - ground.size, metres_to(in_cuts) - keep)[every].ravel()
    from_truck = metres_to(trucks.reaches(nodes))[every].ravel()
    away, slop = np.hypot(*(points - pose.point).T), 2 * ground.size
    room = np.minimum.reduce([room, reach - away - slop, away - face.ways.swing - slop])
    for path, half, _ in corridors:
        room = np.minimum(room, distance_to(path, points, reach + half) - half - slop - ground.spacing)
    usable = (room >= SMALLEST) & (from_truck < room + trucks.radius + 1)
    points, room = points[usable], room[usable]
    room = room * face.in_sight(
        pose.point, pose.point + (points - pose.point) * ((away[usable] + room) / away[usable])[:, None]
    )

    loose = bank_m3 * (1 + ground.job.soil.swell)
    wanted = min(
        1.2 * (3 * loose / math.pi / terrain.repose) ** (1 / 3) + slop, heaps.full_radius(ground.job)
    )
    room, spots = room.clip(max=max(wanted, SMALLEST)), list[Spot]()
    cost = np.where(room >= SMALLEST, np.hypot(*(points - face.at).T) - 8 * room, np.inf)
    while len(spots) < SPOTS and np.isfinite(cost).any():
        spots.append(Spot(points[cost.argmin()].round(3), float(room[cost.argmin()])))
        apart = np.hypot(*(points - spots[-1].at).T)
        cost[
            (apart < 0.7 * spots[-1].radius) | (np.hypot(*(points - spots[0].at).T) > 2.5 * spots[0].radius)
        ] = np.inf
    tipped, spare = heaps.tip(terrain.snapshot(), spots, 1.05 * bank_m3)
    if not tipped:
        return None
    spots = [spot._replace(bank_m3=math.inf) for spot in tipped]
    entrances = ground.nodes_near(spots[0].at, spots[0].radius + trucks.radius + ground.spacing + 1)
    depot = Depot(entrances, spots)
    with trucks.avoiding([(spot.at, spot.radius + ground.size) for spot in spots]):
        return (depot, bank_m3 - spare / 1.05) if depot.is_open(trucks) else None
