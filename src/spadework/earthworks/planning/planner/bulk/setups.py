"""One set-up in bulk work: where the machine stands, what it reaches, and where its truck stands."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from spadework.earthworks.model.machine import Excavator
from spadework.earthworks.planning.planner import hazards
from spadework.earthworks.planning.planner.bulk.ground import CUT
from spadework.earthworks.planning.planner.bulk.kernels import NEARLY, UNDER_TAIL, WALL
from spadework.earthworks.planning.planner.bulk.ways import Ways
from spadework.earthworks.planning.planner.kernels import in_sight

STANDS = 6  # legal places that are offered for a truck
_TURNS = np.radians([0, 30, -30, 60, -60, 90, 15, -15, 45, -45, 75, -75])
_HEADINGS = np.array([(math.sin(turn), math.cos(turn)) for turn in np.radians(np.arange(0, 360, 22.5))])


class Pose(NamedTuple):
    node: int
    point: np.ndarray
    bearing: float
    """Radians clockwise from north."""
    plane: np.ndarray
    """The level of the tracks, and the ground's rise a metre east and north."""


class Stand(NamedTuple):
    """Where a truck stands."""

    node: int
    path: np.ndarray
    """From the gate."""
    body: np.ndarray
    """Its two ends."""
    level: float


class Corridor(NamedTuple):
    """Ground that work must keep back from."""

    path: np.ndarray
    half: float
    from_deep: float


def distance_to(path: np.ndarray, points: np.ndarray, within: float) -> np.ndarray:
    """From [n, 2] points to a path, where that is under `within`."""
    away, (x, y) = np.full(len(points), np.inf), points.T  # a column at a time is many times quicker
    low, high = (x.min() - within, y.min() - within), (x.max() + within, y.max() + within)
    path = np.vstack([path[0], path])
    near = ((np.maximum(path[1:], path[:-1]) >= low) & (np.minimum(path[1:], path[:-1]) <= high)).all(axis=1)
    for start in np.flatnonzero(near):
        leg, offsets = path[start + 1] - path[start], points - path[start]
        along = (offsets @ leg / max(leg @ leg, 1e-9)).clip(0, 1)
        away = np.minimum(away, np.hypot(offsets[:, 0] - along * leg[0], offsets[:, 1] - along * leg[1]))
    return away


