"""Where the machine comes in: at the drawn start, or else at the site's edge, on a road if there is one."""

import math
from collections.abc import Iterator

import numpy as np
import shapely

from spadework.core.errors import InputError
from spadework.earthworks.grid.geometry import HEADINGS, facing, geometry
from spadework.earthworks.grid.machine import Machine
from spadework.earthworks.grid.site import Site, Start
from spadework.earthworks.grid.sites.reach import reach
from spadework.earthworks.grid.sites.starts import best_region
from spadework.earthworks.grid.tiling.tiles import Grid
from spadework.earthworks.readers.drawings.features import Feature, having, union

ROAD_BONUS = 1000.0  # metres of extra driving that coming in by a road is worth
_FORWARD = np.array([facing(heading)[::-1] for heading in range(HEADINGS)])  # (x, y) in the site frame


def choose_start(site: Site, features: list[Feature], machine: Machine, notes: list[str]) -> Start:
    yard = _Yard(site, features, machine)
    starts = having(features, "start")
    marks = [each.geometry for each in starts]
    if any(not marks[0].dwithin(mark, 1.0) for mark in marks):
        raise InputError(f"more than one start: {starts[0]} and {starts[-1]}; keep one")
    if starts:
        return _drawn(starts[0], yard, notes)
    start = next(_at_edge(yard), None)
    if start is None:
        raise InputError(
            f"no room for the machine: nowhere on the site is there {machine.length:g} x {machine.width:g} m "
            "of ground that keeps the clearances from its edge, obstacles, piles and utilities"
        )
    notes.append("no start is drawn, so one was chosen at the edge (to choose, draw a `start` point)")
    return start


