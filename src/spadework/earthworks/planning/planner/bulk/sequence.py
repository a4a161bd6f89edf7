"""The order of bulk work, found forwards on the ground as it is worked.

Each machine in turn takes the work in its own share that is furthest from the gate, among what it can get
to. So it retreats over undug ground or, where that is cut by ditches or too steep, pioneers along the
formation that it has finished. Fill comes before the cut near it.
"""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise, takewhile

import numpy as np

from spadework.earthworks.planning.haul import transport
from spadework.earthworks.planning.planner.bulk.crew import Crew, Digger, Resort
from spadework.earthworks.planning.planner.bulk.cutting import dig
from spadework.earthworks.planning.planner.bulk.filling import fill, is_imported, spread, supply
from spadework.earthworks.planning.planner.bulk.ground import CUT, FILL, Stage
from spadework.earthworks.planning.planner.bulk.setups import Face

ROUGH_TOLL = 6  # times its length: how far ground that cannot be driven counts from the gate
NEARNESS = 0.7  # metres further from the gate that work must be, to be worth each metre of driving to it
LARGE_FILL, KEPT_FOR_IT = 25.0, 100.0  # bank m³ in one zone; and the metres round it within which cut is kept
ENTRANCE = 4  # reaches of the formation nearest the gate
ORDERS = 4  # fills that one machine has waiting at once
HOPELESS = 500  # set-ups refused, beyond two for each operation, after which work may be cut off
PATIENCE = 20, 80  # anchors that a machine tries before it lets another go first


