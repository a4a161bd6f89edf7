"""The machines on the site, the ground that each keeps the others off, and the operations so far."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from spadework.earthworks.model.machine import DUMPER, Excavator
from spadework.earthworks.model.operation import Operation, TruckCall, area_of
from spadework.earthworks.planning.output import bucket_seconds, seconds_a_set_up, working_seconds
from spadework.earthworks.planning.planner.bulk.chosen import Chosen
from spadework.earthworks.planning.planner.bulk.depots import Depot
from spadework.earthworks.planning.planner.bulk.ground import CUT, FILL, Ground, Stage
from spadework.earthworks.planning.planner.bulk.setups import Corridor, Face, Pose, Stand, distance_to
from spadework.earthworks.planning.planner.bulk.ways import Disc, Ways
from spadework.earthworks.planning.planner.choice import Chooser
from spadework.earthworks.planning.planner.operations import drive

EASY_REACH = 0.8  # of a machine's reach: no work is left further than this from ground that it drives on
POSES = 5  # legal ones that are offered for one anchor
LAST_POSES = 15  # the same as a last resort, since the best may all stand in the trucks' only way
POCKET = 8.0  # m² of work that a set-up may cut off, since the arm will still reach it


class Resort(IntEnum):
    """What is allowed, each only when nothing can be done without it."""

    NOTHING = 0
    IMPORT = 1
    """Fill is brought in, though the site has cut enough."""
    ANYTHING = 2
    """Cut that the fill needs is hauled away, and work may be cut off."""


@dataclass
class Order:
    """A fill that waits for its soil. Its cells are taken out of the work meanwhile."""

    pose: Pose
    cells: np.ndarray
    volumes: np.ndarray
    needed: np.ndarray
    heap: Depot
    way_out: list[Corridor]
    is_part: bool
    """Of a fill that is larger than its heap."""
    delivered: float = 0.0
    closed: bool = False
    """No more soil will come."""

    @property
    def short(self) -> float:
        return float(self.volumes.sum()) - self.delivered


@dataclass(eq=False)
class Digger:
    """One excavator."""

    number: int
    machine: Excavator
    ways: Ways
    awake: np.ndarray
    """[kind, node]: the anchors that it has not failed at since the ground near them last changed."""
    node: int | None = None
    """Where it stands, or None off site."""
    pose: Pose | None = None
    """There, until it has done all that it can from it."""
    share: tuple[float, float] = -math.inf, math.inf
    """The stretch of `Crew.across` that is its own."""
    lane: np.ndarray | None = None
    """The nodes that it keeps its work to."""
    clock: float = 0.0
    orders: list[Order] = field(default_factory=list)
    """Each keeps clear of those before it, so they are spread last first."""
    spreading: bool = False
    """It has begun on them."""
    served_by: list[Corridor] = field(default_factory=list)
    """The ways of its last truck."""

    @property
    def order(self) -> Order | None:
        return self.orders[-1] if self.orders else None

    @property
    def place(self) -> np.ndarray:
        return self.ways.gate if self.node is None else self.ways.ground.points[self.node]


class Offer(NamedTuple):
    pose: Pose
    way: np.ndarray
    found: np.ndarray
    """Indices of the face's cells that may be worked from there."""


class Service(NamedTuple):
    """The truck at a set-up."""

    found: np.ndarray
    """Indices of the face's cells that are clear of it."""
    calls: dict[Stage, TruckCall]
    corridors: list[Corridor]


