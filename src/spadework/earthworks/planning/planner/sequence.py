"""The order of work, found backwards.

The search starts from the finished ground with the machine at the gate. It chooses a legal set-up, puts back
the soil that can be dug from there, and goes on. The ground only rises, so the places to stand only grow. Read
forwards, that is a retreat to the gate that never crosses an open dig.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from spadework.earthworks.model.operation import TruckCall
from spadework.earthworks.planning.planner import heaps, kernels, trucks
from spadework.earthworks.planning.planner.cut import Cut
from spadework.earthworks.planning.planner.hazards import Nearby
from spadework.earthworks.planning.planner.kernels import BEARING, FROM, HALF, LEVEL, TO, WEIGHT
from spadework.earthworks.planning.planner.roads import Roads
from spadework.earthworks.planning.planner.yard import SetUp, Yard
from spadework.earthworks.planning.terrain import Terrain

HORIZON = 30.0  # metres round the next work within which set-ups are compared
SAMPLE = 1200  # cells on which they are compared
SHORTLIST = 10  # set-ups for which a truck or room for the spoil is sought
_TURNS = np.radians([0, *(side * turn for turn in range(10, 91, 10) for side in (1, -1))])
_STRAIGHT = _TURNS[:1]


class Stop(NamedTuple):
    setup: SetUp
    way_on: np.ndarray
    """From here to the next set-up or, from the last, to the gate."""
    truck: TruckCall | None = None
    spots: tuple[heaps.Spot, ...] = ()


class Search:
    def __init__(
        self, yard: Yard, cut: Cut, roads: list[Roads], room: np.ndarray | None, weights: np.ndarray
    ) -> None:
        """`roads` are the excavator's and its truck's, `room` is for spoil beside the dig, and `weights` say how
        much it is worth to put back each cell."""
        self.yard, self.cut, self.roads = yard, cut.copy(), [each.copy() for each in roads]
        self.room, self.weights = None if room is None else room.copy(), weights * cut.needed
        self.spoil = Terrain(yard.job, yard.cells)
        self.stops: list[Stop] = []
        """Last first."""
        self.position = yard.gate
        self.unserved = np.zeros(len(weights), bool)
        """Cells that a set-up could dig, but for a truck or room for the spoil."""
        self._in_line = Nearby(cut.poses)

    def run(self) -> None:
        """Until no set-up is left. Trenches are dug from the side only when nothing else can be done."""
        cut, failures, progress = self.cut, np.zeros(len(self.weights), np.int8), False
        while True:
            aside, anchor = False, self._nearest(failures, 0)
            if anchor is None:
                aside, anchor = True, self._nearest(failures, 1)
            if anchor is None:
                if not progress:
                    return
                failures[:], progress = 0, False
                continue
            near = cut.open_near(anchor, HORIZON)
            if stop := (self._from_the_side if aside else self._in_line_or_pit)(anchor, near):
                self._take(stop)
                failures[cut.open_near(stop.setup.position, HORIZON)], progress = 0, True
            else:
                failures[near] = np.maximum(failures[near], 1 + aside)

    def put_back(self, cells: np.ndarray) -> None:
        cut, yard = self.cut, self.yard
        cut.open[cells] = False
        points = yard.cells.work.xy[cells]
        low, high, margin = (
            points.min(axis=0),
            points.max(axis=0),
            yard.influence + max(r.cap for r in self.roads),
        )
        near = cut.open_near((low + high) / 2, math.dist(low - margin, high + margin) / 2 + margin)
        for roads in self.roads:
            roads.update(yard.lattice.part(low, high, margin), cut.hazards[cut.edges(near)])

    def _nearest(self, failures: np.ndarray, count: int) -> np.ndarray | None:
        """The nearest work round which the search has failed just this many times."""
        cut = self.cut
        for radius in (HORIZON / 2, math.inf):
            found = cut.open_near(self.position, radius) if radius < math.inf else np.flatnonzero(cut.open)
            points = self.yard.cells.work.xy[found[cut.needed[found] & (failures[found] == count)]]
            if len(points):
                return points[np.hypot(*(points - self.position).T).argmin()]
        return None

    def _take(self, stop: Stop) -> None:
        setup, yard = stop.setup, self.yard
        if self.room is not None:
            needed = heaps.needed_by_machine(yard, setup.position, stop.way_on)
            radius = heaps.full_radius(yard.job)
            part = yard.lattice.part(
                stop.way_on.min(axis=0), stop.way_on.max(axis=0), radius + yard.swing + 1
            )
            yard.lattice.stamp(self.room, needed, radius, part=part)
            heaps.tip(self.spoil, stop.spots, self.cut.volume[setup.cells].sum())
        self.put_back(setup.cells)
        self.stops.append(stop)
        self.position = setup.position

    def _in_line_or_pit(self, anchor: np.ndarray, near: np.ndarray) -> Stop | None:
        poses, pit = self._trench_poses(anchor), near[~self.cut.narrow[near] & self.cut.needed[near]]
        poses = poses[self.roads[0].entries(poses[:, :2], self.roads[0].trees[0]) >= 0]
        return self._best(np.vstack([poses, self._free_poses(pit, half=-1.0)]), near)

    def _from_the_side(self, anchor: np.ndarray, near: np.ndarray) -> Stop | None:
        """Dig as little trench from the side as will do."""
        cut, yard = self.cut, self.yard
        poses = self._trench_poses(anchor)
        fixed = yard.fixed.within(anchor, HORIZON + yard.machine.reach + yard.influence + yard.swing)
        poses = poses[np.isfinite(kernels.fits(poses, _STRAIGHT, fixed, yard.body)[0])]
        totals, in_line = kernels.gains(poses, cut.rows[near], cut.reach)
        choices = [near[cut.narrow[near] & ~in_line], *self._blockers(poses[totals[:, 0] > 0], near), near]
        for cells in choices:
            if cut.needed[cells].any() and (
                stop := self._best(self._free_poses(cells, math.inf), cells, only=cells)
            ):
                return stop
        return None

    def _blockers(self, poses: np.ndarray, near: np.ndarray) -> Iterator[np.ndarray]:
        """For a few places to dig in line from, the open cells that keep the machine off them, fewest first."""
        cut, found = self.cut, []
        for pose in poses[:: max(1, len(poses) // 150)]:
            close = cut.open_near(pose[:2], self.yard.machine.reach + self.yard.influence)
            in_way = kernels.fits(pose[None], _STRAIGHT, cut.hazards[close], self.yard.body)[1]
            aside = cut.volume[close[in_way]].sum()
            if 0 < aside < 3 * kernels.gains(pose[None], cut.rows[close[~in_way]], cut.reach)[0][0, 0]:
                found.append(
                    (aside * (1 + math.dist(pose[:2], self.position) / HORIZON), len(found), close[in_way])
                )
        return (cells for _, _, cells in sorted(found)[:8])

    def _trench_poses(self, anchor: np.ndarray) -> np.ndarray:
        return self._levelled(self._in_line.within(anchor, HORIZON + self.yard.machine.reach))

    def _free_poses(self, cells: np.ndarray, half: float) -> np.ndarray:
        """On the nodes round these cells that the machine can drive to: all those close to an edge, and some others."""
        if not len(cells):
            return np.zeros((0, 7))
        lattice, roads, points = self.yard.lattice, self.roads[0], self.yard.cells.work.xy[cells]
        part = lattice.part(points.min(axis=0), points.max(axis=0), self.yard.machine.reach)
        chosen = roads.room[part] < np.minimum(roads.base[part], self.yard.corner + lattice.spacing)
        chosen[:: max(1, round(1.2 / lattice.spacing)), :: max(1, round(1.2 / lattice.spacing))] = True
        nodes = lattice.where(part, chosen & np.isfinite(roads.trees[0].cost.reshape(lattice.shape)[part]))
        poses = np.zeros((len(nodes), 7))
        poses[:, :2], poses[:, [HALF, FROM, TO]] = lattice.points(nodes), (half, -math.inf, math.inf)
        return self._levelled(poses)

    def _levelled(self, poses: np.ndarray) -> np.ndarray:
        """With their levels, and without those on ground that is too steep or not surveyed."""
        lattice = self.yard.lattice
        nodes = lattice.nodes(poses[:, :2])
        poses[:, LEVEL] = lattice.levels.ravel()[nodes]
        gentle = lattice.gradient.ravel()[nodes] <= self.yard.job.clearances.standing_gradient
        return poses[gentle & np.isfinite(poses[:, LEVEL])]

    def _best(self, poses: np.ndarray, near: np.ndarray, only: np.ndarray | None = None) -> Stop | None:
        """The set-up that puts back the most, less its distance, and can be served. Failing that, one whose soil
        can be placed in part."""
        best, share = None, 0.0
        for _, setup in zip(range(SHORTLIST), self._ranked(poses, near, only), strict=False):
            stop = self._served(setup)
            if stop and len(stop.setup.cells) == len(setup.cells):
                return stop if self._worth(stop.setup) > share else best
            self.unserved[setup.cells] = True
            if stop and self._worth(stop.setup) > share:
                best, share = stop, self._worth(stop.setup)
        return best

    def _worth(self, setup: SetUp) -> float:
        return float(self.weights[setup.cells].sum())

    def _ranked(self, poses: np.ndarray, near: np.ndarray, only: np.ndarray | None) -> Iterator[SetUp]:
        """Legal set-ups, best first and well apart."""
        cut, yard = self.cut, self.yard
        near = near[cut.needed[near]]
        if not len(poses) or not len(near):
            return
        rim = cut.edges(near)  # a sample of the inside, and of the rim, where a sliver would hide
        sample = np.r_[near[:: len(near) // SAMPLE + 1], rim[:: 3 * len(rim) // SAMPLE + 1]]
        rows = cut.rows[sample]
        rows[:, WEIGHT] = self.weights[sample]
        totals = kernels.gains(poses, rows, cut.reach)[0]
        free = np.isinf(poses[:, TO])
        poses[free, BEARING] = np.arctan2(*totals[free, 1:].T)
        score = totals[:, 0] / (1 + np.hypot(*(poses[:, :2] - self.position).T) / np.where(free, 150, 15))
        if self.stops:  # a run of trench is finished before another is begun
            sin, cos = np.sin(poses[:, BEARING]), np.cos(poses[:, BEARING])
            x, y = (self.position - poses[:, :2]).T
            score[~free & (np.abs(x * cos - y * sin) < 0.05)] *= 4

        order, tried = np.argsort(-score, kind="stable")[: np.count_nonzero(score)], list[np.ndarray]()
        for start in range(0, len(order), 64):
            batch = poses[order[start : start + 64]]
            centre = batch[:, :2].mean(axis=0)
            radius = np.hypot(*(batch[:, :2] - centre).T).max() + yard.swing + yard.influence
            around = np.vstack(
                [yard.fixed.within(centre, radius), cut.hazards[cut.edges(cut.open_near(centre, radius))]]
            )
            for pose in batch:
                if any(math.dist(pose[:2], other) < 1.5 for other in tried):
                    continue
                if setup := self._legal(pose, around, only):
                    tried.append(setup.position)
                    yield setup

    def _legal(self, pose: np.ndarray, around: np.ndarray, only: np.ndarray | None) -> SetUp | None:
        cut, yard, pose = self.cut, self.yard, pose.copy()
        (turn,), _ = kernels.fits(pose[None], _TURNS if np.isinf(pose[TO]) else _STRAIGHT, around, yard.body)
        if np.isnan(turn):
            return None
        pose[:2], pose[BEARING] = pose[:2].round(3), pose[BEARING] + turn
        pose[LEVEL], gradient = yard.under_tracks(pose[:2], pose[BEARING])
        if not gradient <= yard.job.clearances.standing_gradient - 0.004:
            return None
        if np.isnan(kernels.fits(pose[None], _STRAIGHT, around, yard.body)[0][0]):
            return None
        cells = cut.open_near(pose[:2], yard.machine.reach)
        if only is not None:
            cells = cells[~cut.narrow[cells] | np.isin(cells, only)]
        cells = cells[kernels.gains(pose[None], cut.rows[cells], cut.reach)[1]]
        cells = cells[yard.in_sight(pose[:2], yard.cells.work.xy[cells])]
        return SetUp(pose[:2], pose[BEARING], pose[LEVEL], cells) if cut.needed[cells].any() else None

    def _served(self, setup: SetUp) -> Stop | None:
        """With its way on, and its truck or its places to tip. Its cells are cut down to what those will hold."""
        yard = self.yard
        if (way := self.roads[0].between(setup.position, self.position)) is None:
            return None
        if truck := yard.job.carrier:
            call = trucks.call_truck(yard, self.roads[1], truck, setup)
            return Stop(setup, way, call) if call else None
        assert self.room is not None
        volume, last = self.cut.volume[setup.cells].sum(), self.stops[-1].spots[0].at if self.stops else None
        spots = heaps.spots_beside(yard, self.room, setup, way, volume, last)
        tips, spare = heaps.tip(self.spoil.snapshot(), spots, volume)
        if spare:
            cells = setup.cells[np.argsort(np.hypot(*(yard.cells.work.xy[setup.cells] - setup.position).T))]
            setup = setup._replace(cells=cells[self.cut.volume[cells].cumsum() < 0.9 * (volume - spare)])
            if volume - spare < min(volume / 4, 2) or not self.cut.needed[setup.cells].any():
                return None
        # The soil is tipped again in the true order, first as here and then wherever else it fits.
        by_place = {tuple(spot.at.round(3)): spot for spot in spots}
        first = [by_place[tuple(each["at"])]._replace(bank_m3=each["bank_m3"]) for each in tips]
        return Stop(setup, way, spots=(*first, *spots))
