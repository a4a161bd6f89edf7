"""A node's children: drive, dig or lift, and dump.

Every sector near the machine gets a rough score from counts alone. Only the best are played and estimated.
"""

import numpy as np

from spadework.earthworks.grid.geometry import HEADINGS
from spadework.earthworks.grid.planner import search_grid as at
from spadework.earthworks.grid.planner.bits import count, has, inner, popcount, read, select, u64
from spadework.earthworks.grid.planner.driving import (
    advance,
    find_blocked,
    forget,
    set_out,
    wheel_at,
)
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
from spadework.earthworks.grid.planner.heuristic import find_work, spoil_ahead, work_ahead
from spadework.earthworks.grid.planner.search_grid import BANDS, BfsScratch, ExpandScratch, Record, SearchGrid
from spadework.earthworks.grid.planner.shortlist import consider, prepare

DUMPS = 2  # tried for each dig


@inner
def expand(
    grid: SearchGrid,
    bfs: BfsScratch,
    scratch: ExpandScratch,
    state: np.ndarray,
    node: Record,
    children: np.ndarray,
    roam: bool,
) -> int:
    """Write up to `len(children)` children of a node, and return how many.

    The machine looks a little past the nearest work. With `roam` it then drives on to a much fuller sector.
    """
    planes, weights, sector = grid.planes, grid.weights, grid.sizes.sector
    restore(grid, state)
    find_blocked(grid, at.PILES)
    prepare(grid, scratch, node)
    tidy = node.stuck > 0 or node.soil > weights.crowded * count(
        planes, at.ROOM, at.DISTANCE_BAND + BANDS - 1
    )
    tidy &= node.idle < weights.idle
    urgency = node.stuck * weights.relief / ((count(planes, at.URGENT, at.PILES) + 1) * sector) ** 0.5

    set_out(bfs, node.pose)
    head, tail, moves, made, horizon, enough, fullest = np.int64(0), np.int64(1), 0, 0, -1, 1, 0
    while True:
        _choose_stations(grid, bfs, head, tail)
        for i in range(head, tail):
            pose = np.int64(bfs.queue[i])
            if bfs.station[pose // 12] == pose:
                fare = weights.travel * moves + weights.action * bfs.steps[pose]
                fullest = max(
                    fullest, consider(grid, scratch, node, pose, moves, fare, tidy, urgency, enough)
                )
        if horizon < 0 and fullest >= enough:
            horizon = max(moves + 1, int(weights.horizon))
        if moves == horizon or head == tail:
            room = len(children) * 2 // 3 if roam and enough == 1 else len(children)
            made = _play_options(grid, bfs, scratch, state, node, children[:room], made, urgency)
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
            prepare(grid, scratch, node)
        head, tail = advance(grid, bfs, head, tail, node.wheel)
        moves += 1
    forget(bfs, tail)
    return made


@inner
def _choose_stations(grid: SearchGrid, bfs: BfsScratch, head: int, tail: int) -> None:
    """Of the poses just reached on each new tile, take the one that needs the fewest actions."""
    for i in range(head, tail):
        pose = np.int64(bfs.queue[i])
        rival = bfs.station[pose // 12]
        better = rival < 0 or (bfs.place[rival] >= head and bfs.steps[pose] < bfs.steps[rival])
        if better and not has(grid.planes, at.NO_STATION, pose // 12):
            bfs.station[pose // 12] = pose


@inner
def _play_options(
    grid: SearchGrid,
    bfs: BfsScratch,
    scratch: ExpandScratch,
    state: np.ndarray,
    node: Record,
    children: np.ndarray,
    made: int,
    urgency: float,
) -> int:
    """Empty the shortlists into `children[made:]`, with a share kept for lifts."""
    options, room = scratch.options, len(children)
    for kind in range(2):
        lifts = np.int64((room - made) * grid.weights.lifts) if options[1, 0].score > -np.inf else 0
        for i in range(options.shape[1]):
            option = options[kind, i]
            if option.score > -np.inf and made + DUMPS <= (room if kind else room - lifts):
                children[made] = node
                _arrive(grid, bfs, children[made], option)
                made += _play(grid, scratch, state, node, children[made:], urgency)
            option.score = -np.inf
    restore(grid, state)
    return made


@inner
def _arrive(grid: SearchGrid, bfs: BfsScratch, child: Record, option: Record) -> None:
    """Take a copy of the parent to an option's station, with its arm on the sector."""
    arm = child.dump_arm + option.pose - child.pose  # the cabin turns with the base
    actions = bfs.steps[option.pose] + _turns(arm, option.arm) + 2
    child.wheel = wheel_at(grid, bfs, option.pose, child.wheel)
    child.parent, child.pose, child.dig_arm = child.slot, option.pose, option.arm
    child.actions += actions
    child.cost += 1 + grid.weights.travel * option.moves + grid.weights.action * actions


@inner
def _play(
    grid: SearchGrid,
    scratch: ExpandScratch,
    state: np.ndarray,
    parent: Record,
    children: np.ndarray,
    urgency: float,
) -> int:
    """Work the sector of `children[0]`, and make a child for each of its best dumps. Returns how many."""
    planes, weights, sector = grid.planes, grid.weights, grid.sizes.sector
    scratch.spare[0] = children[0]
    tile, made, ahead = children[0].pose // 12, 0, 0.0
    stale = True
    for choice in range(DUMPS):
        children[made] = scratch.spare[0]
        child = children[made]
        restore(grid, state)
        urgent = in_sector(grid, at.URGENT, tile, child.dig_arm)
        lift = in_sector(grid, at.PILES, tile, child.dig_arm) > 0
        load = take(grid, child)
        twin = child.work_key ^ mix(u64(tile * DUMPS + choice)) ^ (child.pile_key if lift else u64(0))
        if stale:
            find_work(grid)
            ahead, stale = work_ahead(grid, child), False
            scratch.spare[0].left = child.left
        if not choice:
            find_free(grid)
            spoil_ahead(grid, child, scratch.prices)
            for arm in range(HEADINGS):
                scratch.dumps[arm] = _dump_cost(grid, scratch, tile, arm, load) + weights.action * 2 * _turns(
                    arm, child.dig_arm
                )
            if lift:
                scratch.dumps[child.dig_arm] += 1
        child.dump_arm = 0
        for arm in range(HEADINGS):
            if scratch.dumps[arm] < scratch.dumps[child.dump_arm]:
                child.dump_arm = arm
        if scratch.dumps[child.dump_arm] == np.inf:
            break
        scratch.dumps[child.dump_arm] = np.inf
        soil = child.soil
        drop(grid, child, load, scratch.landed)
        if child.soil > soil:
            find_work(grid)
            ahead, stale = work_ahead(grid, child), True
        select(planes, at.USED_ROOM, at.PILES, at.ROOM, at.EMPTY)
        child.ahead = ahead + spoil_ahead(grid, child, scratch.prices)
        turns = _turns(child.dig_arm, child.dump_arm)
        child.actions += turns
        child.cost += weights.action * turns
        child.twin_key, child.record = twin, child.record if lift else np.inf
        relief = urgent * (urgency if lift else weights.urgent / sector)
        child.rank = child.cost + child.ahead + (max(parent.penalty - relief, 0.0) if child.left else 0.0)
        child.rank += weights.noise * fraction(twin ^ u64(weights.seed))
        made += 1
    return made


@inner
def _dump_cost(grid: SearchGrid, scratch: ExpandScratch, tile: int, arm: int, load: int) -> float:
    """Infinite if the dump is impossible, too high, or on ground that is kept clear."""
    planes, weights, prices = grid.planes, grid.weights, scratch.prices
    tiles = landing(grid, tile, arm, load, scratch.landed)
    if load > tiles * grid.sizes.max_pile:
        return np.inf
    cost, misplaced = tiles * prices[BANDS], 0
    for run in range(grid.shapes[arm], grid.shapes[arm + 1]):
        start, bits = tile + grid.runs[run].offset, scratch.landed[run - grid.shapes[arm]]
        if bits:
            if bits & read(planes, at.NO_SPOIL, start):
                return np.inf
            misplaced += popcount(bits & read(planes, at.MISPLACED, start))
            for band in range(BANDS - 1, -1, -1):
                bits &= read(planes, at.DISTANCE_BAND + band, start)
                if not bits:
                    break
                cost += prices[band] * popcount(bits)
    haul = weights.haul * grid.haul[tile + grid.sizes.aims[arm]] * load / tiles
    return (cost + misplaced * (1 + weights.misplaced + haul)) / grid.sizes.sector + (misplaced > 0)


@inner
def _turns(arm: int, other: int) -> int:
    steps = (arm - other) % HEADINGS
    return min(steps, HEADINGS - steps)