class Crew:
    def __init__(self, ground: Ground, depots: dict[Stage, Depot], chooser: Chooser | None = None) -> None:
        """Soil of a stage that has no depot leaves by the gate."""
        self.ground, self.job, self.depots = ground, ground.job, depots
        self.trucks, self.operations = Ways(ground, self.job.carrier or DUMPER), list[Operation]()
        self.chosen = Chosen(chooser, self.job, self.operations) if chooser else None
        ways = {machine: Ways(ground, machine) for machine in dict.fromkeys(self.job.plant.excavators)}
        self.all_ways = [*ways.values(), self.trucks]
        self.diggers = [
            Digger(number, machine, ways[machine], np.zeros(ground.todo.shape, bool))
            for number, machine in enumerate(self.job.plant.excavators)
        ]
        self.cut_m3 = float((ground.volume[CUT] - ground.topsoil).sum())
        self.fill_m3, self.done_m3 = float(ground.volume[FILL].sum()), 0.0
        """Bank m³ still to cut and to find for the fill, in all passes; and that have been moved."""
        self.resort, self.unserved = Resort.NOTHING, False
        """Whether a set-up in this pass has found no place for its truck."""
        self.pioneering = False
        """Part of this pass's work can only be got to along the finished formation."""
        self.refusals = 0
        """Of set-ups that would have cut something off. Each is costly to find out."""
        self.full = set[Stage]()
        """Those whose stockpile has no more room."""
        self.far = np.zeros(len(ground.places))
        """Metres from the gate to each node."""
        self.across = np.zeros(len(ground.places))
        """Each node's place on the line along which the machines' shares lie."""
        self.within = np.ones(len(ground.places), bool)
        """The nodes that may be anchors for now."""
        self.assured = np.zeros(len(ground.places), bool)
        """The work that may be cut off, since it can be done later from the finished formation."""

    @property
    def surplus(self) -> float:
        """Bank m³ of cut that the fill does not need."""
        return self.cut_m3 - self.fill_m3 if self.fill_m3 > 0.01 else math.inf

    @property
    def at_last_resort(self) -> bool:
        return self.resort == Resort.ANYTHING

    def others(self, digger: Digger) -> list[Digger]:
        return [each for each in self.diggers if each is not digger and each.node is not None]

    def at_work(self, digger: Digger) -> list[Digger]:
        """The others that will still be busy when this one starts its next operation."""
        return [each for each in self.others(digger) if each.clock > digger.clock]

    def trespass(self, digger: Digger, nodes: np.ndarray) -> np.ndarray:
        """Metres into another machine's share."""
        return np.abs(self.across[nodes] - self.across[nodes].clip(*digger.share))

    def heaps(self, begun: bool = False) -> list[Disc]:
        """The circles kept for the fills' heaps, or only for those that have soil on them."""
        orders = [order for each in self.diggers for order in each.orders if order.delivered or not begun]
        return [(spot.at, spot.radius + self.ground.size) for order in orders for spot in order.heap.spots]

    def workable(self, digger: Digger, kind: int) -> np.ndarray:
        """The nodes with work of one kind that a machine may try."""
        nodes = np.flatnonzero(digger.awake[kind] & (self.ground.todo[kind] > 0) & self.within)
        for other in self.others(digger):
            nodes = nodes[np.hypot(*(self.ground.points[nodes] - other.place).T) > other.machine.reach + 2]
        return nodes

    def wake(self, digger: Digger, nodes: np.ndarray) -> None:
        """The anchors within reach of those of these nodes that it and, at first, its trucks can get to."""
        ways = self.trucks if self.resort < Resort.ANYTHING else digger.ways
        nodes = nodes[digger.ways.reaches(nodes) & ways.reaches(nodes)]
        rim = ~ways.reaches(self.ground.links[nodes, :4]).all(axis=1)
        nodes = nodes[
            np.where(
                rim,
                self.ground.places[nodes].sum(axis=1) % 2 == 0,
                (self.ground.places[nodes] % 6 == 0).all(axis=1),
            )
        ]
        for flags in digger.awake:
            self.ground.mark(flags, nodes, digger.machine.reach)

    def has_room(self, digger: Digger, nodes: np.ndarray) -> np.ndarray:
        """Whether its sweep there keeps off the other machines', and its tail off the heaps."""
        discs = [(at, radius + digger.ways.swing) for at, radius in self.heaps()]
        for other in (each for each in self.diggers if each is not digger):
            places = [other.place] * (other.node is not None) + [order.pose.point for order in other.orders]
            discs += [(place, other.machine.reach + digger.machine.reach + 0.1) for place in places]
        free = np.ones(len(nodes), bool)
        for centre, radius in discs:
            free &= np.hypot(*(self.ground.points[nodes] - centre).T) >= radius
        return free

    def way_out(self, digger: Digger, pose: Pose) -> list[Corridor]:
        with digger.ways.avoiding(self.heaps()):
            path = digger.ways.between(None, pose.node, 4 * digger.machine.reach)
        return [] if path is None else [Corridor(path, digger.ways.radius, 0)]

    def corridors(self, digger: Digger, pose: Pose) -> list[Corridor]:
        """The machine's own way out, the other machines' trucks, and the poses and heaps of waiting fills."""
        keep = self.job.clearances.spoil_to_pit + self.ground.size
        corridors = [each for other in self.at_work(digger) for each in other.served_by]
        for each in self.diggers:
            for order in each.orders:
                corridors += [
                    Corridor(order.pose.point[None], each.ways.swing, each.ways.from_deep),
                    *order.way_out,
                ]
        corridors += self.way_out(digger, pose)
        return corridors + [Corridor(at[None], radius + keep, 0) for at, radius in self.heaps()]

    def way(self, digger: Digger, node: int | None, however_far: bool = False) -> np.ndarray | None:
        """To a node or the gate. If it can, it keeps out of the other machines' sweeps."""
        ways, others = digger.ways, self.others(digger)
        if node == digger.node:
            return digger.place[None]
        margin = ways.swing - ways.radius + 0.5
        wide = [(each.place, each.machine.reach + margin) for each in others]
        close = [(each.place, each.ways.swing + margin) for each in others]
        for discs in (wide, close) if others else ([],):
            with ways.avoiding(discs + self.heaps(begun=True)):
                if (way := ways.between(digger.node, node)) is not None:
                    return way
        if however_far and digger.node is not None and node is not None:
            with ways.avoiding(close + self.heaps(begun=True)):
                return ways.roundabout(digger.node, node)
        return None

    def offers(self, digger: Digger, face: Face) -> Iterator[Offer]:
        """Poses that the machine can drive to and work the face's anchor from, best first."""
        ground, reach = self.ground, digger.machine.reach
        if not face.anchored.any():
            return
        nodes = ground.nodes_near(face.at, 0.1 if face.pose else reach)
        nodes = nodes[digger.ways.reaches(nodes) & self.has_room(digger, nodes)]
        for path, half, _ in (each for other in self.at_work(digger) for each in other.served_by):
            if len(nodes) and not face.pose:
                nodes = nodes[distance_to(path, ground.points[nodes], reach) > half + digger.ways.swing + 0.1]
        if not face.pose and self.resort < Resort.ANYTHING:
            served, around = np.zeros(len(ground.places), bool), ground.nodes_near(face.at, 1.5 * reach)
            ground.mark(served, around[self.trucks.reaches(around)][::3], reach / 2)
            nodes = nodes[served[nodes]]
        poses = face.poses(nodes, partial(self.chosen.ranked, face, digger.place) if self.chosen else None)
        # A chooser has no second search, so in the end it is offered every pose.
        most = POSES if not self.at_last_resort else None if self.chosen else LAST_POSES
        for pose in islice(poses, most):
            if not face.anchored[found := face.reached(pose)].any():
                continue
            found = face.clear_of(found, pose.plane[0], self.corridors(digger, pose))
            if (
                face.anchored[found].any()
                and (pose.node == digger.node or self.lets_pass(digger, [(pose.point, digger.ways.swing)]))
                and (way := self.way(digger, pose.node)) is not None
            ):
                yield Offer(pose, way, found)

    def lets_pass(self, digger: Digger, discs: list[Disc]) -> bool:
        """Whether the other machines' trucks can still get by these circles."""
        ends = [
            self.ground.nearest(each.served_by[0].path.mean(axis=0))
            for each in self.others(digger)
            if each.served_by
        ]
        ends = [end for end in ends if self.trucks.reaches(end)]
        with self.trucks.avoiding(discs * bool(ends)):
            return all(self.trucks.gets_to(int(end)) for end in ends)

    def service(
        self, digger: Digger, face: Face, offer: Offer, depots: dict[Stage, Depot | None]
    ) -> Service | None:
        """A truck that leaves most of the work clear, with its way to the depot for each stage's soil."""
        close = [(each.place, each.ways.swing) for each in self.others(digger)]
        wide = [(each.place, each.machine.reach) for each in self.at_work(digger)]
        best = wide and self._service(digger, face, offer, depots, close + wide)
        best = best or self._service(digger, face, offer, depots, close)
        self.unserved |= best is None
        return best

    def _service(
        self,
        digger: Digger,
        face: Face,
        offer: Offer,
        depots: dict[Stage, Depot | None],
        machines: list[Disc],
    ) -> Service | None:
        trucks, pose, best = self.trucks, offer.pose, None
        with trucks.avoiding([(pose.point, digger.ways.swing), *machines, *self.heaps()]):
            for stand in face.stands(
                trucks, pose, offer.found, digger.order.pose.point if digger.order else None
            ):
                if not (calls := self._calls(stand, depots)):
                    break
                paths = (
                    stand.body,
                    stand.path,
                    *(np.array(call["haul"]) for call in calls.values() if "haul" in call),
                )
                corridors = [Corridor(path, trucks.vehicle.width / 2, trucks.from_deep) for path in paths]
                found = face.clear_of(offer.found, max(pose.plane[0], stand.level), corridors)
                if face.anchored[found].any() and (best is None or len(found) > len(best.found)):
                    best = Service(found, calls, corridors)
                if best and len(best.found) > 0.8 * len(offer.found):
                    break
        return best

    def reshape(
        self, digger: Digger, pose: Pose, kind: int, cells: np.ndarray, how: Literal["try", "do", "force"]
    ) -> bool:
        """Change the ground's levels, unless that cuts off work or a machine. A `try` only answers."""
        ground, before, reach = self.ground, self.ground.level[cells], digger.machine.reach
        done = Counter(ground.node_of(cells[ground.needed[kind, cells]]).tolist())

        def at_risk(nodes: np.ndarray) -> np.ndarray:
            nodes = nodes[ground.todo[:, nodes].any(axis=0) & ~self.assured[nodes]]
            return nodes[ground.todo[:, nodes].sum(axis=0) > [done[node] for node in nodes.tolist()]]

        near = at_risk(ground.nodes_near(pose.point, 0 if self.pioneering else 2 * reach))
        gaps = self._gaps(digger, near, pose.point)
        ground.level[cells], points = ground.after(kind, cells), ground.centres(cells)
        corners = points.min(axis=0), points.max(axis=0)
        lost, gained = map(
            np.concatenate, zip(*(ways.update(*corners) for ways in self.all_ways), strict=True)
        )
        pocket = POCKET / ground.spacing**2
        cut_off = (
            len(at_risk(np.unique(lost))) > pocket
            or (self._gaps(digger, near, pose.point) > np.maximum(gaps, EASY_REACH * reach)).any()
        )
        sound = how == "force" or ((self.at_last_resort or not cut_off) and self.all_can_leave(digger, pose))
        self.refusals += not sound
        if how == "try" or not sound:
            ground.level[cells] = before
            for ways in self.all_ways:
                ways.update(*corners)
            return sound
        if np.count_nonzero(ground.todo[CUT, gained]) > 2 * pocket:
            self.resort = Resort.NOTHING
        for each in self.diggers:
            near = ground.nodes_near(pose.point, digger.machine.reach + 2)
            if each is not digger:  # the ground that this machine has left is free again
                near = np.r_[near, ground.nodes_near(digger.place, 2.5 * digger.machine.reach)]
            self.wake(each, np.r_[near, gained])
        return True

    def all_can_leave(self, digger: Digger, pose: Pose) -> bool:
        """With this machine at this pose; and from where each will spread its fill."""
        for each in self.diggers:
            nodes = {pose.node if each is digger else each.node, *(order.pose.node for order in each.orders)}
            with each.ways.avoiding(self.heaps()):
                if not all(each.ways.gets_to(node) for node in nodes if node is not None):
                    return False
        return True

    def operation(
        self, kind: Literal["dig", "fill"], digger: Digger, pose: Pose, cells: np.ndarray, stage: Stage
    ) -> Operation:
        return {
            "kind": kind,
            "machine": digger.number,
            "start_s": 0,
            "end_s": 0,
            "position": pose.point.tolist(),
            "bearing": round(math.degrees(pose.bearing) % 360, 2),
            "feature": self.job.features[self.ground.feature_of(cells[len(cells) // 2])].name,
            "stage": stage,
            "area": area_of(self.ground.outline(cells)),
        }

    def record(self, digger: Digger, offer: Offer, steps: list[Operation]) -> None:
        if digger.node != offer.pose.node:
            self.drive(digger, offer.way, offer.pose.node)
        self.operations += steps
        self.done_m3 += sum(step["bank_m3"] for step in steps)
        digger.clock += sum(bucket_seconds(self.job, step, digger.machine) for step in steps)
        digger.clock += seconds_a_set_up(self.job) * (not digger.pose)
        digger.pose = offer.pose

    def drive(self, digger: Digger, way: np.ndarray, node: int | None) -> None:
        self.operations.append(drive(way) | {"machine": digger.number})
        digger.node, digger.pose = node, None
        digger.clock += working_seconds(self.job, self.operations[-1])

    def _gaps(self, digger: Digger, nodes: np.ndarray, centre: np.ndarray) -> np.ndarray:
        """Metres from these nodes round a centre to ground that the machine and its trucks get to."""
        if not len(nodes):
            return np.zeros(0)
        around = self.ground.nodes_near(centre, 3 * digger.machine.reach)
        around = around[digger.ways.reaches(around) & self.trucks.reaches(around)]
        return KDTree(self.ground.points[around]).query(self.ground.points[nodes])[0]

    def _calls(self, stand: Stand, depots: dict[Stage, Depot | None]) -> dict[Stage, TruckCall]:
        calls = {stage: TruckCall(path=stand.path.round(3).tolist()) for stage in depots}
        for stage, depot in depots.items():
            if depot and (haul := depot.haul(self.trucks, stand.node)) is not None:
                calls[stage]["haul"] = haul.round(3).tolist()
            elif depot and (stage != "topsoil" or self.job.spoil_to != "truck" or not depot.spots):
                return {}
        return calls
