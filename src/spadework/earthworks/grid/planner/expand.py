"""A node's children: drive, dig or rehandle, and dump.

Every sector near the machine gets a rough score from counts alone. Only the best are played and estimated.
"""

from typing import Any

import numpy as np

from spadework.earthworks.grid.geometry import HEADINGS
from spadework.earthworks.grid.planner import navigation, rules
from spadework.earthworks.grid.planner import search_grid as sg
from spadework.earthworks.grid.planner.bit_planes import count, has, intersect, popcount, read, u64
from spadework.earthworks.grid.planner.compiling import inlined, kernel
from spadework.earthworks.grid.planner.heuristic import find_work, spoil_cost, work_cost
from spadework.earthworks.grid.planner.search_grid import BANDS, BfsScratch, ExpandScratch, Record, SearchGrid
from spadework.earthworks.grid.planner.shortlist import prepare_shortlist, shortlist_sectors

DUMPS = 2  # tried for each dig
_ZERO: Any = np.int64(0)  # Numba would compile a function again for a Python constant passed to it
_ONE: Any = np.int64(1)


@inlined
def expand(
    grid: SearchGrid,
    bfs: BfsScratch,
    scratch: ExpandScratch,
    state: np.ndarray,
    node: Record,
    children: np.ndarray,
    explore: bool,
) -> int:
    """Write up to `len(children)` children of a node, and return how many.

    The machine looks a little past the nearest work. With `explore` it drives on to a much fuller sector.
    """
    planes, weights, sector = grid.planes, grid.weights, grid.sizes.sector
    rules.load_state(grid, state)
    navigation.find_blocked(grid, sg.PILES)
    prepare_shortlist(grid, scratch, node)
    near_room = count(planes, sg.ROOM, sg.DISTANCE_BAND + BANDS - 1)
    tidying = (node.stuck > 0 or node.soil > weights.crowded * near_room) and node.idle < weights.idle
    urgency = node.stuck * weights.relief / ((count(planes, sg.URGENT, sg.PILES) + 1) * sector) ** 0.5

    navigation.bfs_start(bfs, node.pose)
    head, tail, moves, made, horizon, enough, fullest = _ZERO, _ONE, _ZERO, 0, -1, _ONE, 0
    while True:
        _choose_setups(grid, bfs, head, tail)
        for i in range(head, tail):
            pose = np.int64(bfs.queue[i])
            if bfs.setup[pose // 12] == pose:
                travel = weights.travel * moves + weights.action * bfs.steps[pose]
                work = shortlist_sectors(grid, scratch, node, pose, moves, travel, tidying, urgency, enough)
                fullest = max(fullest, work)
        if horizon < 0 and fullest >= enough:
            horizon = max(moves + 1, int(weights.horizon))
        if moves == horizon or head == tail:
            room = len(children) * 2 // 3 if explore and enough == 1 else len(children)
            made = _play_options(grid, bfs, scratch, state, node, children[:room], made, urgency)
            useful = False
            for i in range(made):
                useful |= children[i].work_key != node.work_key
            satisfied = enough > 1 or not explore or 2 * fullest > min(node.left, sector)
            if head == tail or (useful and satisfied):
                break
            if useful:
                enough = 2 * fullest
            elif enough == 1:
                made = min(made, room // 4)
            horizon, fullest = -1, 0
            prepare_shortlist(grid, scratch, node)
        head, tail = navigation.bfs_step(grid, bfs, head, tail, node.wheel)
        moves += 1
    navigation.bfs_reset(bfs, tail)
    return made


@kernel
def _choose_setups(grid: SearchGrid, bfs: BfsScratch, head: int, tail: int) -> None:
    """Of the poses just reached on each new tile, take the one that needs the fewest actions."""
    for i in range(head, tail):
        pose = np.int64(bfs.queue[i])
        rival = bfs.setup[pose // 12]
        better = rival < 0 or (bfs.place[rival] >= head and bfs.steps[pose] < bfs.steps[rival])
        if better and not has(grid.planes, sg.NO_SETUP, pose // 12):
            bfs.setup[pose // 12] = pose


@inlined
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
    """Empty the shortlists into `children[made:]`, with a share kept for rehandles."""
    options, room = scratch.options, len(children)
    for kind in range(2):
        rehandles = np.int64((room - made) * grid.weights.rehandles) if options[1, 0].score > -np.inf else 0
        for i in range(options.shape[1]):
            option = options[kind, i]
            if option.score > -np.inf and made + DUMPS <= (room if kind else room - rehandles):
                children[made] = node
                _arrive(grid, bfs, children[made], option)
                made += _play(grid, scratch, state, node, children[made:], urgency)
            option.score = -np.inf
    rules.load_state(grid, state)
    return made


@kernel
def _arrive(grid: SearchGrid, bfs: BfsScratch, child: Record, option: Record) -> None:
    """Take a copy of the parent to an option's set-up, with its arm on the sector."""
    arm = child.dump_arm + option.pose - child.pose  # the cabin turns with the base
    actions = bfs.steps[option.pose] + _turns(arm, option.arm) + 2
    child.wheel = navigation.wheel_at(grid, bfs, option.pose, child.wheel)
    child.parent, child.pose, child.dig_arm = child.slot, option.pose, option.arm
    child.actions += actions
    child.cost += 1 + grid.weights.travel * option.moves + grid.weights.action * actions


@kernel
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
    tile, made, heuristic = children[0].pose // 12, 0, 0.0
    stale = True
    for choice in range(DUMPS):
        children[made] = scratch.spare[0]
        child = children[made]
        rules.load_state(grid, state)
        urgent = rules.in_sector(grid, sg.URGENT, tile, child.dig_arm)
        rehandle = rules.in_sector(grid, sg.PILES, tile, child.dig_arm) > 0
        load = rules.dig(grid, child)
        duplicate = child.work_key ^ rules.splitmix64(u64(tile * DUMPS + choice))
        duplicate ^= child.pile_key if rehandle else u64(0)
        if stale:
            find_work(grid)
            heuristic, stale = work_cost(grid, child), False
            scratch.spare[0].left = child.left
        if not choice:
            rules.find_free(grid)
            spoil_cost(grid, child, scratch.prices)
            for arm in range(HEADINGS):
                swing = weights.action * 2 * _turns(arm, child.dig_arm)
                scratch.dumps[arm] = _dump_cost(grid, scratch, tile, arm, load) + swing
            if rehandle:
                scratch.dumps[child.dig_arm] += 1
        child.dump_arm = 0
        for arm in range(HEADINGS):
            if scratch.dumps[arm] < scratch.dumps[child.dump_arm]:
                child.dump_arm = arm
        if scratch.dumps[child.dump_arm] == np.inf:
            break
        scratch.dumps[child.dump_arm] = np.inf
        soil = child.soil
        rules.dump(grid, child, load, scratch.landed)
        if child.soil > soil:
            find_work(grid)
            heuristic, stale = work_cost(grid, child), True
        intersect(planes, sg.USED_ROOM, sg.PILES, sg.ROOM, sg.EMPTY)
        child.heuristic = heuristic + spoil_cost(grid, child, scratch.prices)
        turns = _turns(child.dig_arm, child.dump_arm)
        child.actions += turns
        child.cost += weights.action * turns
        child.duplicate_key, child.best_estimate = duplicate, child.best_estimate if rehandle else np.inf
        relief = urgent * (urgency if rehandle else weights.urgent / sector)
        child.rank = child.cost + child.heuristic + (max(parent.penalty - relief, 0.0) if child.left else 0.0)
        child.rank += weights.noise * rules.uniform(duplicate ^ u64(weights.seed))
        made += 1
    return made


@kernel
def _dump_cost(grid: SearchGrid, scratch: ExpandScratch, tile: int, arm: int, load: int) -> float:
    """Infinite if the dump is impossible, too high, or on ground that is kept clear."""
    planes, weights, prices = grid.planes, grid.weights, scratch.prices
    tiles = rules.landing_tiles(grid, tile, arm, load, scratch.landed)
    if load > tiles * grid.sizes.max_pile:
        return np.inf
    cost, misplaced = tiles * prices[BANDS], 0
    for run in range(grid.shapes[arm], grid.shapes[arm + 1]):
        start, bits = tile + grid.runs[run].offset, scratch.landed[run - grid.shapes[arm]]
        if bits:
            if bits & read(planes, sg.NO_SPOIL, start):
                return np.inf
            misplaced += popcount(bits & read(planes, sg.MISPLACED, start))
            for band in range(BANDS - 1, -1, -1):
                bits &= read(planes, sg.DISTANCE_BAND + band, start)
                if not bits:
                    break
                cost += prices[band] * popcount(bits)
    haul = weights.haul * grid.haul[tile + grid.sizes.aims[arm]] * load / tiles
    return (cost + misplaced * (1 + weights.misplaced + haul)) / grid.sizes.sector + (misplaced > 0)


@kernel
def _turns(arm: int, other: int) -> int:
    steps = (arm - other) % HEADINGS
    return min(steps, HEADINGS - steps)
