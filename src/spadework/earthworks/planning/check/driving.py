"""The rules on where machines and trucks go, and on keeping machines apart."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import shapely

from spadework.earthworks.model.machine import Excavator, Truck
from spadework.earthworks.model.operation import Operation, TruckCall
from spadework.earthworks.planning.check.scene import Scene
from spadework.earthworks.planning.check.standing import LIMITS, Footprint, check_edges

JOIN = 0.05  # metres between the end of one path and the start of the next
ARRIVAL = 3.0  # metres from the end of a haul to its stockpile or bay, besides half the truck


def check_path(scene: Scene, path: list[list[float]], vehicle: Excavator | Truck) -> None:
    clearances, tracked = scene.job.clearances, isinstance(vehicle, Excavator)
    line = shapely.LineString(path) if np.ptp(path, axis=0).any() else shapely.Point(path[0])
    whose = "the excavator's" if tracked else "the truck's"
    for kind in ("obstacles", "digs", "heaps"):
        scene.keep_clear("driving", f"the middle of {whose} way", line, kind, vehicle.width / 2)
    if not clearances.cross_utilities:
        limit = vehicle.width / 2 + clearances.utility_buffer
        scene.keep_clear("driving", f"the middle of {whose} way", line, "utilities", limit)
    scene.keep_within("driving", f"{whose} way", line.buffer(vehicle.width / 2), scene.driving_area, LIMITS)

    legs = np.r_[0, np.hypot(*np.diff(path, axis=0).T).cumsum()]
    if vehicle.length <= legs[-1] < 1e6:  # the climb is measured over the vehicle's own length
        along = np.arange(0, legs[-1] + 1e-9, vehicle.length / 4)
        points = np.column_stack([np.interp(along, legs, axis) for axis in np.transpose(path)])
        levels = scene.job.ground.levels(points)
        climbs = 100 * np.nan_to_num(np.abs(levels[4:] - levels[:-4])) / vehicle.length
        limit = 100 * (clearances.track_gradient if tracked else clearances.truck_gradient)
        scene.ledger.at_most(
            "driving", f"the climb on {whose} way", climbs.max(), limit, points[climbs.argmax() + 2], "%"
        )


def check_join(scene: Scene, what: str, one: Sequence[float], other: Sequence[float]) -> None:
    if (gap := math.dist(one, other)) > JOIN:
        scene.ledger.at_most("driving", f"the gap between {what}", gap, JOIN, one)


def check_way_out(scene: Scene, machine: Excavator, place: Sequence[float]) -> None:
    """A machine that does not end at the gate must have open ground, as wide as it is, all the way there."""
    gate, area = shapely.Point(scene.job.site.gate), scene.driving_area
    if gate.distance(last := shapely.Point(place)) > JOIN:
        in_way = [shape for kind in ("obstacles", "digs", "heaps") for shape in scene.near(kind, area, 0)]
        free = area.buffer(-machine.width / 2) - shapely.union_all(shapely.buffer(in_way, machine.width / 2))
        own = [part for part in shapely.get_parts(free) if part.distance(last) <= JOIN]
        gap = gate.distance(own[0] if own else last)
        scene.ledger.at_most(
            "driving", "the distance by which a machine is cut off from the gate", gap, JOIN, place
        )


def check_truck(scene: Scene, call: TruckCall, machine: Excavator, tracks: Footprint) -> None:
    """With the dig open, as it is when the last load leaves."""
    job, path = scene.job, call["path"]
    truck, gate = job.carrier or Truck(), job.site.gate
    assert gate is not None
    check_join(scene, "the gate and the start of a truck's way", path[0], gate)
    bearing = math.degrees(math.atan2(*np.subtract(path[-1], path[-2:][0])))
    body = Footprint(np.array(path[-1]), bearing, truck.length, truck.width)
    check_edges(scene, "the truck", body, truck.weight)
    scene.keep_within("driving", "the truck", body.shape, scene.driving_area, LIMITS)
    for kind in ("obstacles", "heaps"):
        scene.keep_clear("driving", "the truck", body.shape, kind, 0)

    swept = shapely.Point(tracks.centre).buffer(job.clearances.tail(machine.tail)).union(tracks.shape)
    what = "the distance from the truck to the excavator's tracks and tail"
    scene.ledger.at_least("standing", what, swept.distance(body.shape), 0.01, path[-1])
    for way in filter(None, (path, call.get("haul"))):
        check_path(scene, way, truck)
        gap = swept.distance(shapely.LineString([way[0], *way]))
        what = "the distance from the middle of the truck's way to the excavator"
        scene.ledger.at_least("driving", what, gap, truck.width / 2, tracks.centre)

    depot = job.site.stockpile if job.spoil_to == "stockpile" else job.site.bay
    if depot is not None:
        haul = call.get("haul", path[-1:])
        check_join(scene, "the truck and the start of its haul", haul[0], path[-1])
        what, gap = (
            "the distance from the end of the haul to its stockpile or bay",
            depot.distance(shapely.Point(haul[-1])),
        )
        scene.ledger.at_most("driving", what, gap, ARRIVAL + truck.length / 2, haul[-1])


def check_fleet(scene: Scene, operations: Sequence[Operation]) -> None:
    """No machine does two things at once, and no two machines' sweeps overlap at the same time.

    A machine that waits sweeps its own outline, unless it is outside the gate.
    """
    machines, ledger = scene.job.plant.excavators, scene.ledger
    spans: list[list[tuple[float, float, shapely.Geometry, int]]] = [[] for _ in machines]
    for index, operation in enumerate(operations):
        ledger.operation, machine, own = index, machines[operation["machine"]], spans[operation["machine"]]
        start, path = operation["start_s"], operation.get("path") or [operation["position"]]
        if (early := max(own[-1][1] - start if own else 0, start - operation["end_s"])) > 0.1:
            ledger.at_most(
                "fleets", "the time for which a machine does two things at once", early, 0, path[0], "s"
            )
        body = max(scene.job.clearances.tail(machine.tail), math.hypot(machine.length, machine.width) / 2)
        if own and start > own[-1][1]:
            own.append((own[-1][1], start, shapely.Point(path[0]).buffer(body), index))
        radius = body if operation["kind"] == "drive" else machine.reach
        sweep = shapely.LineString([path[0], *path]).buffer(radius) if len(machines) > 1 else None
        own.append((start, operation["end_s"], sweep, index))

    for ours, theirs in combinations(filter(None, spans), 2):
        starts, ends, sweeps, _ = map(np.array, zip(*theirs, strict=True))
        for start, end, sweep, ledger.operation in ours:
            for other in sweeps[(starts < end) & (ends > start)]:
                shared = sweep.intersection(other)
                place = sweep if shared.is_empty else shared
                ledger.at_most("fleets", "the overlap of two machines' sweeps", shared.area, 0, place, "m²")