class Face:
    """The cut or the fill round one anchor, as one machine would work it.

    On unfinished ground, a set-up leaves what is nearer the gate than itself, which is its way out. `far` is
    each node's distance from the gate, and `only` marks the nodes whose cells may be taken. An anchor is a
    node whose work the set-up must include; or it is a pose, from which any work in reach will do.
    """

    def __init__(
        self, ways: Ways, kind: int, anchor: int | Pose, far: np.ndarray, only: np.ndarray | None = None
    ) -> None:
        self.pose = anchor if isinstance(anchor, Pose) else None
        anchor = anchor.node if isinstance(anchor, Pose) else anchor
        assert isinstance(ways.vehicle, Excavator)
        self.ways, self.ground, self.machine, self.kind, self.far = ways, ways.ground, ways.vehicle, kind, far
        ground, self.anchor, self.at = self.ground, anchor, ways.ground.points[anchor]
        cells = ground.patch(self.at, self.machine.reach * (1 if self.pose else 2)).cells.ravel()
        cells = cells[(ground.volume[kind, cells] > 0) & ((kind == CUT) | (ground.volume[CUT, cells] == 0))]
        nodes = ground.node_of(cells)
        kept = slice(None) if only is None else only[nodes] | (nodes == anchor)
        self.cells, nodes = cells[kept], nodes[kept]
        self.points, self.needed = ground.centres(self.cells), ground.needed[kind, self.cells]
        self.anchored = self.needed & ((nodes == anchor) | bool(self.pose))
        self.before, self.after = ground.level[self.cells], ground.after(kind, self.cells)
        self.floor = np.minimum(ground.floor[self.cells], self.after) if kind == CUT else self.after
        self.ahead = np.where(ways.was_open[nodes] & (nodes != anchor), far[nodes], np.inf)

    def poses(
        self, allowed: np.ndarray, ranked: Callable[..., Iterable[int]] | None = None
    ) -> Iterator[Pose]:
        """Of these nodes, those from which the machine may work the anchor, best first and well apart.

        `ranked` takes the place of the order by gain; see `Chosen.ranked`.
        """
        ground, machine = self.ground, self.machine
        if self.pose or not len(allowed):
            yield from [self.pose] if self.pose and self.pose.node in allowed else []
            return
        target = np.flatnonzero(self.anchored)[[self.anchored.sum() // 2]]
        nodes = allowed[self._roughly_reached(allowed, target)[:, 0]]
        sample = np.flatnonzero(self.needed)
        sample = np.random.default_rng(0).choice(sample, min(len(sample), 400), replace=False)
        # Work near the anchor counts for more, so that the face stays straight and leaves no slivers.
        weights = np.exp(-np.hypot(*(self.points[sample] - self.at).T) / (2 * machine.reach))
        taken = self._roughly_reached(nodes, sample) * weights
        gains = taken.sum(axis=1) + 1e-6 - 1e-9 * self.far[nodes]
        tried: list[np.ndarray] = []
        areas = gains * (self.needed.sum() / len(sample) * ground.size**2)
        order = ranked(ground.points[nodes], areas, tried) if ranked else np.argsort(-gains, kind="stable")
        for best in islice(order, 120):
            point = ground.points[nodes[best]]
            if any(math.dist(point, other) < machine.reach / 5 for other in tried):
                continue
            towards = taken[best] @ (self.points[sample] - point) + 1e-3 * (self.at - point)
            if found := self.ways.footing(point, math.atan2(*towards) + _TURNS):
                yield Pose(int(nodes[best]), point, *found)
                tried.append(point)

    def reached(self, pose: Pose) -> np.ndarray:
        """Indices of the cells that the machine can work from here, nearest the anchor first."""
        machine, size, offsets = self.machine, self.ground.size, self.points - pose.point
        away, level = np.hypot(*offsets.T), pose.plane[0]
        found = np.flatnonzero((away < machine.reach) & (self.ahead >= self._behind(pose.node)))
        offsets, away, sin, cos = offsets[found], away[found], math.sin(pose.bearing), math.cos(pose.bearing)
        past = np.abs(offsets @ [[sin, cos], [cos, -sin]]) - (machine.length / 2, machine.width / 2)
        top = np.maximum(level, level + offsets @ pose.plane[1:])
        usable = np.hypot(*past.clip(0).T) >= self._setback(found, top, self.ways.from_deep)
        usable &= self._in_reach(found, level, away)
        usable &= (away > self.ways.swing + size) | (self.after[found] - level < UNDER_TAIL - 0.3)
        found = found[usable]
        found = found[self.in_sight(pose.point, self.points[found])]
        return found[np.argsort(np.hypot(*(self.points[found] - self.at).T), kind="stable")]

    def clear_of(self, found: np.ndarray, level: float, corridors: list[Corridor]) -> np.ndarray:
        for path, half, from_deep in corridors:
            if len(found):
                need = half + self._setback(found, np.maximum(level, self.before[found]), from_deep)
                found = found[distance_to(path, self.points[found], need.max()) >= need]
        return found

    def in_sight(self, start: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Whether the arm gets to each point without passing through an obstacle."""
        ground, spot = self.ground, self.ground.patch(start, self.machine.reach + 1)
        walls = ground.centres(spot.cells[ground.barred[spot.cells] & WALL > 0])
        return (
            in_sight(start, points, hazards.at_points(walls, 0, ground.size / 2))
            if len(walls)
            else np.ones(len(points), bool)
        )

    def casts_to(self, pose: Pose, points: np.ndarray) -> bool:
        in_reach = np.hypot(*(points - pose.point).T).max() < self.machine.reach - 0.1
        return bool(in_reach and self.in_sight(pose.point, points).all())

    def stands(
        self, trucks: Ways, pose: Pose, found: np.ndarray, bound_for: np.ndarray | None
    ) -> Iterator[Stand]:
        """Best first: a short swing, little of the work in the truck's way, and a short haul.

        `trucks` must be avoiding the machine. They are bound for the gate, unless for a point.
        """
        ground, truck = self.ground, trucks.vehicle
        nodes = ground.nodes_near(pose.point, self.machine.reach - 0.1)
        nodes = nodes[trucks.reaches(nodes)]
        nodes = nodes[:: len(nodes) // 200 + 1]
        nodes = nodes[self.in_sight(pose.point, ground.points[nodes])]
        along = np.linspace(-truck.length / 2, truck.length / 2, math.ceil(truck.length / 1.5) + 1)
        body = ground.points[nodes, None, None] + _HEADINGS[:, None] * along[:, None]
        under = ground.nearest(body)
        stand, heading = np.nonzero(trucks.reaches(under).all(axis=2))
        if not len(stand):
            return

        sample = self.points[found[:: len(found) // 50 + 1]] - pose.point
        angles = np.arctan2(*(ground.points[nodes] - pose.point).T)[:, None] - np.arctan2(*sample.T)
        swing = np.abs((angles + np.pi) % (2 * np.pi) - np.pi).mean(axis=1)
        # The share of the work that a truck over each node would be too near to.
        around, which = np.unique(under[stand, heading], return_inverse=True)
        room = truck.width / 2 + self._setback(found, pose.plane[0], trucks.from_deep).mean() + 0.3
        east, north = (
            (ground.points[around] - pose.point)[:, axis, None] - sample[:, axis] for axis in (0, 1)
        )
        near = np.packbits(east**2 + north**2 < room**2, axis=1)[which.reshape(len(stand), -1)]
        in_way = np.bitwise_count(np.bitwise_or.reduce(near, axis=1)).sum(axis=1) / len(sample)
        nodes, approach = nodes[stand], under[stand, heading, 0]
        way_in = (
            trucks.cost[approach] * ground.spacing
            if bound_for is None
            else 2 * np.hypot(*(ground.points[nodes] - bound_for).T)
        )
        turning = 1 - (
            (trucks.cost[nodes] - trucks.cost[approach]) * ground.spacing / (truck.length / 2)
        ).clip(-1, 1)
        order, offered = np.argsort(swing[stand] + 6 * in_way + 0.4 * turning + way_in / 20, kind="stable"), 0
        for best in order[np.unique(np.geomspace(1, len(order), 25).astype(int) - 1)]:
            point, ahead = (
                ground.points[nodes[best]],
                ground.points[nodes[best]] - ground.points[approach[best]],
            )
            ends = point + np.outer((-0.5, 0.5), ahead) * truck.length / max(math.hypot(*ahead), 1e-9)
            if (
                ahead.any()
                and distance_to(ends, pose.point[None], 99)[0] > self.ways.swing + truck.width / 2 + 0.1
                and (footing := trucks.footing(point, np.array([math.atan2(*ahead)])))
            ):
                if (way := trucks.between(None, approach[best])) is not None:
                    yield Stand(int(nodes[best]), np.vstack([way, point]), ends, footing[1][0])
                if (offered := offered + 1) == STANDS:
                    return

    def _behind(self, nodes: np.ndarray | int) -> np.ndarray:
        """The distance from the gate within which a machine on each node leaves open ground alone."""
        limit = np.minimum(self.far[nodes] - 0.1 * self.machine.reach, self.far[self.anchor])
        return np.where(self.ground.todo[:, nodes].any(axis=0), limit, -np.inf)

    def _setback(self, found: np.ndarray, level: np.ndarray | float, from_deep: float) -> np.ndarray:
        """How far a vehicle at this level stays from each cell."""
        rules, depth = self.ground.job.clearances, level - self.after[found]
        deep = level - self.floor[found] > rules.shallow - NEARLY
        return np.where(deep, np.maximum(depth, from_deep), rules.track_to_pit) + 0.75 * self.ground.size

    def _in_reach(self, found: np.ndarray, level: np.ndarray | float, away: np.ndarray) -> np.ndarray:
        low, high = (
            np.minimum(self.before[found], self.after[found]),
            np.maximum(self.before[found], self.after[found]),
        )
        reach = self.machine.reach_at(level - low + 0.03) - 0.02
        return (away <= reach) & (high - level < self.machine.dump_height - 0.05)

    def _roughly_reached(self, nodes: np.ndarray, found: np.ndarray) -> np.ndarray:
        """[node, cell], taking the tracks for a circle."""
        ground, machine = self.ground, self.machine
        level = ground.node_levels(nodes)[:, None]
        east, north = (self.points[found, axis] - ground.points[nodes, axis, None] for axis in (0, 1))
        away = np.sqrt(east * east + north * north)
        nearest = (machine.length + machine.width) / 4 + self._setback(found, level, self.ways.from_deep)
        in_front = self.ahead[found] >= self._behind(nodes)[:, None]
        return (away >= nearest) & self._in_reach(found, level, away + ground.size) & in_front