class _Yard:
    """The ground that the machine's outline may cover."""

    def __init__(self, site: Site, features: list[Feature], machine: Machine) -> None:
        assert site.survey is not None
        self.site, self.features, self.machine = site, features, machine
        self.grid, margins = Grid(site.shape, site.tile_size), site.survey.clearances
        self.plot = self.grid.box
        if having(features, "boundary"):
            self.plot = self.plot.intersection(union(features, "boundary"))
        barred = [union(features, "obstacle").buffer(margins.track_to_structure + 0.01)]
        barred += [union(features, "pile").buffer(site.tile_size)]
        if not margins.cross_utilities:
            barred.append(union(features, "utility").buffer(margins.utility_buffer + 0.01))
        self.open = self.plot.buffer(-margins.track_to_structure - 0.01).difference(shapely.union_all(barred))
        self.lasting = self.open.difference(
            union(features, "dig").buffer(margins.track_to_pit + site.tile_size)
        )
        self.swing = max(math.hypot(machine.length, machine.width) / 2, margins.tail_radius(machine))
        shapely.prepare([self.open, self.lasting])

    def centres(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        return (np.column_stack([cols, rows]) + 0.5) * self.site.tile_size

    def clear(self, poses: np.ndarray, ground: shapely.Geometry) -> Iterator[Start]:
        """Those [n, 3] (base, row, col) poses, in order, whose outline lies on `ground`."""
        for first in range(0, len(poses), 256):
            base, row, col = poses[first : first + 256].T
            ahead = _FORWARD[base] * self.machine.length / 2
            aside = _FORWARD[(base + HEADINGS // 4) % HEADINGS] * self.machine.width / 2
            corners = np.stack([ahead + aside, ahead - aside, -ahead - aside, aside - ahead], axis=1)
            outlines = shapely.polygons(corners + self.centres(row, col)[:, None])
            for i in np.flatnonzero(shapely.covers(ground, outlines)):
                yield int(row[i]), int(col[i]), int(base[i]), 0

    def cornered(self, poses: np.ndarray) -> np.ndarray:
        """Whether poses have no room to turn, neither where they are nor a move or two on or back."""
        turning = self.open.buffer(-self.swing)
        move = geometry(self.machine, self.site.tile_size).move * self.site.tile_size
        offsets = _FORWARD[poses[:, 0]] * move * np.arange(-2, 3)[:, None, None]
        places = self.centres(poses[:, 1], poses[:, 2]) + offsets
        return np.count_nonzero(shapely.contains_xy(turning, places[..., 0], places[..., 1]), axis=0) == 0

    def askew(self, poses: np.ndarray, direction: np.ndarray | None = None) -> np.ndarray:
        """From 0 for poses that face `direction` (default: the work) to 2 for those that face away."""
        if direction is None:
            work = self.centres(*np.nonzero(self.site.to_dig | self.site.to_move)).mean(axis=0)
            direction = work - self.centres(poses[:, 1], poses[:, 2])
        length = np.linalg.norm(direction, axis=-1) + 1e-9
        return 1 - (_FORWARD[poses[:, 0]] * direction).sum(axis=-1) / length


def _at_edge(yard: _Yard) -> Iterator[Start]:
    """Poses from which the most work is in reach: first those with room to turn, nearest the edge."""
    site, grid = yard.site, yard.grid
    narrowed = Site(
        site.target,
        ~grid.centres(yard.open) | site.obstacles,
        site.dumpable,
        site.heights,
        None,
        None,
        grid.tile,
    )
    turning = grid.centres(yard.lasting.buffer(-yard.swing))
    standing = grid.centres(yard.lasting.buffer(-yard.machine.width / 2 + 0.01))
    region = best_region(narrowed, yard.machine, np.random.default_rng(0))
    if region is None:
        return
    road, work = grid.centres(union(yard.features, "no_dump")), union(yard.features, "dig", "pile")
    for places, ground in ((turning, yard.lasting), (standing, yard.lasting), (True, yard.open)):
        rows, cols = np.nonzero(places & region.poses.any(axis=0))
        if not rows.size:
            continue
        inset = shapely.distance(yard.plot.boundary, shapely.points(yard.centres(rows, cols)))
        outermost = inset <= inset.min() + (2 * grid.tile if places is turning else yard.machine.length)
        rows, cols = rows[outermost], cols[outermost]
        cost = shapely.distance(work, shapely.points(yard.centres(rows, cols)))
        cost += 3 * inset[outermost] - ROAD_BONUS * road[rows, cols]
        base, place = np.nonzero(region.poses[:, rows, cols])
        poses = np.column_stack([base, rows[place], cols[place]])
        yield from yard.clear(poses[np.argsort(cost[place] + 3 * yard.askew(poses), kind="stable")], ground)


def _drawn(start: Feature, yard: _Yard, notes: list[str]) -> Start:
    """The clear pose nearest the mark. A line starts at its first point and heads for its second."""
    site, mark, direction = yard.site, start.geometry.centroid, None
    if start.geometry.geom_type == "LineString":
        first, second = np.array(start.geometry.coords)[:2]
        mark, direction = shapely.Point(first), second - first
    if start.heading is not None:
        direction = np.array([math.sin(math.radians(start.heading)), -math.cos(math.radians(start.heading))])
    for obstacle in having(yard.features, "obstacle"):
        if obstacle.geometry.contains(mark):
            raise InputError(f"{start} is on {obstacle}")
    slack = 1.5 * yard.machine.length
    if not yard.plot.dwithin(mark, slack):
        raise InputError(f"{start} is {yard.plot.distance(mark):.0f} m outside the site")
    tables = reach(geometry(yard.machine, site.tile_size), site.shape)
    fits = tables.masks(tables.fitting(site.obstacles | (site.heights != 0)))
    poses = np.argwhere(fits & yard.grid.centres(mark.buffer(slack)))
    offsets = np.linalg.norm(yard.centres(poses[:, 1], poses[:, 2]) - mark.coords[0], axis=1)
    cost = offsets + slack * yard.cornered(poses)
    order = np.argsort(cost + yard.askew(poses, direction) * (1 if direction is None else 100), kind="stable")
    pose = next(yard.clear(poses[order], yard.open), None)
    if pose is None:
        raise InputError(f"no room for the machine within {slack:.0f} m of {start}, with its clearances")
    if (moved := math.dist(yard.centres(*np.array(pose[:2]))[0], mark.coords[0])) > 1.5 * site.tile_size:
        notes.append(f"{start} was moved {moved:.1f} m, to where the machine stands clear")
    return pose