class Sequence:
    def __init__(
        self, crew: Crew, rng: np.random.Generator | None, progress: Callable[[float], None]
    ) -> None:
        """`rng` varies the order, for a search after the first."""
        self.crew, self.ground, self.progress = crew, crew.ground, progress
        ground, trucks = crew.ground, crew.trucks
        self.total_m3 = float(ground.volume.sum())
        self.carriageway = np.isfinite(trucks.tree(trucks.survey(ground.goal).astype(np.uint8))[0])
        """The nodes that trucks can get to once all is done."""
        self.lane = np.zeros_like(self.carriageway)
        """Those, and the ground under their wheels."""
        ground.mark(self.lane, np.flatnonzero(self.carriageway), trucks.radius + ground.spacing / 2)
        offsets = ground.points - trucks.gate
        self.lean = offsets @ (rng.uniform(-0.5, 0.5, 2) if rng else np.zeros(2))
        crew.across = offsets @ self._parting(rng.uniform(-0.8, 0.8) if rng else 0.0)
        self.seams_first = rng is not None and rng.random() < 0.7
        """Where two machines' shares meet, only one can work. On a small site, that is best done early."""
        self._shared_at = -math.inf
        self._large, self._fills_near = np.zeros(1, bool), np.zeros(len(ground.places), np.int8)
        """The zones of fill that last counted as large, and how many of those each node is near."""

    def run(self, stage: Stage, bench: float = math.inf) -> None:
        """One pass over the site."""
        crew, ground = self.crew, self.ground
        ground.begin(stage, bench)
        work = np.asarray(ground.todo.any(axis=0))
        crew.resort, crew.assured[:], self._shared_at = Resort.NOTHING, stage == "topsoil", -math.inf
        crew.unserved = False
        for ways in crew.all_ways:
            ways.was_open = ways.open.copy()
        self._wake_all()
        beyond = work & self.carriageway & ~crew.diggers[0].awake[CUT]
        crew.pioneering = stage == "formation" and beyond.sum() > 0.05 * work.sum()
        self._share_out()
        crew.far = self._distances(work, retreating=stage == "formation" and not crew.pioneering)
        if stage == "formation":
            ground.mark(
                crew.assured, np.flatnonzero(self.carriageway & work)[::3], crew.diggers[0].machine.reach / 2
            )

        if crew.pioneering and len(crew.diggers) > 1:
            # The way in is formed first, or digging it later would shut in the machine that went past it.
            front = work & self.lane
            crew.within = front & (
                crew.far < crew.far[front].min() + ENTRANCE * crew.diggers[0].machine.reach
            )
            self._work_while_possible()
            crew.within = np.ones_like(work)
            self._wake_all()
        while ground.todo.any() or any(each.order for each in crew.diggers):
            if not self._work_while_possible() and not self._send_one_home():
                if crew.resort == Resort.ANYTHING or stage == "topsoil":
                    break
                crew.resort = Resort(crew.resort + 1)
            self._wake_all()

    def finish(self) -> None:
        while self._send_one_home(last_too=True):
            pass

    def _distances(self, work: np.ndarray, retreating: bool) -> np.ndarray:
        """How far each node counts from the gate, which sets the order of work.

        A cut that cannot be driven into counts as rough. So it is opened in its middle and widened, and what
        is left of it always adjoins the ground outside.
        """
        crew, ground = self.crew, self.ground
        known = np.isfinite(ground.node_levels(np.arange(len(ground.places))))
        smooth = (crew.trucks.open & ~(retreating & work & ~self.lane)) | self.carriageway
        toll = np.where(smooth, 1, ROUGH_TOLL * known).astype(np.uint8)
        for digger in crew.diggers[1:] if self.seams_first else ():
            toll[work & (np.abs(crew.across - digger.share[0]) < 1.2 * digger.machine.reach)] += 2
        return np.nan_to_num(crew.trucks.tree(toll)[0] * ground.spacing, posinf=1e5)

    def _parting(self, turn: float) -> np.ndarray:
        """Across the haul, so that machines work side by side; or along work that is too narrow for that."""
        crew, points = self.crew, self.ground.points[self.ground.todo.any(axis=0)] - self.crew.trucks.gate
        if len(crew.diggers) == 1 or len(points) < 3:
            return np.zeros(2)
        variances, axes = np.linalg.eigh(np.cov(points.T))
        if variances[1] > 6 * variances[0]:
            return axes[:, 1]
        haul = points.mean(axis=0)
        if min(crew.cut_m3, crew.fill_m3) > max(crew.cut_m3, crew.fill_m3) / 4:
            cut, filled = (
                np.average(self.ground.points, 0, each) for each in self.ground.by_node(self.ground.volume)
            )
            haul = cut - filled
        turn += math.atan2(*haul) + math.pi / 2
        return np.array([math.sin(turn), math.cos(turn)])

    def _share_out(self) -> None:
        """Part the work that is left in proportion to the machines' buckets."""
        crew, ground = self.crew, self.ground
        if len(crew.diggers) > 1 and crew.done_m3 > self._shared_at + self.total_m3 / 50:
            nodes, self._shared_at = np.flatnonzero(ground.todo.any(axis=0)), crew.done_m3
            nodes = nodes[np.argsort(crew.across[nodes], kind="stable")]
            # Moving about takes as long as digging a tenth of a metre everywhere would.
            effort = (ground.by_node(ground.volume).sum(axis=0)[nodes] + 0.1 * ground.spacing**2).cumsum()
            buckets = np.cumsum([each.machine.bucket for each in crew.diggers])
            if len(nodes):
                inner = crew.across[nodes[np.searchsorted(effort, effort[-1] * buckets[:-1] / buckets[-1])]]
                for digger, share in zip(crew.diggers, pairwise([-math.inf, *inner, math.inf]), strict=True):
                    digger.share = share

    def _wake_all(self) -> None:
        for digger in self.crew.diggers:
            self.crew.wake(digger, np.flatnonzero(np.isfinite(digger.ways.cost)))

    def _work_while_possible(self) -> bool:
        """The machine that is free first goes next, and one that finds nothing waits for another."""
        crew, count = self.crew, len(self.crew.operations)
        while True:
            self._share_out()
            if crew.refusals > HOPELESS + 2 * len(crew.operations):
                crew.resort = Resort.ANYTHING
            waiting = sorted(crew.diggers, key=lambda each: each.clock)
            tries = ((i, each, patience) for patience in PATIENCE for i, each in enumerate(waiting))
            if (busy := next((i for i, each, patience in tries if self._step(each, patience)), None)) is None:
                return len(crew.operations) > count
            for digger in waiting[:busy]:
                digger.clock = min(each.clock for each in waiting[busy:]) - 1e-3
                if not any(len(crew.workable(digger, kind)) for kind in (CUT, FILL)):
                    crew.wake(digger, np.flatnonzero(np.isfinite(digger.ways.cost)))
            self.progress(min(crew.done_m3 / self.total_m3, 1.0))

    def _send_one_home(self, last_too: bool = False) -> bool:
        """A machine that waits may be all that keeps another from its work."""
        crew = self.crew
        on_site = sorted(
            (each for each in crew.diggers if each.node is not None), key=lambda each: each.clock
        )
        for digger in on_site if last_too or len(on_site) > 1 else ():
            if (way := crew.way(digger, None)) is not None:
                crew.drive(digger, way, None)
                return True
        return False

    def _step(self, digger: Digger, patience: int) -> bool:
        """Give a machine its next operation, from where it stands if there is one."""
        crew = self.crew
        if digger.node is not None and not digger.ways.reaches(np.array(digger.node)):
            return False
        if digger.order:
            return supply(crew, digger, digger.order) or self._order_more(digger) or spread(crew, digger)
        for kind in FILL, CUT:
            if digger.pose and self._work(
                digger, Face(digger.ways, kind, digger.pose, crew.far, digger.lane)
            ):
                return True
        digger.pose, alone = None, not crew.others(digger)
        for tried, (kind, anchor, keeps_to_lane) in enumerate(self._anchors(digger), 1):
            digger.lane = self.lane if keeps_to_lane else None
            if self._work(digger, face := Face(digger.ways, kind, anchor, crew.far, digger.lane)):
                return True
            # What stopped this anchor may stop its neighbours, the more surely the more have failed.
            radius = min(self.ground.spacing * (1.2 + tried / 4), 1.5 * digger.machine.reach)
            digger.awake[kind, self.ground.nodes_near(face.at, radius)] = False
            if tried == patience and not alone:
                break
        return False

    def _order_more(self, digger: Digger) -> bool:
        """While it is away at the cut, a machine digs for more fills than one."""
        crew, reach, last = self.crew, digger.machine.reach, digger.orders[-1].pose.point
        if digger.spreading or len(digger.orders) == ORDERS or math.dist(digger.place, last) < 2.5 * reach:
            return False
        nodes = crew.workable(digger, FILL)
        points = self.ground.points[nodes]
        cost = NEARNESS * np.hypot(*(points - last).T) - crew.far[nodes] + 4 * crew.trespass(digger, nodes)
        cost[np.hypot(*(points - last).T) > 4 * reach] = np.inf
        for order in digger.orders:
            cost[np.hypot(*(points - order.pose.point).T) < 1.3 * reach] = np.inf
        for _ in range(3):
            if not np.isfinite(cost).any() or is_imported(crew, points[best := cost.argmin()]):
                break
            if fill(crew, digger, Face(digger.ways, FILL, int(nodes[best]), crew.far)):
                return True
            cost[np.hypot(*(points - points[best]).T) < reach / 2] = np.inf
        return False

    def _work(self, digger: Digger, face: Face) -> bool:
        crew = self.crew
        if face.kind == FILL:
            return fill(crew, digger, face)
        if (
            crew.surplus < self.ground.grain
            and crew.resort < Resort.ANYTHING
            and not self.ground.topsoil[face.cells].any()
        ):
            return False
        patience = crew.refusals + 2
        for number, offer in enumerate(
            takewhile(lambda _: crew.refusals < patience, crew.offers(digger, face))
        ):
            # Any fill in reach comes first, while the cut beside it is still there.
            if not (face.pose or number) and fill(
                crew, digger, Face(digger.ways, FILL, offer.pose, crew.far, digger.lane)
            ):
                return True
            if dig(crew, digger, face, offer):
                return True
        return False

    def _near_large_fill(self, nodes: np.ndarray) -> np.ndarray:
        """Whether each is within KEPT_FOR_IT of one that is still to be done."""
        ground, zones = self.ground, transport(self.ground.terrain.cells).fill
        large = (zones.bank_m3 > LARGE_FILL) & (ground.todo[FILL, ground.nearest(zones.centres)] > 0)
        for zone in np.flatnonzero(large != self._large):
            near = np.hypot(*(ground.points - zones.centres[zone]).T) < KEPT_FOR_IT
            self._fills_near[near] += 1 if large[zone] else -1
        self._large = large
        return self._fills_near[nodes] > 0

    def _anchors(self, digger: Digger) -> Iterator[tuple[int, int, bool]]:
        """Most urgent first: the kind and node of some work, and whether the cut at its sides waits.

        A pioneer leaves that for another machine in whose share it lies, or for a large fill nearby.
        """
        crew, ground = self.crew, self.ground
        found = [crew.workable(digger, kind) for kind in (CUT, FILL)]
        nodes, kinds = np.concatenate(found), np.repeat([CUT, FILL], list(map(len, found)))
        points, trespass = ground.points[nodes], crew.trespass(digger, nodes)
        away = np.hypot(*(points - digger.place).T)
        waits = crew.pioneering & (trespass > 0)
        if crew.pioneering:
            waits |= self._near_large_fill(nodes)
        urgency = crew.far[nodes] + self.lean[nodes] - NEARNESS * away - 4 * trespass
        urgency += (
            30 * kinds if crew.pioneering else 1e3 * kinds - 1e4 * (trespass > digger.machine.reach / 2)
        )
        urgency = np.where(waits & ~self.lane[nodes] & (kinds == CUT), -1e5 - away, urgency)
        left = np.arange(len(nodes))
        while len(left):
            best = left[urgency[left].argmax()]
            yield int(kinds[best]), int(nodes[best]), bool(waits[best] and self.lane[nodes[best]])
            left = left[digger.awake[kinds[left], nodes[left]]]
