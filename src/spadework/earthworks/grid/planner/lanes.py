"""The ground to clear when spoil has walled off some work, or the way out."""

import numpy as np

from spadework.earthworks.grid.planner.reachability import in_reach
from spadework.earthworks.grid.planner.window import Window
from spadework.earthworks.grid.plans.replay import Pose
from spadework.earthworks.grid.plans.roads import Roads

_BITE = 3  # tiles by which the piles are thinned at a time


def find_lane(
    window: Window, heights: np.ndarray, pose: Pose, work: np.ndarray, exits: np.ndarray
) -> np.ndarray:
    """The ground of the drive out, of a drive to a station for some `work`, and of that station's sector."""
    roads = window.roads
    site, sectors = roads.site, roads.tables.sectors
    lane, walled_off = np.zeros(site.shape, bool), work & ~in_reach(roads, heights, pose)
    work = walled_off if walled_off.any() else work
    _sweep(roads, lane, _through_piles(window, heights, pose, exits))

    board = roads.grid.board(work)
    for shunned in (roads.grid.board(site.obstacles), 0):  # sectors with no obstacle in them come first
        aims = roads.grid.masks([roads.near(board, each) & ~roads.near(shunned, each) for each in sectors])
        if way := _through_piles(window, heights, pose, aims.max(axis=0)):
            break
    else:
        return lane
    _sweep(roads, lane, way)
    row, col = way[-1][:2]
    choices = [_on_site(sectors[arm] + (row, col), site.shape) for arm in np.flatnonzero(aims[:, row, col])]
    sector = min(choices, key=lambda tiles: ((heights[tiles] > 0).sum() + 1) / work[tiles].sum())
    lane[sector] = True
    return lane


def _through_piles(window: Window, heights: np.ndarray, pose: Pose, goal: np.ndarray) -> list[Pose]:
    """The poses of a drive that keeps to open ground for as long as it can, then takes the thinnest wall."""
    roads, thinned = window.roads, heights
    reached = roads.grid.masks(roads.drive(roads.fitting(heights), *pose[:3]))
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
    for row, col, base, *_ in poses[1:]:
        lane[_on_site(roads.tables.footprints[base] + (row, col), lane.shape)] = True


def _on_site(tiles: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    return tuple(tiles[((tiles >= 0) & (tiles < shape)).all(axis=1)].T)
