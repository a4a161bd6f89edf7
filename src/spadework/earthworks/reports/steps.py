"""A plan as an operator reads it: numbered steps (drive, dig, lift, dump) worked from numbered stations."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import shapely

from spadework.earthworks.grid.geometry import HEADINGS
from spadework.earthworks.grid.plans.plan import Plan, Waypoint, site_coordinates
from spadework.earthworks.grid.source_drawing import SourceDrawing

_WORKED_ON = {"dig": "dig", "lift": "pile", "dump": "dump_zone"}


@dataclass(frozen=True, eq=False)
class Step:
    number: int
    """From 1."""
    kind: Literal["drive", "dig", "lift", "dump"]
    actions: range
    """The plan's actions that it covers. Swings of the cabin count towards the work that they lead to."""
    station: int | None
    """Where the machine stands afterwards; None after a last drive that leads to no work."""
    tile: tuple[int, int]
    position: tuple[float, float]
    """In the drawing's coordinates."""
    tracks: int
    """The bearing of the base, in degrees clockwise from north."""
    arm: int
    metres: float = 0.0
    volume: float = 0.0
    """Cubic metres, as they lay in the ground."""
    pile: float = 0.0
    """The height of the pile made, in metres after bulking."""
    name: str = ""
    """That of the drawn shape that is dug, cleared or dumped on."""
    work: Waypoint | None = None


def survey_of(plan: Plan) -> SourceDrawing:
    """The site's survey or, for a site of tiles alone, the depth and bulking that its figures assume."""
    return plan.site.survey or SourceDrawing(name=plan.site.family, north=(0.0, -1.0))


def unit_volume(plan: Plan) -> float:
    """Cubic metres in one unit of soil."""
    return plan.site.tile_size**2 * survey_of(plan).depth


def unit_height(plan: Plan) -> float:
    """Metres that one unit of soil stands on one tile, after bulking."""
    survey = survey_of(plan)
    return survey.depth * survey.clearances.bulking


def bearing(heading: int) -> int:
    return (90 - heading * 360 // HEADINGS) % 360


def centres(plan: Plan, tiles: np.ndarray) -> np.ndarray:
    """The site frame's (x, y) for [n, 2] (row, col) tiles."""
    return (np.asarray(tiles)[:, 1::-1] + 0.5) * plan.site.tile_size


def list_steps(plan: Plan) -> list[Step]:
    route, steps = plan.route, list[Step]()
    hops = np.hypot(*np.diff(route[:, :2], axis=0).T) * plan.site.tile_size
    positions = site_coordinates(plan.site, route[:, :2]).round(survey_of(plan).decimals).tolist()
    names, stations = _Names(plan), dict[tuple[int, int], int]()
    for actions, work, leads_to_work in _spans(plan):
        row, col, base, cabin, _ = route[actions.stop].tolist()
        station = stations.setdefault((row, col), len(stations) + 1) if leads_to_work else None
        steps.append(
            Step(
                number=len(steps) + 1,
                kind=work.kind if work else "drive",
                actions=actions,
                station=station,
                tile=(row, col),
                position=tuple(positions[actions.stop]),
                tracks=bearing(base),
                arm=bearing(base + cabin),
                metres=float(hops[actions.start : actions.stop].sum()),
                volume=abs(int(work.change.sum())) * unit_volume(plan) if work else 0.0,
                pile=max(int(work.change.max()), 0) * unit_height(plan) if work else 0.0,
                name=names.of(work) if work else "",
                work=work,
            )
        )
    return steps


def stations_of(steps: list[Step]) -> list[Step]:
    """The first step at each station, in order."""
    first: dict[int | None, Step] = {}
    for step in steps:
        first.setdefault(step.station, step)
    return [step for station, step in first.items() if station]


def totals(plan: Plan) -> dict[str, float]:
    metrics, volume = plan.metrics, unit_volume(plan)
    found = plan.site.heights > 0  # soil of these piles is moved for the first time when it is lifted
    cleared = 0
    for work in plan.waypoints:
        at = tuple(work.tiles.T)
        if work.kind == "lift":
            cleared -= int(work.change[found[at]].sum())
            found[at] = False
    return {
        "dug_m3": metrics["soil_dug"] * volume,
        "moved_twice_m3": (metrics["soil_lifted"] - cleared) * volume,
        "piles_moved_m3": cleared * volume,
        "travel_m": metrics["travel_m"],
        "highest_pile_m": metrics["highest_pile"] * unit_height(plan),
        "tiles_left": sum(map(len, plan.left.values())),
    }


def _spans(plan: Plan) -> Iterator[tuple[range, Waypoint | None, bool]]:
    """Each step's actions, its work if it has any, and whether there is work at its end."""
    moved = np.abs(np.diff(plan.route[:, :3], axis=0)).sum(axis=1)
    first = 0
    for work in (*plan.waypoints, None):
        last = work.step if work else len(plan.actions)
        if (moves := np.flatnonzero(moved[first:last])).size:
            stop = first + int(moves[-1]) + 1
            yield range(first, stop), None, work is not None
            first = stop
        if work:
            yield range(first, last + 1), work, True
            first = last + 1


class _Names:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.shapes = [
            each for each in survey_of(plan).shapes if each.name and each.role in _WORKED_ON.values()
        ]
        self.tree = shapely.STRtree([shape.geometry() for shape in self.shapes])

    def of(self, work: Waypoint) -> str:
        if not self.shapes:
            return ""
        points = shapely.points(centres(self.plan, work.tiles))
        _, hits = self.tree.query(points, "dwithin", self.plan.site.tile_size / 2)
        shapes = [self.shapes[i] for i in np.unique(hits)]
        named = [shape.name for shape in shapes if shape.role == _WORKED_ON[work.kind]]
        return "; ".join(list(dict.fromkeys(named))[:3])
