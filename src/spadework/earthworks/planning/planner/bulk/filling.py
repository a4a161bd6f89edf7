"""Filling at one set-up. The soil is brought in by truck, or is ordered from the cut.

One machine cannot load and spread at once. So an order's soil is tipped in a heap within reach of the set-up,
from the cut that the transport problem chose, and the machine then comes and spreads it.
"""

import math
from collections.abc import Iterator

import numpy as np
import shapely
from scipy.spatial import KDTree

from spadework.earthworks.model.operation import Operation, area_of
from spadework.earthworks.planning.haul import transport
from spadework.earthworks.planning.planner.bulk.crew import Crew, Digger, Offer, Order, Resort
from spadework.earthworks.planning.planner.bulk.cutting import dig
from spadework.earthworks.planning.planner.bulk.depots import heap_beside
from spadework.earthworks.planning.planner.bulk.ground import CUT, FILL
from spadework.earthworks.planning.planner.bulk.setups import Face

SUPPLIES = 10  # anchors that are tried for the soil of one fill
NEAREST = 5000  # nodes of cut that they are chosen from
TRACKING = 0.3  # metres of haul that each metre of the machine's own trip to the cut counts for
ROOMY = 0.015  # bank m³ in a heap that is large enough, over the cube of the machine's reach
NO_STEP = 0.15  # metres of fill that cannot shut a way


def fill(crew: Crew, digger: Digger, face: Face) -> bool:
    ground, volumes = crew.ground, crew.ground.volume[FILL, face.cells]
    if face.anchored.any() and is_imported(crew, face.at):
        most = math.inf if crew.resort >= Resort.IMPORT else max(-crew.surplus, 1.0)
        return any(
            _bring_in(
                crew,
                digger,
                face,
                offer._replace(found=found[volumes[found].cumsum() - volumes[found] <= most]),
            )
            for offer in crew.offers(digger, face)
            for found in [offer.found]
        )
    for order in _orders(crew, digger, face):
        digger.orders.append(order)
        if _is_safe(crew, digger, order):
            ground.finish(FILL, order.cells)
            if supply(crew, digger, order):
                return True
            ground.reopen(order.cells, order.volumes, order.needed)
            digger.awake[FILL, ground.nodes_near(face.at, digger.machine.reach)] = False
            digger.orders.pop()
            return False
        digger.orders.pop()
    return False


def _orders(crew: Crew, digger: Digger, face: Face) -> Iterator[Order]:
    """Best first. Each takes a trip to the cut and back, so a cramped heap is the last choice."""
    ground, volumes, cramped = crew.ground, crew.ground.volume[FILL, face.cells], list[Order]()
    for pose, _, found in crew.offers(digger, face):
        wanted = float(volumes[found].sum())
        if room := heap_beside(face, pose, crew.trucks, wanted, crew.corridors(digger, pose)):
            heap, holds = room
            cells, is_part = (
                face.cells[found[volumes[found].cumsum() <= holds + 1e-4]],
                volumes.sum() > max(2 * holds, 10),
            )
            order = Order(
                pose,
                cells,
                ground.volume[FILL, cells],
                ground.needed[FILL, cells],
                heap,
                crew.way_out(digger, pose),
                is_part,
            )
            if order.needed.any() and holds >= min(0.9 * wanted, ROOMY * digger.machine.reach**3):
                yield order
            elif order.needed.any() and (not face.pose or holds > wanted / 2):
                cramped.append(order)
    yield from sorted(cramped, key=lambda order: -order.short)


def supply(crew: Crew, digger: Digger, order: Order) -> bool:
    """One dig for an order."""
    ground, reach, least = crew.ground, digger.machine.reach, transport(crew.ground.terrain.cells)
    if order.closed or (order.delivered and order.short < ground.grain) or not least.regret.size:
        return False
    nodes = crew.workable(digger, CUT)
    points = ground.points[nodes]
    away = np.hypot(*(points - order.pose.point).T)
    near = np.flatnonzero(away <= (np.partition(away, NEAREST)[NEAREST] if len(away) > NEAREST else math.inf))
    near = near[np.argsort(away[near], kind="stable")[:NEAREST]]
    nodes, points, away = nodes[near], points[near], away[near]
    cost = least.regret[KDTree(least.cut.centres).query(points)[1], least.fill.nearest(order.pose.point)]
    cost += (
        TRACKING * away
        + crew.trespass(digger, nodes) / 2
        + 1e3 * (ground.todo[CUT, nodes] < ground.stride**2 / 2)
    )  # slivers last
    cost[away < digger.ways.swing + 2] = np.inf
    for spot in order.heap.spots:
        cost[np.hypot(*(points - spot.at).T) < spot.radius + 2] = np.inf

    def digs_at(face: Face) -> bool:
        return any(dig(crew, digger, face, offer) for offer in crew.offers(digger, face))

    # From where it stands or will spread, it needs no other set-up, which is worth a longer haul.
    for pose in filter(None, (order.pose,) if digger.pose is order.pose else (digger.pose, order.pose)):
        local = cost[np.hypot(*(points - pose.point).T) < reach].min(initial=math.inf)
        if local < cost.min(initial=math.inf) + 5 + 100 / order.short and digs_at(
            Face(digger.ways, CUT, pose, crew.far)
        ):
            return True
    for tried in range(1, SUPPLIES + 1):
        if not np.isfinite(cost).any():
            break
        best = cost.argmin()
        if _joined(crew, points[best], order, reach) and digs_at(
            Face(digger.ways, CUT, int(nodes[best]), crew.far)
        ):
            return True
        cost[np.hypot(*(points - points[best]).T) < reach * tried / 3] = np.inf
    order.closed = True
    return False


