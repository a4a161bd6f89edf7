"""Where the machine can get to from a state: all of it at once, or move by move with the way there."""

import numpy as np

from spadework.earthworks.grid.geometry import HEADINGS
from spadework.earthworks.grid.planner import board as at
from spadework.earthworks.grid.planner.bits import ONE, add, carry, count, either, flip, has, inner, u64
from spadework.earthworks.grid.planner.board import Board, Trail
from spadework.earthworks.grid.planner.ground import smear, touch


@inner
def close_gates(board: Board, piles: int) -> None:
    """Fill the planes of blocked poses and closed gates. `piles` is the plane to take for the piles."""
    sizes = board.sizes
    either(board.planes, at.GROWN, at.DUG, piles)
    smear(board, at.GROWN, at.FOOTPRINT)
    for base in range(HEADINGS):
        touch(board, at.BLOCKED + base, at.NO_ROOM + base, at.FOOTPRINT + base)
    for part in range(2 if sizes.gates else 0):
        smear(board, piles if part else at.DUG, at.GATE_SHAPES)
        for gate in range(sizes.gates):
            besides = (sizes.closed if part else sizes.shut) + gate
            touch(board, sizes.closed + gate, besides, at.GATE_SHAPES + 2 * gate + part)


@inner
def may_work(board: Board, pose: int) -> bool:
    tile = pose // 12
    if has(board.planes, at.NO_STATION, tile):
        return False
    return not (board.sizes.gates and has(board.planes, board.sizes.closed + pose % 6, tile))


@inner
def flood(board: Board, pose: int) -> bool:
    """Fill `STATIONS` with the places to work from that the machine can get to. True if it can leave.

    It stops early, once it can leave and a pass over the headings finds next to nothing new.
    """
    planes, edges = board.planes, board.edges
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
                carry(
                    planes,
                    at.REACHED + edge.base,
                    at.A,
                    edge.offset,
                    edge.before,
                    edge.after,
                    at.BLOCKED + edge.base,
                )
            base = (base + way) % HEADINGS
        way, places, leaves = -way, count(planes, at.B, at.B), count(planes, at.B, at.EXITS) > 0
        if poses == were or (leaves and places - covered <= places >> 7):
            break
    either(planes, at.STATIONS, at.EMPTY, at.EMPTY)
    for base in range(HEADINGS):
        gate = board.sizes.closed + base % 6 if board.sizes.gates else at.EMPTY
        carry(planes, at.STATIONS, at.REACHED + base, np.int64(0), at.EMPTY, gate, at.NO_STATION)
    return leaves


@inner
def set_out(trail: Trail, pose: int) -> None:
    trail.queue[0], trail.place[pose], trail.steps[pose], trail.parent[pose] = pose, 0, 0, -1


@inner
def wheel_at(board: Board, trail: Trail, pose: int, first_wheel: int) -> int:
    parent = trail.parent[pose]
    return first_wheel if parent < 0 else board.edges[parent % 12, trail.edge[pose]].wheel


@inner
def advance(board: Board, trail: Trail, head: int, tail: int, wheel: int) -> tuple[int, int]:
    """From the poses `queue[head:tail]`, turn every way and make one move. Returns the span of new poses.

    So a pose is reached in the fewest moves and, among such ways, in few actions.
    """
    planes, turns = board.planes, board.sizes.turns
    first, last, arrivals = 0, turns, head
    for moving in range(2):
        i = head
        while i < (arrivals if moving else tail):
            pose = np.int64(trail.queue[i])
            tile, base = pose // 12, pose % 12
            steered, steps = wheel_at(board, trail, pose, wheel), trail.steps[pose] + 1
            for e in range(first, last):
                edge = board.edges[u64(base), u64(e)]
                there = tile + edge.offset
                new, cost = u64(there * 12 + edge.base), steps + abs(edge.wheel - steered)
                known = trail.steps[new]
                if known >= 0 and (known <= cost or trail.place[new] < arrivals):
                    continue
                if has(planes, at.BLOCKED + edge.base, there) or not has(planes, at.SITE, there):
                    continue
                if has(planes, edge.before, tile) or has(planes, edge.after, there):
                    continue
                if known < 0:
                    trail.queue[tail], trail.place[new] = new, tail
                    tail += 1
                trail.steps[new], trail.parent[new], trail.edge[new] = cost, pose, e
            i += 1
        if not moving:
            first, last, arrivals = turns, board.edges.shape[1], tail
    return arrivals, tail


@inner
def forget(trail: Trail, tail: int) -> None:
    for i in range(tail):
        trail.steps[trail.queue[i]] = -1
        trail.station[trail.queue[i] // 12] = -1
