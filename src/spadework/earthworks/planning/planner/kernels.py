"""The planner's inner loops. Fields are [row, col] arrays over the lattice; `grid` is its (x, y, spacing)."""

import heapq
import math

import numpy as np

from spadework.utils.kernels import jit

# The columns of a hazard: a point to keep away from. A dig has the level of its GROUND, a DEPTH, and a flag
# for DEEP work. A SOLID one also stops the tail. SLOP is how far the real thing may lie from the point.
X, Y, GROUND, DEPTH, DEEP, KEEP, SLOP, SOLID = range(8)
# Those of a pose, after X and Y. Trench soil is taken only within HALF of the tracks' axis, and from FROM to
# TO along it. Its gain is scaled by its MERIT.
LEVEL, BEARING, HALF, FROM, TO, MERIT = range(2, 8)
# Those of a cell to dig, after X and Y.
BOTTOM, WEIGHT, NARROW = range(2, 5)

NO_GROUND = 1e9  # the GROUND of a hazard that is no drop
REACH_STEP = 0.01  # metres of depth between the entries of a table of reach
_RAYS = 720
_RIPPLE = 300  # lattice steps

kernel = jit(cache=True, error_model="numpy", no_cfunc_wrapper=True)
inner = jit(error_model="numpy", forceinline=True, no_cfunc_wrapper=True, no_cpython_wrapper=True)


@inner
def _setback(hazards: np.ndarray, i: int, level: float, from_deep: float, shallow: float) -> float:
    """How far a vehicle at this level stays from a hazard: behind the crest, and a 45° line from the toe."""
    depth, need = hazards[i, DEPTH], hazards[i, KEEP]
    if level > hazards[i, GROUND]:
        depth += level - hazards[i, GROUND] + 0.02
    if depth > shallow:
        need = max(need, max(from_deep, depth))
    elif hazards[i, DEEP]:
        need = max(need, from_deep)
    return need + hazards[i, SLOP]


@inner
def _sample(field: np.ndarray, grid: np.ndarray, x: float, y: float) -> float:
    u, v = (x - grid[0]) / grid[2], (y - grid[1]) / grid[2]
    if not (0 <= u < field.shape[1] - 1 and 0 <= v < field.shape[0] - 1):
        return -1.0
    col, row = int(u), int(v)
    u, v = u - col, v - row
    south = field[row, col] * (1 - u) + field[row, col + 1] * u
    return south * (1 - v) + (field[row + 1, col] * (1 - u) + field[row + 1, col + 1] * u) * v


