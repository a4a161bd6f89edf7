"""Where the machine can get to from a state: all of it at once, or move by move with the way there."""

import numpy as np

from spadework.earthworks.grid.geometry import HEADINGS
from spadework.earthworks.grid.planner import search_grid as at
from spadework.earthworks.grid.planner.bits import ONE, add, carry, count, either, flip, has, inner, u64
from spadework.earthworks.grid.planner.ground import dilate, touch
from spadework.earthworks.grid.planner.search_grid import BfsScratch, SearchGrid


@inner
def find_blocked(grid: SearchGrid, piles: int) -> None:
    """Fill the planes of blocked poses. `piles` is the plane to take for the piles."""
    either(grid.planes, at.GROWN, at.DUG, piles)
    dilate(grid, at.GROWN, at.FOOTPRINT)
    for base in range(HEADINGS):
        touch(grid, at.BLOCKED + base, at.NO_ROOM + base, at.FOOTPRINT + base)


@inner
def flood(grid: SearchGrid, pose: int) -> bool:
    """Fill `STATIONS` with the places to work from that the machine can get to. True if it can leave.

    It stops early, once it can leave and a pass over the headings finds next to nothing new.
    """
    planes, edges = grid.planes, grid.edges
    for base in range(HEADINGS):
        either(planes, at.REACHED + base, at.EMPTY, at.EMPTY)
    flip(planes, at.REACHED + pose % 12, pose // 12, ONE)
    either(planes, at.B, at.EMPTY, at.EMPTY)
    poses, places, way, base, leaves = 0, 0, 1, pose % 12, False
    while True:
        were, covered, poses = poses, places, 0
        for _ in range(HEADINGS):
            either(planes, at.A, at.REACHED + base, at.EMPTY)
            poses += count(planes, at.A, at.A)
            add(planes, at.B, at.A, np.int64(0))
            for i in range(edges.shape[1]):
                edge = edges[base, i]
                carry(planes, at.REACHED + edge.base, at.A, edge.offset, at.BLOCKED + edge.base)
            base = (base + way) % HEADINGS
        way, places, leaves = -way, count(planes, at.B, at.B), count(planes, at.B, at.EXITS) > 0
        if poses == were or (leaves and places - covered <= places >> 7):
            break
    either(planes, at.STATIONS, at.EMPTY, at.EMPTY)
    for base in range(HEADINGS):
        carry(planes, at.STATIONS, at.REACHED + base, np.int64(0), at.NO_STATION)
    return leaves


@inner
def set_out(bfs: BfsScratch, pose: int) -> None:
    bfs.queue[0], bfs.place[pose], bfs.steps[pose], bfs.parent[pose] = pose, 0, 0, -1


@inner
def wheel_at(grid: SearchGrid, bfs: BfsScratch, pose: int, first_wheel: int) -> int:
    parent = bfs.parent[pose]
    return first_wheel if parent < 0 else grid.edges[parent % 12, bfs.edge[pose]].wheel


@inner
def advance(grid: SearchGrid, bfs: BfsScratch, head: int, tail: int, wheel: int) -> tuple[int, int]:
    """From the poses `queue[head:tail]`, turn every way and make one move. Returns the span of new poses.

    So a pose is reached in the fewest moves and, among such ways, in few actions.
    """
    planes, turns = grid.planes, grid.sizes.turns
    first, last, arrivals = 0, turns, head
    for moving in range(2):
        i = head
        while i < (arrivals if moving else tail):
            pose = np.int64(bfs.queue[i])
            tile, base = pose // 12, pose % 12
            steered, steps = wheel_at(grid, bfs, pose, wheel), bfs.steps[pose] + 1
            for e in range(first, last):
                edge = grid.edges[u64(base), u64(e)]
                there = tile + edge.offset
                new, cost = u64(there * 12 + edge.base), steps + abs(edge.wheel - steered)
                known = bfs.steps[new]
                if known >= 0 and (known <= cost or bfs.place[new] < arrivals):
                    continue
                if has(planes, at.BLOCKED + edge.base, there) or not has(planes, at.SITE, there):
                    continue
                if known < 0:
                    bfs.queue[tail], bfs.place[new] = new, tail
                    tail += 1
                bfs.steps[new], bfs.parent[new], bfs.edge[new] = cost, pose, e
            i += 1
        if not moving:
            first, last, arrivals = turns, grid.edges.shape[1], tail
    return arrivals, tail


@inner
def forget(bfs: BfsScratch, tail: int) -> None:
    for i in range(tail):
        bfs.steps[bfs.queue[i]] = -1
        bfs.station[bfs.queue[i] // 12] = -1
