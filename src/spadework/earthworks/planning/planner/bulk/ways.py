"""Where one kind of vehicle can drive and stand, kept up to date as the ground changes."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from spadework.earthworks.model.machine import Excavator, Truck
from spadework.earthworks.planning.planner.bulk import kernels
from spadework.earthworks.planning.planner.bulk.ground import CUT, Ground
from spadework.earthworks.planning.planner.bulk.kernels import NO_DRIVING, NO_STANDING
from spadework.earthworks.planning.raster import step_cells

LONGEST_LEG = 40.0  # metres
AT_THE_GATE = 6.0  # metres from the gate within which a way may begin
Disc = tuple[np.ndarray, float]
"""A centre and a radius."""


class Ways:
    def __init__(self, ground: Ground, vehicle: Excavator | Truck) -> None:
        rules, tracked = ground.job.clearances, isinstance(vehicle, Excavator)
        self.ground, self.vehicle, self.gate = ground, vehicle, np.array(ground.job.site.gate)
        self.radius = math.hypot(vehicle.width / 2, 0.71 * ground.spacing) + ground.size / 2
        """Of the even ground round a node, so that the vehicle fits all the way to the next."""
        self.from_deep, tail = (
            rules.from_deep_work(vehicle.weight),
            rules.tail(getattr(vehicle, "tail", 0)) * tracked,
        )
        self.swing = max(math.hypot(vehicle.length, vehicle.width) / 2, tail)
        """The radius that it fills as it turns."""
        deepest = float(np.abs(ground.terrain.cells.work.depth).max(initial=0))
        self.influence = max(deepest, self.from_deep) + 0.5
        """Metres from the vehicle past which no work bears on it."""
        climb = (rules.track_gradient if tracked else rules.truck_gradient) - 0.005
        self._driving = np.array([self.radius, climb, self.from_deep, rules.shallow, self.influence])
        steepest, bits = (
            (rules.standing_gradient - 0.007, NO_STANDING | NO_DRIVING)
            if tracked
            else (climb - 0.005, NO_DRIVING)
        )
        sizes = vehicle.length / 2, vehicle.width / 2, tail if tracked else -ground.size
        self._body = np.array([*sizes, steepest, rules.track_to_pit, self.from_deep, rules.shallow, bits])

        self.open, self.toll = self.survey(ground.level), np.zeros(len(ground.places), np.uint8)
        """Whether it may pass over each node, and what that costs now: 0 if it is shut."""
        self._first_shut = math.inf
        self.was_open = self.open.copy()
        """When this pass began."""
        near = ground.nodes_near(self.gate, AT_THE_GATE)
        self.root = int(
            near[np.lexsort((np.hypot(*(ground.points[near] - self.gate).T), self.open[near] == 0))[0]]
        )
        self.cost, self.parent = self.tree(self._tolls(np.arange(len(self.open))))

    def survey(self, levels: np.ndarray) -> np.ndarray:
        """The nodes that would be open if the ground had these levels."""
        found, tile = np.zeros(len(self.ground.places), bool), self.ground.side**2
        for first in range(tile, len(found), tile):
            found[first : first + tile] = self._drivable(np.arange(first, first + tile), levels)
        return found

    def tree(self, toll: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The steps from the gate to each node, and the node before it."""
        cost, parent = np.full(len(toll), np.inf, np.float32), np.zeros(len(toll), np.int32)
        kernels.repair(toll, self.ground.links, cost, parent, self.root, np.array([self.root]))
        return cost, parent

    def update(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """After work between two corners. Returns the open nodes that it cut off, and joined up."""
        ground, margin = self.ground, self.radius + 2 * self.ground.spacing
        levels = ground.level[ground.patch(np.array([low, high]), margin + self.influence).cells]
        margin += self.influence * (np.nanmax(levels) - np.nanmin(levels) > ground.job.clearances.shallow)
        nodes = ground.nodes_near((low + high) / 2, math.dist(low, high) / 2 + margin)
        nodes = nodes[
            ((ground.points[nodes] > low - margin) & (ground.points[nodes] < high + margin)).all(axis=1)
        ]
        now = self._drivable(nodes, self.ground.level)
        changed, self.open[nodes] = nodes[now != self.open[nodes]], now
        return kernels.repair(
            self._tolls(nodes), self.ground.links, self.cost, self.parent, self.root, changed
        )

    def reaches(self, nodes: np.ndarray) -> np.ndarray:
        return np.isfinite(self.cost[nodes]) & (self.toll[nodes] > 0)

    @contextmanager
    def avoiding(self, discs: list[Disc]) -> Iterator[None]:
        """Shut the nodes on which the vehicle would touch any of these circles, for a while."""
        shut = [self.ground.nodes_near(centre, radius + self.radius + 0.1) for centre, radius in discs]
        nodes = np.concatenate([[0], *shut])
        before, self.toll[nodes] = self.toll[nodes], 0
        outer, self._first_shut = self._first_shut, min(self._first_shut, float(self.cost[nodes].min()))
        try:
            yield
        finally:
            self.toll[nodes], self._first_shut = before, outer

    def between(self, start: int | None, end: int | None, most: float = math.inf) -> np.ndarray | None:
        """A path of straight legs from one node to another, or its last `most` metres. None is the gate."""
        if end is None and start is not None:
            back = self.between(None, start)
            return None if back is None else back[::-1]
        if not len(nodes := self._nodes(start, self.root if end is None else int(end))):
            return None
        path = self._legs(nodes := nodes[int(max(len(nodes) - most / self.ground.spacing, 0)) :])
        return np.vstack([self.gate, path]) if start is None and nodes[0] == self.root else path

    def roundabout(self, start: int, end: int) -> np.ndarray | None:
        """Back towards the gate as far as the fork to `end`, for a detour too long for `between` to find."""
        back, out = self._nodes(None, start), self._nodes(None, end)
        if not (len(back) and len(out)):
            return None
        _, on_back, on_out = np.intersect1d(back, out, return_indices=True)
        fork = (on_back + on_out).argmax()
        return self._legs(np.r_[back[: on_back[fork] : -1], out[on_out[fork] :]])

    def gets_to(self, node: int) -> bool:
        """From the gate, round all that it is avoiding."""
        return len(self._nodes(None, int(node))) > 0

    def _legs(self, nodes: np.ndarray) -> np.ndarray:
        ground, longest = self.ground, round(LONGEST_LEG / self.ground.spacing)
        kept = kernels.straighten(self.toll, ground.index, ground.side, ground.places[nodes], longest)
        return ground.points[nodes[kept]]

    def _nodes(self, start: int | None, end: int) -> np.ndarray:
        ground, first = self.ground, self.root if start is None else int(start)
        if not self.reaches(np.array([first, end])).all():
            return np.zeros(0, int)
        if start is None and self.toll[nodes := kernels.trace(self.parent, end)].all():
            return nodes[::-1]
        apart = math.dist(*ground.places[[first, end]]) + abs(self.cost[first] - self.cost[end])
        most = int((6000 if isinstance(self.vehicle, Truck) else 30_000) + 30 * apart)
        # Once nearer the gate than all that is avoided, the tree's own way is clear.
        clear = self._first_shut if start is None else -math.inf
        nodes = kernels.route(self.toll, ground.links, ground.places, self.cost, end, first, clear, most)
        return (
            np.r_[kernels.trace(self.parent, nodes[0])[:0:-1], nodes]
            if start is None and len(nodes)
            else nodes
        )

    def footing(self, point: np.ndarray, bearings: np.ndarray) -> tuple[float, np.ndarray] | None:
        """The first of these bearings at which it may stand here, with its level and the ground's slope."""
        ground = self.ground
        patch = ground.patch(point, self.swing + self.influence)
        layers = [
            each[patch.cells] for each in (ground.level, ground.floor, ground.needed[CUT], ground.barred)
        ]
        for bearing in bearings:
            pose = np.array([point[0] - patch.x[0, 0], point[1] - patch.y[0, 0], bearing])
            if np.isfinite(plane := kernels.footing(*layers, ground.size, pose, self._body)).all():
                return float(bearing), plane
        return None

    def _tolls(self, nodes: np.ndarray) -> np.ndarray:
        """Renew these nodes' tolls. An edge costs more, so that ways have room to run straight."""
        self.toll[nodes] = self.open[nodes] * (2 - self.open[self.ground.links[nodes]].all(axis=1))
        return self.toll

    def _drivable(self, nodes: np.ndarray, levels: np.ndarray) -> np.ndarray:
        ground = self.ground
        patch = ground.patch(ground.points[nodes], self.radius + self.influence + 2 * ground.size)
        levels = levels[patch.cells]
        rough = kernels.roughness(levels, ground.barred[patch.cells], step_cells(ground.size))
        rows, cols = (ground.places[nodes] * ground.stride - patch.corner).T.copy()
        lowest = np.fmin.reduce(levels, axis=None)
        return kernels.drivable(levels, rough, rows, cols, ground.size, lowest, self._driving)
