"""Spoil cast beside the dig: the ground that is free for it, as the plan is made backwards.

A heap stays until the end, so it must keep off every set-up and drive that comes after it. Those are the ones
that the search has already chosen. With rehandling, spoil may also lie on ground that is dug later; the
set-up that digs there lifts it again, and must have room for that as well.
"""

import copy
import math
from collections.abc import Sequence
from typing import Self

import numpy as np
import shapely

from spadework.earthworks.planning.planner import hazards, heaps, kernels
from spadework.earthworks.planning.planner.cut import Cut
from spadework.earthworks.planning.planner.heaps import SMALLEST, Spot
from spadework.earthworks.planning.planner.yard import SetUp, Yard
from spadework.earthworks.planning.terrain import Terrain

GAP = 0.2  # metres between spoil and a machine that passes or swings
SPOTS = 30  # tried from one set-up


class Casting:
    def __init__(self, yard: Yard, cut: Cut) -> None:
        self.yard, self.radius, self.terrain = (
            yard,
            heaps.full_radius(yard.job),
            Terrain(yard.job, yard.cells),
        )
        self.room = heaps.site_room(yard)
        """For each node, the radius of the largest heap that the site and the later set-ups allow."""
        self.off_work = heaps.clear_of(yard, cut, np.full_like(self.room, self.radius), cut.volume > 0)
        self.rehandling, self.spare = False, 1.1
        """Room is kept for this much of the soil, since heaps settle otherwise when tipped in the true
        order."""
        self._spots: list[Sequence[Spot]] = []
        self._digger = np.full(len(cut.open), -1, np.int32)
        """For each cell that has been put back, the index in `_spots` of the set-up that digs it."""

    def copy(self) -> Self:
        other = copy.copy(self)
        other.room, other.terrain = self.room.copy(), self.terrain.snapshot()
        other._spots, other._digger = [*self._spots], self._digger.copy()
        return other

    def capacities(self, cut: Cut, poses: np.ndarray) -> np.ndarray:
        """Roughly, the bank m³ that can be tipped from each pose."""
        yard, lattice, job = self.yard, self.yard.lattice, self.yard.job
        low, high = poses[:, :2].min(axis=0), poses[:, :2].max(axis=0)
        nodes, radii = self._free(cut, low, high, np.zeros((0, 8)))
        stride = max(1, round(1 / lattice.spacing))
        sparse = (np.array(np.divmod(nodes, lattice.shape[1])) % stride == 0).all(axis=0)
        points, window = (
            lattice.points(nodes[sparse]),
            self.terrain.window((*low, *high), yard.machine.reach + 3),
        )
        heights = np.minimum(radii[sparse] * self.terrain.repose, job.clearances.pile_height) - window.at(
            "spoil", points
        )
        rows = np.zeros((len(points), 5))
        rows[:, :2], rows[:, kernels.BOTTOM] = points, kernels.NO_GROUND / 1e3
        rows[:, kernels.WEIGHT] = heights.clip(0) * (stride * lattice.spacing) ** 2 / (1 + job.soil.swell)
        within, beside = (
            kernels.gains(poses, rows, np.array([r]))[0][:, 0] for r in (yard.machine.reach, yard.swing + 2)
        )
        return within - beside

    def place(self, cut: Cut, setup: SetUp, way: np.ndarray) -> tuple[tuple[Spot, ...], float]:
        """Where a set-up tips, first as planned and then wherever else it may; and the share that finds
        room."""
        volume, spots = float(cut.volume[setup.cells].sum()), self._spots_for(cut, setup, way)
        tipped, share = self._tip(cut, self.terrain.snapshot(), spots, self.spare * volume)
        return (*(spot._replace(bank_m3=spot.bank_m3 / self.spare) for spot in tipped), *spots), share

    def take(self, cut: Cut, setup: SetUp, way: np.ndarray, spots: Sequence[Spot]) -> None:
        part = self.yard.lattice.part(way.min(axis=0), way.max(axis=0), self.radius + self.yard.swing + 1)
        self.yard.lattice.stamp(self.room, self._machine(setup, way), self.radius, part=part)
        spots = [spot for spot in spots if math.isinf(spot.bank_m3)]
        self._tip(cut, self.terrain, spots, self.spare * float(cut.volume[setup.cells].sum()))
        self._digger[setup.cells] = len(self._spots)
        self._spots.append(spots)

    def _tip(
        self, cut: Cut, terrain: Terrain, spots: Sequence[Spot], bank_m3: float
    ) -> tuple[list[Spot], float]:
        """The spots that were used, and the share of the soil that finds room, there and wherever it is moved
        on."""
        tipped, spare = heaps.tip(terrain, spots, bank_m3)
        for spot in tipped if self.rehandling else ():
            diggers = self._digger[cut.nearby.indices(spot.at, spot.radius / 2 + self.yard.cells.size)]
            if (digger := diggers.max(initial=-1)) >= 0:  # the first to dig there
                spare += spot.bank_m3 * (1 - self._passed_on(cut, terrain, digger, spot.bank_m3))
        return tipped, 1 - spare / bank_m3

    def _passed_on(self, cut: Cut, terrain: Terrain, digger: int, bank_m3: float) -> float:
        """A set-up's own spots lie on the ground of those that dig after it, so this comes to an end."""
        owners, self._digger = self._digger, np.where(self._digger < digger, self._digger, -1)
        try:
            return self._tip(cut, terrain, self._spots[digger], bank_m3)[1]
        finally:
            self._digger = owners

    def _free(
        self, cut: Cut, low: np.ndarray, high: np.ndarray, others: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The nodes within reach of a rectangle that have room for a heap, and its radius."""
        yard = self.yard
        part = yard.lattice.part(low, high, yard.machine.reach)
        before = self.room[part].copy()
        yard.lattice.stamp(self.room, others, self.radius, part=part)
        if self.rehandling:
            digs = np.zeros_like(cut.open)
            digs[
                cut.open_near(
                    (low + high) / 2, math.dist(low, high) / 2 + 1.5 * yard.machine.reach + self.radius
                )
            ] = True
            heaps.clear_of(yard, cut, self.room, digs, part)
        room = self.room[part].copy() if self.rehandling else np.minimum(self.room[part], self.off_work[part])
        self.room[part] = before
        return yard.lattice.where(part, room >= SMALLEST), room[room >= SMALLEST]

    def _machine(self, setup: SetUp, way: np.ndarray) -> np.ndarray:
        """Hazards over the ground that the machine swings over at a set-up, and drives over from there."""
        yard, gap = self.yard, GAP + self.yard.cells.size
        line = shapely.LineString(way) if np.ptp(way, axis=0).any() else shapely.Point(setup.position)
        driven = hazards.along([line], yard.machine.width / 2 + gap)
        return np.vstack([driven, hazards.at_points(setup.position[None], yard.swing + gap)])

    def _spots_for(self, cut: Cut, setup: SetUp, way: np.ndarray) -> list[Spot]:
        """Best first: with room for all the soil, outside the work and its walls, and near the dig and the
        last heap."""
        yard, job, position = self.yard, self.yard.job, setup.position
        nodes, radii = self._free(cut, position, position, self._machine(setup, way))
        points = yard.lattice.points(nodes)
        usable = (np.hypot(*(points - position).T) < yard.machine.reach - 0.1) & yard.in_sight(
            position, points
        )
        nodes, points, radii = nodes[usable], points[usable], radii[usable]

        loose = self.spare * cut.volume[setup.cells].sum() * (1 + job.soil.swell)
        wanted = 1.15 * (3 * loose / math.pi / self.terrain.repose) ** (1 / 3)
        cost = (
            np.hypot(*(points - yard.cells.work.xy[setup.cells].mean(axis=0)).T)
            + 8 * yard.enclosed.ravel()[nodes]
        )
        if self._spots:
            cost += 0.4 * np.minimum(np.hypot(*(points - self._spots[-1][0].at).T), 12)
        spots, ceiling = list[Spot](), setup.level + yard.machine.dump_height - 0.6
        for room in [np.minimum(radii, self.off_work.ravel()[nodes]), *[radii] * self.rehandling]:
            costs = np.where(room >= SMALLEST, cost + 5 * np.maximum(wanted - room, 0), np.inf)
            for _ in range(SPOTS):
                if not np.isfinite(costs).any():
                    break
                best = costs.argmin()
                spots.append(Spot(points[best].round(3), float(room[best]), ceiling))
                costs[np.hypot(*(points - points[best]).T) < max(0.4 * room[best], 0.5)] = np.inf
        return spots
