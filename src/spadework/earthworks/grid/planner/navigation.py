"""Where the machine can drive: a flood fill of all its poses, and a breadth-first search for routes."""

import numpy as np

from spadework.earthworks.grid.geometry import HEADINGS
from spadework.earthworks.grid.planner import search_grid as sg
from spadework.earthworks.grid.planner.bit_planes import (
    ONE,
    count,
    has,
    or_moved,
    or_shifted,
    toggle,
    u64,
    union,
)
from spadework.earthworks.grid.planner.compiling import kernel
from spadework.earthworks.grid.planner.rules import dilate_by, dilate_rows
from spadework.earthworks.grid.planner.search_grid import BfsScratch, SearchGrid


@kernel
def find_blocked(grid: SearchGrid, piles: int) -> None:
    """Fill the planes of blocked poses. `piles` is the plane to take for the piles."""
    union(grid.planes, sg.GROWN, sg.DUG, piles)
    dilate_rows(grid, sg.GROWN, sg.FOOTPRINT)
    for base in range(HEADINGS):
        dilate_by(grid, sg.BLOCKED + base, sg.NO_ROOM + base, sg.FOOTPRINT + base)


@kernel
def flood_fill(grid: SearchGrid, pose: int) -> bool:
    """Fill `SETUPS` with the places to work from that the machine can get to. True if it can leave.

    It stops early, once it can leave and a pass over the headings finds next to nothing new.
    """
    planes, edges = grid.planes, grid.edges
    for base in range(HEADINGS):
        union(planes, sg.REACHED + base, sg.EMPTY, sg.EMPTY)
    toggle(planes, sg.REACHED + pose % 12, pose // 12, ONE)
    union(planes, sg.B, sg.EMPTY, sg.EMPTY)
    poses, places, way, base, leaves = 0, 0, 1, pose % 12, False
    while True:
        were, covered, poses = poses, places, 0
        for _ in range(HEADINGS):
            union(planes, sg.A, sg.REACHED + base, sg.EMPTY)
            poses += count(planes, sg.A, sg.A)
            or_shifted(planes, sg.B, sg.A, np.int64(0))
            for i in range(edges.shape[1]):
                edge = edges[base, i]
                or_moved(planes, sg.REACHED + edge.base, sg.A, edge.offset, sg.BLOCKED + edge.base)
            base = (base + way) % HEADINGS
        way, places, leaves = -way, count(planes, sg.B, sg.B), count(planes, sg.B, sg.EXITS) > 0
        if poses == were or (leaves and places - covered <= places >> 7):
            break
    union(planes, sg.SETUPS, sg.EMPTY, sg.EMPTY)
    for base in range(HEADINGS):
        or_moved(planes, sg.SETUPS, sg.REACHED + base, np.int64(0), sg.NO_SETUP)
    return leaves


@kernel
def bfs_start(bfs: BfsScratch, pose: int) -> None:
    bfs.queue[0], bfs.place[pose], bfs.steps[pose], bfs.parent[pose] = pose, 0, 0, -1


@kernel
def wheel_at(grid: SearchGrid, bfs: BfsScratch, pose: int, first_wheel: int) -> int:
    parent = bfs.parent[pose]
    return first_wheel if parent < 0 else grid.edges[parent % 12, bfs.edge[pose]].wheel


@kernel
def bfs_step(grid: SearchGrid, bfs: BfsScratch, head: int, tail: int, wheel: int) -> tuple[int, int]:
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
                if has(planes, sg.BLOCKED + edge.base, there) or not has(planes, sg.SITE, there):
                    continue
                if known < 0:
                    bfs.queue[tail], bfs.place[new] = new, tail
                    tail += 1
                bfs.steps[new], bfs.parent[new], bfs.edge[new] = cost, pose, e
            i += 1
        if not moving:
            first, last, arrivals = turns, grid.edges.shape[1], tail
    return arrivals, tail


@kernel
def bfs_reset(bfs: BfsScratch, tail: int) -> None:
    for i in range(tail):
        bfs.steps[bfs.queue[i]] = -1
        bfs.setup[bfs.queue[i] // 12] = -1
