"""A node's children: drive, dig or lift, and dump.

Every sector near the machine gets a rough score from counts alone. Only the best are played and estimated.
"""

from typing import NamedTuple

import numpy as np

from spadework.tasks.earthworks.geometry import HEADINGS
from spadework.tasks.earthworks.planner import board as at
from spadework.tasks.earthworks.planner.bits import count, either, has, inner, popcount, read, select, u64
from spadework.tasks.earthworks.planner.board import HALOS, Board, Trail
from spadework.tasks.earthworks.planner.driving import (
    advance,
    close_gates,
    forget,
    may_work,
    set_out,
    wheel_at,
)
from spadework.tasks.earthworks.planner.estimate import find_dumpers, find_work, spoil_ahead, work_ahead
from spadework.tasks.earthworks.planner.ground import (
    around,
    drop,
    find_dirty,
    find_free,
    in_sector,
    landing,
    mix,
    restore,
    square,
    take,
)

DUMPS = 2  # tried for each dig
OPTION = np.dtype([("score", np.float64), ("pose", np.int64), ("arm", np.int64), ("moves", np.int64)])


class Desk(NamedTuple):
    """Scratch for `expand`."""

    options: np.ndarray
    """[2, n]: the best digs and the best lifts so far, best first."""
    pieces: np.ndarray
    prices: np.ndarray
    dumps: np.ndarray
    """Per arm heading: what dumping there costs."""
    spare: np.ndarray
    """One node."""