def spread(crew: Crew, digger: Digger) -> bool:
    """Fill as much of its last order as the heap holds soil for."""
    ground, spots = crew.ground, (order := digger.orders[-1]).heap.spots
    if (
        not crew.has_room(digger, np.array([order.pose.node])).all()
        or (way := crew.way(digger, order.pose.node, however_far=True)) is None
    ):
        return False
    count = max(int((order.volumes.cumsum() <= order.delivered + ground.grain).sum()), 1)
    own = shapely.union_all(
        [shapely.Point(spot.at).buffer(spot.radius + 1.5 * ground.size) for spot in spots]
    )
    window, cells = ground.terrain.window(own.bounds), order.cells[:count]
    step = crew.operation("fill", digger, order.pose, cells, "formation")
    step["heap"] = area_of(window.outline((window.spoil > 0) & window.inside(own)))
    ground.reopen(order.cells[count:], order.volumes[count:], order.needed[count:])
    digger.orders.pop()
    digger.spreading = bool(digger.orders)
    crew.reshape(digger, order.pose, FILL, cells, "force")
    _place(crew, digger, Offer(order.pose, way, cells), cells, step)
    return True


def is_imported(crew: Crew, point: np.ndarray) -> bool:
    """Whether the fill here is to come from outside."""
    if crew.resort >= Resort.IMPORT or crew.surplus > -0.1:
        return crew.resort >= Resort.IMPORT
    least, has_cut = transport(crew.ground.terrain.cells), crew.ground.todo[CUT] > 0
    if not least.regret.size or not any((each.awake[CUT] & has_cut).any() for each in crew.diggers):
        return True
    return bool(least.imported[least.fill.nearest(point)] > 0.5)


def _bring_in(crew: Crew, digger: Digger, face: Face, offer: Offer) -> bool:
    if not (service := crew.service(digger, face, offer, {"formation": None})):
        return False
    if not crew.reshape(digger, offer.pose, FILL, cells := face.cells[service.found], "do"):
        return False
    step = crew.operation("fill", digger, offer.pose, cells, "formation")
    step["truck"], digger.served_by = service.calls["formation"], service.corridors
    _place(crew, digger, offer, cells, step)
    crew.fill_m3 -= step["bank_m3"]
    return True


def _place(crew: Crew, digger: Digger, offer: Offer, cells: np.ndarray, step: Operation) -> None:
    step["bank_m3"] = round(crew.ground.terrain.apply(step).bank_m3, 4)
    crew.ground.finish(FILL, cells)
    crew.record(digger, offer, [step])


def _is_safe(crew: Crew, digger: Digger, order: Order) -> bool:
    """Neither the heap nor the finished fill shuts anyone in or out."""
    ground, cells = crew.ground, order.cells
    if not crew.lets_pass(digger, crew.heaps()):
        return False
    if (ground.goal[cells] - ground.level[cells]).max() < NO_STEP:
        return crew.all_can_leave(digger, order.pose)
    return crew.reshape(digger, order.pose, FILL, cells, "try")


def _joined(crew: Crew, point: np.ndarray, order: Order, within: float) -> bool:
    """Whether trucks get near a point, and from there to a heap, which may stand in their way."""
    trucks, nodes = crew.trucks, crew.ground.nodes_near(point, within)
    with trucks.avoiding(crew.heaps()):
        if not len(nodes := nodes[trucks.reaches(nodes)]):
            return False
        node = nodes[trucks.cost[nodes].argmin()]
        return trucks.gets_to(node) and order.heap.haul(trucks, node) is not None
