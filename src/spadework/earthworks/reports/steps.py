"""A plan as an operator reads it: numbered steps, worked from numbered set-ups."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import shapely
from numpy.typing import ArrayLike

from spadework.earthworks.model.operation import Operation, TruckCall, shape_of
from spadework.earthworks.planning.plan import JobPlan
from spadework.earthworks.planning.terrain import Change, Terrain

ACTIONS = {
    "drive": "Drive",
    "dig": "Dig",
    "rehandle": "Rehandle",
    "fill": "Fill",
    "dump": "Dump",
    "load": "Load truck",
}


@dataclass(frozen=True, eq=False)
class Step:
    """Places are in the job's grid, and bearings are degrees clockwise from its north."""

    kind: Literal["drive", "dig", "rehandle", "fill", "dump", "load"]
    operations: range
    """Those that it is part of: one operation is both a dig and its dump."""
    setup: int | None
    """Where the machine stands afterwards; None after a drive that leads to no work."""
    path: np.ndarray
    """[n, 2] places that the machine's centre passes through. Work has just one."""
    tracks: int
    arm: int
    area: shapely.Geometry = field(default_factory=shapely.Polygon)
    """The ground that it changes: for a dump, out to the spoil's toe."""
    volume: float = 0.0
    """Bank m³."""
    pile: float = 0.0
    """Metres: the height of the spoil that it leaves."""
    depth: float = 0.0
    name: str = ""
    truck: TruckCall | None = None
    hours: tuple[float, float] | None = None
    """Its start and its end, in working hours."""
    tile: tuple[int, int] | None = None
    actions: range | None = None
    """Of a plan on the grid. Swings of the cabin count towards the work that they lead to."""
    machine: int = 0
    """An index into the job's excavators."""
    stage: str = ""
    """`topsoil` or `formation`, in bulk work."""
    bench: float | None = None
    """Metres below the original ground at which a dig stops."""
    number: int = 0
    """From 1."""

    @property
    def position(self) -> np.ndarray:
        return self.path[-1]

    @property
    def metres(self) -> float:
        return float(np.hypot(*np.diff(self.path, axis=0).T).sum())

    @property
    def unloads(self) -> bool:
        """It disposes of the soil of the step before."""
        return self.kind in ("dump", "load")

    @property
    def kind_in_files(self) -> str:
        """As the CSV, GeoJSON and DXF exports name it."""
        return "lift" if self.kind == "rehandle" else self.kind

    @property
    def action(self) -> str:
        if self.kind == "drive":
            return f"Drive {self.metres:.1f} m" if self.metres else "Turn on the spot"
        if self.kind == "dig" and self.stage == "topsoil":
            return "Strip topsoil"
        if self.kind == "dig" and self.bench is not None:
            return f"Dig to the {self.bench:.1f} m bench"
        hauled = {"dump": "Haul and tip", "fill": "Fill with imported soil"} if self.truck else {}
        return hauled.get(self.kind, ACTIONS[self.kind])


def bearing(start: ArrayLike, end: ArrayLike) -> int:
    return round(math.degrees(math.atan2(*np.subtract(end, start)))) % 360


def last_bearing(path: np.ndarray | list[list[float]]) -> int:
    """Of a path's last leg, along which a vehicle points when it stops. A single point gives 0."""
    return bearing(path[-2:][0], path[-1])


def job_steps(plan: JobPlan) -> Iterator[Step]:
    terrain, operations = Terrain(plan.job, plan.cells), plan.operations
    setups = {index: n for n, setup in enumerate(plan.waypoints, 1) for index in setup.operations}
    following, latest = {}, dict[int, int]()  # the next operation of the same machine
    for index, operation in reversed(list(enumerate(operations))):
        following[index], latest[operation["machine"]] = latest.get(operation["machine"], -1), index
    for index, operation in enumerate(operations):
        path = np.array(operation.get("path") or [operation["position"]], float)
        # A drive ends with the tracks turned for the work that follows it.
        at = following[index] if operation["kind"] == "drive" else index
        facing = operations[at]["bearing"] if at in setups else last_bearing(path)
        tracks, hours = round(facing) % 360, (operation["start_s"] / 3600, operation["end_s"] / 3600)
        step = Step("drive", range(index, index + 1), setups.get(at), path, tracks, tracks, hours=hours)
        step = replace(step, machine=operation["machine"], stage=operation.get("stage", ""))
        if operation["kind"] == "drive":
            yield step
        else:
            yield from _work(step, operation, terrain.apply(operation))


def _work(step: Step, operation: Operation, change: Change) -> Iterator[Step]:
    area, volume, truck = shape_of(operation["area"]), operation["bank_m3"], operation.get("truck")
    arm = step.arm if area.is_empty else bearing(step.position, area.centroid.coords[0])
    kind = operation["kind"]
    name, depth = operation.get("feature", ""), 0.0
    if kind == "dig" and change.window and change.worked is not None:
        depth = float(change.window.drop[change.worked > 0].max(initial=0))
    work = replace(step, kind=kind, area=area, volume=volume, arm=arm, depth=depth, name=name, truck=truck)
    yield replace(work, bench=operation.get("bench"))
    if truck:
        step = replace(step, truck=truck, arm=bearing(step.position, truck["path"][-1]))
    tips = operation.get("tips", [])
    tipped = sum(tip["bank_m3"] for tip in tips)
    if tips:
        largest = max(tips, key=lambda tip: tip["bank_m3"])
        arm = step.arm if truck else bearing(step.position, largest["at"])
        yield replace(step, kind="dump", area=change.toe, volume=tipped, pile=change.height, arm=arm)
    if truck and kind != "fill" and volume - tipped > 1e-3:
        yield replace(step, kind="load", volume=volume - tipped)
