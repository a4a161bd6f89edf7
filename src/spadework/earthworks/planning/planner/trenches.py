"""The straight runs of trench in a job, and the places from which each is dug in line."""

import math
from itertools import chain, pairwise, product
from typing import NamedTuple

import numpy as np
import shapely

from spadework.earthworks.model.feature import Feature
from spadework.earthworks.model.machine import Excavator
from spadework.earthworks.planning.planner.hazards import Nearby
from spadework.earthworks.planning.raster import Cells

WIDEST = 3.0  # metres across the top; a wider trench is dug as a pit, unless it is long and the machine large
WIDEST_STRIP = 1.6  # the same for a narrow part of a pit, such as a strip footing drawn by its two edges
IN_LINE = 0.59  # metres to each side of the tracks' axis that the arm digs without slewing
STEP = 0.2  # metres between the places tried along a run


class Run(NamedTuple):
    start: np.ndarray
    end: np.ndarray
    half: float
    """Half the width of its floor."""
    sides: float


def in_line_poses(
    cells: Cells, points: Nearby, depths: np.ndarray, machine: Excavator
) -> tuple[np.ndarray, np.ndarray]:
    """Poses on the axis of each run and facing along it, with no level yet; and which `points` lie in a run.

    Where the axis is too near a wall or the boundary, a lane a little to one side of it will do.
    """
    narrow, poses = np.zeros(len(depths), bool), [np.zeros((0, 8))]
    nose = machine.length / 2
    deepest = np.zeros(len(cells.job.features))
    np.maximum.at(deepest, cells.work.feature, depths)
    runs = [_runs(feature) for feature in cells.job.features]
    runs = [each if _suits(each, depth, machine) else [] for each, depth in zip(runs, deepest, strict=True)]
    of_trench = np.array([bool(each) for each in runs])[
        cells.work.feature
    ]  # and not of a pit that one runs into
    for start, end, half, sides in chain(*runs):
        length = math.dist(start, end)
        ahead = (end - start) / length
        found = points.indices((start + end) / 2, length / 2 + half + sides * depths.max(initial=0) + 1)
        along, aside = ((points.points[found, :2] - start) @ [[ahead[0], ahead[1]], [ahead[1], -ahead[0]]]).T
        top = half + sides * depths[found] + 0.6 * cells.size
        own = of_trench[found] & (np.abs(aside) <= top) & (along >= -top) & (along <= length + top)
        if not own.any():
            continue
        narrow[found[own]], half = True, top[own].max()
        lanes = [0.0, *([IN_LINE - half, half - IN_LINE] if half < IN_LINE - 0.05 else [])]
        half, steps = max(half, IN_LINE), np.arange(nose + 1 - machine.reach, length - nose, STEP)
        for (origin, way), lane in product(((start, ahead), (end, -ahead)), lanes):
            centres = origin + steps[:, None] * way + lane * way[::-1] * (1, -1)
            columns = (
                0,
                math.atan2(*way),
                half,
                np.maximum(-half - steps, nose),
                length + half - steps,
                0.5 if lane else 1,
            )
            poses.append(np.column_stack([centres, *np.broadcast_arrays(*columns)]))
    return np.vstack(poses), narrow


def _suits(runs: list[Run], depth: float, machine: Excavator) -> bool:
    """Whether a feature's runs are best dug in line."""
    top = max((2 * (run.half + run.sides * depth) for run in runs), default=0)
    long = all(math.dist(run.start, run.end) > 3 * top for run in runs)
    ahead = machine.reach_at(depth) - machine.length / 2 - depth
    return top <= WIDEST or bool(long and top < 0.7 * machine.reach and ahead > top / 2)


def _runs(feature: Feature) -> list[Run]:
    if feature.line is not None:
        width = feature.floor.area / feature.line.length
        corners = shapely.get_coordinates(feature.line.simplify(0.02))
        legs = [(a, b) for a, b in pairwise(corners) if (a != b).any()]
        return [Run(a, b, width / 2 + 0.02, feature.sides) for a, b in legs]
    if feature.fills:
        return []
    runs, floor = list[Run](), shapely.orient_polygons(feature.floor.simplify(0.02))
    for ring in shapely.get_rings(shapely.get_parts(floor)):
        for a, b in pairwise(shapely.get_coordinates(ring)):
            if (length := math.dist(a, b)) > 1:
                inward = (b - a)[::-1] * (-1, 1) / length
                feet = a + np.array([[0.2], [0.5], [0.8]]) * (b - a)
                across = shapely.linestrings(np.stack([feet, feet + 2 * WIDEST_STRIP * inward], axis=1))
                width = float(np.median(shapely.length(shapely.intersection(across, floor))))
                if 0 < width <= min(WIDEST_STRIP, length / 2):
                    runs.append(
                        Run(a + inward * width / 2, b + inward * width / 2, width / 2 + 0.02, feature.sides)
                    )
    return runs
