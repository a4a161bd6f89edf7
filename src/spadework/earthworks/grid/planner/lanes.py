"""The ground to clear when spoil has walled off some work, or the way out."""

from itertools import pairwise

import numpy as np

from spadework.earthworks.grid.geometry import HEADINGS
from spadework.earthworks.grid.planner.prospects import in_reach_now
from spadework.earthworks.grid.planner.window import Window
from spadework.earthworks.grid.plans.replay import Pose
from spadework.earthworks.grid.plans.roads import NO_GATE, Roads

_BITE = 3  # tiles by which the piles are thinned at a time


def find_lane(
    window: Window, heights: np.ndarray, pose: Pose, work: np.ndarray, exits: np.ndarray
) -> np.ndarray:
    """The ground of the drive out, of a drive to a station for some `work`, and of that station's sector."""
    roads = window.roads
    site, sectors = roads.site, roads.tables.sectors
    lane, walled_off = np.zeros(site.shape, bool), work & ~in_reach_now(roads, heights, pose)
    work = walled_off if walled_off.any() else work
    _sweep(roads, lane, _through_piles(window, heights, pose, exits))

    board, barred = roads.grid.board(work), roads.no_dig & roads.grid.board(site.to_dig & (heights >= 0))
    gates = roads.ground(np.minimum(heights, 0))[1]
    standing = roads.grid.masks([gates[roads.station_gate(base)] for base in range(HEADINGS)])
    # A sector with no structure in it is surely in sight.
    for shunned in (barred | roads.grid.board(site.obstacles), barred):
        aims = roads.grid.masks(
            [
                roads.near(board, sector) & ~closed & ~roads.near(shunned, sector)
                for sector, closed in zip(sectors, roads.arm_closed, strict=True)
            ]
        )
        if way := _through_piles(window, heights, pose, standing & aims.any(axis=0)):
            break
    else:
        return lane
    _sweep(roads, lane, way)
    row, col, base = way[-1][:3]
    if roads.gates:
        _mark(lane, roads.gates[roads.station_gate(base)].pile + way[-1][:2])
    choices = [_on_site(sectors[arm] + (row, col), site.shape) for arm in np.flatnonzero(aims[:, row, col])]
    sector = min(choices, key=lambda tiles: ((heights[tiles] > 0).sum() + 1) / work[tiles].sum())
    lane[sector] = True
    _mark(lane, (np.transpose(sector)[work[sector], None] + roads.spoil_gap).reshape(-1, 2))
    return lane


def _through_piles(window: Window, heights: np.ndarray, pose: Pose, goal: np.ndarray) -> list[Pose]:
    """The poses of a drive that keeps to open ground for as long as it can, then takes the thinnest wall."""
    roads, thinned = window.roads, heights
    reached = roads.grid.masks(roads.drive(roads.ground(heights), roads.pose(*pose[:3])))
    bare = roads.around(reached.max(axis=0), roads.tables.width // 2)
    if not window.drive(window.state(np.minimum(heights, 0)), pose, goal):
        return []
    while not (way := window.drive(window.state(thinned), pose, goal)):
        bare = roads.around(bare, _BITE)
        thinned = np.where(bare, np.minimum(heights, 0), heights)
    poses = way[1]
    for last in range(len(poses) - 1, -1, -1):
        row, col, base = poses[last][:3]
        if reached[base, row, col] and (open_way := window.drive(window.state(heights), pose, poses[last])):
            return open_way[1] + poses[last + 1 :]
    return poses


def _sweep(roads: Roads, lane: np.ndarray, poses: list[Pose]) -> None:
    edges = {edge[:4]: edge for edge in roads.edges}
    for before, after in pairwise(poses):
        edge = edges[before[2], after[0] - before[0], after[1] - before[1], after[2]]
        _mark(lane, roads.tables.footprints[after[2]] + after[:2])
        for gate, at in ((edge.gate_before, before), (edge.gate_after, after)):
            if gate != NO_GATE:
                _mark(lane, roads.gates[gate].pile + at[:2])


def _mark(mask: np.ndarray, tiles: np.ndarray) -> None:
    mask[_on_site(tiles, mask.shape)] = True


def _on_site(tiles: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    return tuple(tiles[((tiles >= 0) & (tiles < shape)).all(axis=1)].T)