@kernel
def sample(field: np.ndarray, grid: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Bilinear, and -1 off the lattice."""
    values = np.empty(len(points))
    for i in range(len(points)):
        values[i] = _sample(field, grid, points[i, 0], points[i, 1])
    return values


@kernel
def stamp(
    field: np.ndarray,
    levels: np.ndarray,
    grid: np.ndarray,
    hazards: np.ndarray,
    from_deep: float,
    shallow: float,
    cap: float,
) -> None:
    """Lower each node of `field` to its distance beyond the setback of every hazard, where that is under
    `cap`."""
    for i in range(len(hazards)):
        rise = hazards[i, GROUND] + 0.8 if hazards[i, GROUND] < NO_GROUND else 0.0
        radius = (_setback(hazards, i, rise, from_deep, shallow) + cap) / grid[2]
        u, v = (hazards[i, X] - grid[0]) / grid[2], (hazards[i, Y] - grid[1]) / grid[2]
        for row in range(max(int(v - radius), 0), min(int(v + radius) + 2, field.shape[0])):
            for col in range(max(int(u - radius), 0), min(int(u + radius) + 2, field.shape[1])):
                away = math.sqrt((col - u) ** 2 + (row - v) ** 2) * grid[2]
                room = away - _setback(hazards, i, levels[row, col], from_deep, shallow)
                if room < field[row, col]:
                    field[row, col] = room


@kernel
def spread(
    room: np.ndarray, radius: float, cost: np.ndarray, parent: np.ndarray, seeds: np.ndarray, goal: int
) -> None:
    """Dijkstra's search from `seeds` over nodes with this much room, or A* if `goal` is a node.

    Costs are in lattice steps. A node that has a cost keeps it unless the new one is much lower and the seeds
    are near, so that opening a little ground does not send a ripple over the whole site.
    """
    rows, cols = room.shape
    heap = [(0.0, 0) for _ in range(0)]
    for seed in seeds:
        heapq.heappush(heap, (np.float64(cost[seed]), seed))
    fresh = np.zeros(rows * cols, np.uint8)
    while len(heap):
        node = heapq.heappop(heap)[1]
        if node == goal:
            return
        if fresh[node] == 2:
            continue
        fresh[node] = 2
        row, col = node // cols, node % cols
        for r in range(max(row - 1, 0), min(row + 2, rows)):
            for c in range(max(col - 1, 0), min(col + 2, cols)):
                other, new = r * cols + c, cost[node] + (1.0 if r == row or c == col else 1.4142)
                near = abs(r - seeds[0] // cols) + abs(c - seeds[0] % cols) < _RIPPLE
                gain = 0.0 if fresh[other] else 8.0 if near else 1e30
                if room[r, c] >= radius and fresh[other] < 2 and new + gain < cost[other]:
                    cost[other], parent[other], fresh[other] = new, node, 1
                    ahead = math.sqrt((r - goal // cols) ** 2 + (c - goal % cols) ** 2) if goal >= 0 else 0.0
                    heapq.heappush(heap, (new + ahead, other))


@kernel
def trace(room: np.ndarray, radius: float, parent: np.ndarray, node: int) -> np.ndarray:
    """The nodes from this one to its root, or none if one of them has too little room."""
    cols, count, at = room.shape[1], 0, node
    while at >= 0:
        if room[at // cols, at % cols] < radius:
            return np.empty(0, np.int64)
        count, at = count + 1, parent[at]
    nodes = np.empty(count, np.int64)
    for i in range(count):
        nodes[i], node = node, parent[node]
    return nodes


@kernel
def is_clear(room: np.ndarray, grid: np.ndarray, radius: float, a: np.ndarray, b: np.ndarray) -> bool:
    """Whether a straight line has this much room all along it."""
    count = int(2 * math.sqrt((b[0] - a[0]) ** 2 + (b[1] - a[1]) ** 2) / grid[2]) + 1
    for i in range(count + 1):
        if _sample(room, grid, a[0] + (b[0] - a[0]) * i / count, a[1] + (b[1] - a[1]) * i / count) < radius:
            return False
    return True


@kernel
def gains(poses: np.ndarray, cells: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pose, the weight that it can dig and that weight's moments east and north of it; and for each
    cell, whether any pose can dig it. `reach` is by depth below the tracks."""
    totals, taken = np.zeros((len(poses), 3)), np.zeros(len(cells), np.bool_)
    for p in range(len(poses)):
        sin, cos = math.sin(poses[p, BEARING]), math.cos(poses[p, BEARING])
        for i in range(len(cells)):
            x, y = cells[i, X] - poses[p, X], cells[i, Y] - poses[p, Y]
            if x * x + y * y > reach[0] ** 2:
                continue
            step = max(int((poses[p, LEVEL] - cells[i, BOTTOM]) / REACH_STEP) + 1, 0)
            if step >= len(reach) or x * x + y * y > reach[step] ** 2:
                continue
            if cells[i, NARROW] and not (
                abs(x * cos - y * sin) <= poses[p, HALF]
                and poses[p, FROM] <= x * sin + y * cos <= poses[p, TO]
            ):
                continue
            taken[i] = True
            totals[p, 0] += cells[i, WEIGHT]
            totals[p, 1] += cells[i, WEIGHT] * x
            totals[p, 2] += cells[i, WEIGHT] * y
    return totals, taken


@kernel
def fits(
    poses: np.ndarray, turns: np.ndarray, hazards: np.ndarray, body: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each pose, the first of `turns` from its bearing at which the tracks keep every setback, or NaN;
    and for each hazard, whether it is in the way of any pose that is not turned.

    `body` is half the length, half the width, the tail's radius, the setback from deep work and the depth
    past which work is deep.
    """
    found, in_way = np.empty(len(poses)), np.zeros(len(hazards), np.bool_)
    close, needs = np.empty(len(hazards), np.int64), np.empty(len(hazards))
    corner = math.sqrt(body[0] ** 2 + body[1] ** 2)
    for p in range(len(poses)):
        found[p], count, swings = np.nan, 0, True
        for i in range(len(hazards)):
            away = math.sqrt((hazards[i, X] - poses[p, X]) ** 2 + (hazards[i, Y] - poses[p, Y]) ** 2)
            need = _setback(hazards, i, poses[p, LEVEL], body[3], body[4])
            if hazards[i, SOLID] and away < body[2] + hazards[i, SLOP]:
                swings = False
            if away < corner + need:
                close[count], needs[count] = i, need
                count += 1
        for turn in turns:
            sin, cos = math.sin(poses[p, BEARING] + turn), math.cos(poses[p, BEARING] + turn)
            free = swings
            for k in range(count):
                x, y = hazards[close[k], X] - poses[p, X], hazards[close[k], Y] - poses[p, Y]
                ahead, aside = abs(x * sin + y * cos) - body[0], abs(x * cos - y * sin) - body[1]
                if max(ahead, 0.0) ** 2 + max(aside, 0.0) ** 2 < needs[k] ** 2:
                    free = False
                    if turn:
                        break
                    in_way[close[k]] = True
            if free:
                found[p] = turn
                break
    return found, in_way


@kernel
def in_sight(centre: np.ndarray, points: np.ndarray, walls: np.ndarray) -> np.ndarray:
    """Whether the arm gets to each point without passing any of the hazards `walls`."""
    free = np.full(_RAYS, np.inf)
    for i in range(len(walls)):
        x, y = walls[i, X] - centre[0], walls[i, Y] - centre[1]
        away = math.sqrt(x * x + y * y)
        middle = (math.atan2(y, x) / (2 * math.pi) + 1) * _RAYS
        half = math.asin(min(2 * walls[i, SLOP] / away, 1.0)) / (2 * math.pi) * _RAYS
        for ray in range(int(middle - half), int(middle + half) + 1):
            free[ray % _RAYS] = min(free[ray % _RAYS], away - walls[i, SLOP])
    seen = np.empty(len(points), np.bool_)
    for i in range(len(points)):
        x, y = points[i, 0] - centre[0], points[i, 1] - centre[1]
        seen[i] = math.sqrt(x * x + y * y) < free[int((math.atan2(y, x) / (2 * math.pi) + 1) * _RAYS) % _RAYS]
    return seen