@inner
def expand(
    board: Board, trail: Trail, desk: Desk, state: np.ndarray, node: np.void, children: np.ndarray
) -> int:
    """Write up to `len(children)` children of a node. Returns how many."""
    planes, weights, options = board.planes, board.weights, desk.options
    restore(board, state)
    close_gates(board, at.PILES)
    _mark_prospects(board)
    either(planes, at.C, at.EMPTY, at.EMPTY)
    spoil_ahead(board, node, desk.prices)
    price = desk.prices[3] + desk.prices[4] + desk.prices[5]
    crowded = node.soil > weights.crowded * count(planes, at.ROOM, at.HALO + HALOS - 1)
    tidy = crowded or node.stuck > 0
    urgency = (
        node.stuck
        * weights.relief
        / (count(planes, at.URGENT, at.PILES) + 1) ** 0.5
        / board.sizes.sector**0.5
    )

    set_out(trail, node.pose)
    head, tail, moves, made, horizon = np.int64(0), np.int64(1), 0, 0, -1
    for kind in range(2):
        for i in range(options.shape[1]):
            options[kind, i].score = -np.inf
    while True:
        for i in range(head, tail):
            pose = np.int64(trail.queue[i])
            best = trail.station[pose // 12]
            if (
                best < 0 or (trail.place[best] >= head and trail.steps[pose] < trail.steps[best])
            ) and may_work(board, pose):
                trail.station[pose // 12] = pose
        for i in range(head, tail):
            pose = np.int64(trail.queue[i])
            if trail.station[pose // 12] == pose:
                fare = weights.travel * moves + weights.action * trail.steps[pose]
                if _consider(board, desk, pose, moves, fare, tidy, price, urgency) and horizon < 0:
                    horizon = max(moves + np.int64(weights.beyond), np.int64(weights.depth))
        if not node.left and horizon < 0 and head == tail:
            horizon = moves
        if moves == horizon or head == tail:
            digs = len(children) * 3 // 4 if options[1, 0].score > -np.inf else len(children)
            for kind in range(2):
                for i in range(options.shape[1]):
                    option = options[kind, i]
                    if option.score > -np.inf and made + DUMPS <= (len(children) if kind else digs):
                        children[made] = node
                        _arrive(board, trail, children[made], option)
                        made += _play(board, desk, state, node, children[made:], urgency)
                    option.score = -np.inf
            restore(board, state)
            useful = False
            for i in range(made):
                useful |= children[i].work_key != node.work_key
            if useful or head == tail or made + DUMPS > len(children):
                break
            made, horizon = min(made, len(children) // 4), -1
        head, tail = advance(board, trail, head, tail, node.wheel)
        moves += 1
    forget(trail, tail)
    return made


@inner
def _mark_prospects(board: Board) -> None:
    """Fill the planes that `_consider` reads, none of which `_play` changes."""
    planes = board.planes
    find_work(board)
    find_free(board)
    find_dirty(board)
    either(planes, at.JOB, at.WORK, at.EMPTY)
    select(planes, at.A, at.SITE, at.SITE, at.WORK)
    square(board, at.B, at.A, np.int64(2))
    select(planes, at.RIM, at.WORK, at.B, at.EMPTY)
    select(planes, at.CLOSE, at.PILES, at.HALO + HALOS - 2, at.EMPTY)
    around(board, at.STATIONS, at.WORK, at.RING)
    find_dumpers(board, at.DUMPERS, at.ROOM)
    select(planes, at.C, at.ROOM, at.ROOM, at.HALO + 2)
    find_dumpers(board, at.FAR_DUMPERS, at.C)
    select(planes, at.C, at.FREE, at.FREE, at.UNSAFE)
    around(board, at.ANY_DUMPERS, at.C, at.RING)


@inner
def _consider(
    board: Board, desk: Desk, pose: int, moves: int, fare: float, tidy: bool, price: float, urgency: float
) -> bool:
    """Offer each sector of a station to the shortlists. True if any holds work."""
    planes, weights, sizes, tile = board.planes, board.weights, board.sizes, pose // 12
    if not (tidy or has(planes, at.STATIONS, tile)):
        return False
    relayed = not has(planes, at.DUMPERS, tile)
    fare += weights.no_dump * relayed + weights.near_dump * (not has(planes, at.FAR_DUMPERS, tile))
    onward = max(board.haul[tile] - 0.5, 0.0) if relayed else 0.0
    found = False
    for arm in range(HEADINGS):
        if has(planes, at.NO_ARM + arm, tile):
            continue
        work = in_sector(board, at.JOB, tile, arm)
        if not (work or tidy):
            continue
        lift = in_sector(board, at.DIRTY, tile, arm) > 0
        gain = work * (1 + weights.haul * (board.haul[tile + sizes.aims[arm]] - onward))
        if lift:
            close = in_sector(board, at.CLOSE, tile, arm)
            urgent = in_sector(board, at.URGENT, tile, arm) if urgency else 0
            if not (close or urgent) or not in_sector(board, at.PILES, tile, arm):
                continue
            work = min(work, close)
            gain = work * (1 + weights.haul * (board.haul[tile + sizes.aims[arm]] - onward))
            gain += close * price + urgent * urgency * sizes.sector
        elif not work or not has(planes, at.ANY_DUMPERS, tile):
            continue
        else:
            gain += weights.rim * in_sector(board, at.RIM, tile, arm)
            gain += weights.urgent * in_sector(board, at.URGENT, tile, arm)
        found |= work > 0
        score, options = weights.rough * gain / sizes.sector - fare, desk.options[np.int64(lift)]
        i = len(options) - 1
        if score > options[i].score:
            while i and score > options[i - 1].score:
                options[i] = options[i - 1]
                i -= 1
            options[i].score, options[i].pose, options[i].arm, options[i].moves = score, pose, arm, moves
    return found


@inner
def _arrive(board: Board, trail: Trail, child: np.void, option: np.void) -> None:
    """Take a copy of the parent to an option's station, with its arm on the sector."""
    arm = child.dump_arm + option.pose - child.pose  # the cabin turns with the base
    actions = trail.steps[option.pose] + _turns(arm, option.arm) + 2
    child.wheel = wheel_at(board, trail, option.pose, child.wheel)
    child.parent, child.pose, child.dig_arm = child.slot, option.pose, option.arm
    child.actions += actions
    child.cost += 1 + board.weights.travel * option.moves + board.weights.action * actions


@inner
def _play(
    board: Board, desk: Desk, state: np.ndarray, parent: np.void, children: np.ndarray, urgency: float
) -> int:
    """Work the sector of `children[0]`, and make a child for each of its best dumps. Returns how many."""
    planes, weights, sector = board.planes, board.weights, board.sizes.sector
    desk.spare[0] = children[0]
    tile, made, ahead = children[0].pose // 12, 0, 0.0
    stale = True
    for choice in range(DUMPS):
        children[made] = desk.spare[0]
        child = children[made]
        restore(board, state)
        urgent = in_sector(board, at.URGENT, tile, child.dig_arm)
        lift = in_sector(board, at.PILES, tile, child.dig_arm) > 0
        load = take(board, child)
        if not load:
            break
        twin = child.work_key ^ mix(u64(tile * DUMPS + choice)) ^ (child.pile_key if lift else u64(0))
        if stale:
            find_work(board)
            ahead, stale = work_ahead(board, child), False
            desk.spare[0].left = child.left
        if not choice:
            find_free(board)
            either(planes, at.C, at.EMPTY, at.EMPTY)
            spoil_ahead(board, child, desk.prices)
            for arm in range(HEADINGS):
                desk.dumps[arm] = _dump_cost(board, desk, tile, arm, load) + weights.action * 2 * _turns(
                    arm, child.dig_arm
                )
            if lift:
                desk.dumps[child.dig_arm] += 1
        child.dump_arm = 0
        for arm in range(HEADINGS):
            if desk.dumps[arm] < desk.dumps[child.dump_arm]:
                child.dump_arm = arm
        if desk.dumps[child.dump_arm] == np.inf:
            break
        desk.dumps[child.dump_arm] = np.inf
        soil = child.soil
        if not drop(board, child, load, desk.pieces):
            continue
        if child.soil > soil:
            find_work(board)
            ahead, stale = work_ahead(board, child), True
        select(planes, at.C, at.PILES, at.ROOM, at.EMPTY)
        child.ahead = ahead + spoil_ahead(board, child, desk.prices)
        turns = _turns(child.dig_arm, child.dump_arm)
        child.actions += turns
        child.cost += weights.action * turns
        child.twin_key = twin
        relief = urgent * (urgency if lift else weights.urgent / sector)
        child.rank = child.cost + child.ahead + (max(parent.trouble - relief, 0.0) if child.left else 0.0)
        child.rank += weights.noise * (mix(twin ^ u64(weights.seed)) >> u64(44)) / 2**20
        made += 1
    return made


@inner
def _dump_cost(board: Board, desk: Desk, tile: int, arm: int, load: int) -> float:
    """Infinite if the dump is impossible, too high, or breaks a clearance."""
    planes, weights, prices = board.planes, board.weights, desk.prices
    if has(planes, at.NO_ARM + arm, tile):
        return np.inf
    tiles = landing(board, tile, arm, load, desk.pieces)
    if load > tiles * board.sizes.max_pile:
        return np.inf
    cost, misplaced = tiles * prices[HALOS], 0
    for run in range(board.shapes[arm], board.shapes[arm + 1]):
        start, bits = tile + board.runs[run].offset, desk.pieces[run - board.shapes[arm]]
        if bits:
            if bits & read(planes, at.UNSAFE, start):
                return np.inf
            misplaced += popcount(bits & read(planes, at.MISPLACED, start))
            for halo in range(HALOS - 1, -1, -1):
                bits &= read(planes, at.HALO + halo, start)
                if not bits:
                    break
                cost += prices[halo] * popcount(bits)
    haul = weights.haul * board.haul[tile + board.sizes.aims[arm]] * load / tiles
    return (cost + misplaced * (1 + weights.misplaced + haul)) / board.sizes.sector + (misplaced > 0)


@inner
def _turns(arm: int, other: int) -> int:
    steps = (arm - other) % HEADINGS
    return min(steps, HEADINGS - steps)
