"""A node's children: drive, dig or lift, and dump.

Every sector near the machine gets a rough score from counts alone. Only the best are played and estimated.
"""

import numpy as np

from spadework.earthworks.grid.geometry import HEADINGS
from spadework.earthworks.grid.planner import board as at
from spadework.earthworks.grid.planner.bits import count, has, inner, popcount, read, select, u64
from spadework.earthworks.grid.planner.board import HALOS, Board, Desk, Record, Trail
from spadework.earthworks.grid.planner.driving import (
    advance,
    close_gates,
    forget,
    may_work,
    set_out,
    wheel_at,
)
from spadework.earthworks.grid.planner.estimate import find_work, spoil_ahead, work_ahead
from spadework.earthworks.grid.planner.ground import (
    drop,
    find_free,
    fraction,
    in_sector,
    landing,
    mix,
    restore,
    take,
)
from spadework.earthworks.grid.planner.shortlist import consider, prepare

DUMPS = 2  # tried for each dig


@inner
def expand(
    board: Board, trail: Trail, desk: Desk, state: np.ndarray, node: Record, children: np.ndarray, roam: bool
) -> int:
    """Write up to `len(children)` children of a node, and return how many.

    The machine looks a little past the nearest work. With `roam` it then drives on to a much fuller sector.
    """
    planes, weights, sector = board.planes, board.weights, board.sizes.sector
    restore(board, state)
    close_gates(board, at.PILES)
    prepare(board, desk, node)
    tidy = node.stuck > 0 or node.soil > weights.crowded * count(planes, at.ROOM, at.HALO + HALOS - 1)
    tidy &= node.idle < weights.idle
    urgency = node.stuck * weights.relief / ((count(planes, at.URGENT, at.PILES) + 1) * sector) ** 0.5

    set_out(trail, node.pose)
    head, tail, moves, made, horizon, enough, fullest = np.int64(0), np.int64(1), 0, 0, -1, 1, 0
    while True:
        _choose_stations(board, trail, head, tail)
        for i in range(head, tail):
            pose = np.int64(trail.queue[i])
            if trail.station[pose // 12] == pose:
                fare = weights.travel * moves + weights.action * trail.steps[pose]
                fullest = max(fullest, consider(board, desk, node, pose, moves, fare, tidy, urgency, enough))
        if horizon < 0 and fullest >= enough:
            horizon = max(moves + 1, int(weights.horizon))
        if moves == horizon or head == tail:
            room = len(children) * 2 // 3 if roam and enough == 1 else len(children)
            made = _play_options(board, trail, desk, state, node, children[:room], made, urgency)
            useful = False
            for i in range(made):
                useful |= children[i].work_key != node.work_key
            if head == tail or (useful and (enough > 1 or not roam or 2 * fullest > min(node.left, sector))):
                break
            if useful:
                enough = 2 * fullest
            elif enough == 1:
                made = min(made, room // 4)
            horizon, fullest = -1, 0
            prepare(board, desk, node)
        head, tail = advance(board, trail, head, tail, node.wheel)
        moves += 1
    forget(trail, tail)
    return made


@inner
def _choose_stations(board: Board, trail: Trail, head: int, tail: int) -> None:
    """Of the poses just reached on each new tile, take the one that needs the fewest actions."""
    for i in range(head, tail):
        pose = np.int64(trail.queue[i])
        rival = trail.station[pose // 12]
        better = rival < 0 or (trail.place[rival] >= head and trail.steps[pose] < trail.steps[rival])
        if better and may_work(board, pose):
            trail.station[pose // 12] = pose


@inner
def _play_options(
    board: Board,
    trail: Trail,
    desk: Desk,
    state: np.ndarray,
    node: Record,
    children: np.ndarray,
    made: int,
    urgency: float,
) -> int:
    """Empty the shortlists into `children[made:]`, with a share kept for lifts."""
    options, room = desk.options, len(children)
    for kind in range(2):
        lifts = np.int64((room - made) * board.weights.lifts) if options[1, 0].score > -np.inf else 0
        for i in range(options.shape[1]):
            option = options[kind, i]
            if option.score > -np.inf and made + DUMPS <= (room if kind else room - lifts):
                children[made] = node
                _arrive(board, trail, children[made], option)
                made += _play(board, desk, state, node, children[made:], urgency)
            option.score = -np.inf
    restore(board, state)
    return made


@inner
def _arrive(board: Board, trail: Trail, child: Record, option: Record) -> None:
    """Take a copy of the parent to an option's station, with its arm on the sector."""
    arm = child.dump_arm + option.pose - child.pose  # the cabin turns with the base
    actions = trail.steps[option.pose] + _turns(arm, option.arm) + 2
    child.wheel = wheel_at(board, trail, option.pose, child.wheel)
    child.parent, child.pose, child.dig_arm = child.slot, option.pose, option.arm
    child.actions += actions
    child.cost += 1 + board.weights.travel * option.moves + board.weights.action * actions


@inner
def _play(
    board: Board, desk: Desk, state: np.ndarray, parent: Record, children: np.ndarray, urgency: float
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
        select(planes, at.USED_ROOM, at.PILES, at.ROOM, at.EMPTY)
        child.ahead = ahead + spoil_ahead(board, child, desk.prices)
        turns = _turns(child.dig_arm, child.dump_arm)
        child.actions += turns
        child.cost += weights.action * turns
        child.twin_key, child.record = twin, child.record if lift else np.inf
        relief = urgent * (urgency if lift else weights.urgent / sector)
        child.rank = child.cost + child.ahead + (max(parent.trouble - relief, 0.0) if child.left else 0.0)
        child.rank += weights.noise * fraction(twin ^ u64(weights.seed))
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
