"""The bulk planner's inner loops.

`levels` and `barred` are [row, col] arrays over a window of cells. Nodes are numbered, and `links` has the
eight neighbours of each, sides first. Node 0 is nowhere.
"""

import heapq
import math
from typing import Any

import numpy as np

from spadework.earthworks.planning.planner.kernels import kernel

# The bits of `barred`. SOLID stops the tail, and a WALL the arm.
SOLID, NO_DRIVING, NO_STANDING, NO_SPOIL, HAND_DIG, WALL = 1, 2, 4, 8, 16, 32
# Metres, each a little under what the check allows.
BUMP, STEP, UNDER_TAIL, NEARLY = 0.22, 0.27, 0.9, 0.05

_wide: Any = np.int64  # `links` are narrow, and one container cannot hold both widths
_BACK = 2, 3, 0, 1, 7, 6, 5, 4  # the opposite of each link


@kernel
def roughness(levels: np.ndarray, barred: np.ndarray, span: int) -> np.ndarray:
    """The cells that nothing drives over: those barred, and those in a square of `span` that holds a step."""
    rough = np.ones(levels.shape, np.bool_)
    for row in range(levels.shape[0] - span):
        for col in range(levels.shape[1] - span):
            low = high = level = levels[row + span // 2, col + span // 2]
            if level == level and not barred[row + span // 2, col + span // 2] & NO_DRIVING:
                for r in range(row, row + span + 1):
                    for c in range(col, col + span + 1):
                        low = levels[r, c] if levels[r, c] < low else low
                        high = levels[r, c] if levels[r, c] > high else high
                rough[row + span // 2, col + span // 2] = high - low > STEP
    return rough


@kernel
def drivable(
    levels: np.ndarray,
    rough: np.ndarray,
    rows: np.ndarray,
    cols: np.ndarray,
    size: float,
    lowest: float,
    vehicle: np.ndarray,
) -> np.ndarray:
    """Whether a vehicle may pass over each of these cells, pointing any way.

    `lowest` is the least of `levels`. `vehicle` is its radius, the gradient that it climbs, its setback from
    deep work, the depth past which work is deep, and the greatest depth on site.
    """
    radius, gradient, from_deep, shallow = vehicle[0] / size, vehicle[1] * size, vehicle[2], vehicle[3]
    span, scan = int(radius), int((vehicle[0] + max(vehicle[4], from_deep)) / size)
    found = np.zeros(len(rows), np.bool_)
    for i in range(len(rows)):
        row, col, fits = rows[i], cols[i], True
        count = total = east = north = squares = 0.0
        for r in range(-span, span + 1):
            half = int(math.sqrt(radius * radius - r * r))
            for c in range(-half, half + 1):
                level = levels[row + r, col + c]
                fits &= not rough[row + r, col + c]
                count, total, squares = count + 1, total + level, squares + c * c
                east, north = east + level * c, north + level * r
            if not fits:
                break
        if not fits or math.hypot(east, north) > gradient * squares:
            continue
        if total / count - lowest > shallow:
            for r in range(-scan, scan + 1, 2):
                for c in range(-scan, scan + 1, 2):
                    depth = total / count - levels[row + r, col + c]
                    if depth > shallow and (math.hypot(r, c) - radius) * size < max(depth, from_deep) - 0.3:
                        fits = False
        found[i] = fits
    return found


@kernel
def footing(
    levels: np.ndarray,
    floors: np.ndarray,
    faces: np.ndarray,
    barred: np.ndarray,
    size: float,
    pose: np.ndarray,
    body: np.ndarray,
) -> np.ndarray:
    """The level of a standing vehicle, and the ground's rise a metre east and north; NaN if it may not stand.

    `floors` has the level of the floor under each cut batter, and `faces` marks what is still to dig. `pose`
    is x and y from the first cell's centre, and a bearing. `body` is half the length, half the width, the
    tail's radius, the steepest gradient, the setbacks from a drop and from deep work, the depth past which
    work is deep, and the bits of `barred` that keep it off.
    """
    sin, cos, plane, unfit = math.sin(pose[2]), math.cos(pose[2]), np.zeros(3), np.full(3, np.nan)
    sums = np.zeros((3, 4))
    for fitted in range(2):
        span = int(math.hypot(body[0], body[1]) / size) + 2 if not fitted else levels.size
        row, col = int(pose[1] / size), int(pose[0] / size)
        for r in range(max(row - span, 0), min(row + span + 1, levels.shape[0])):
            for c in range(max(col - span, 0), min(col + span + 1, levels.shape[1])):
                x, y, level = c * size - pose[0], r * size - pose[1], levels[r, c]
                ahead, aside = abs(x * sin + y * cos) - body[0], abs(x * cos - y * sin) - body[1]
                away = math.sqrt(max(ahead, 0.0) ** 2 + max(aside, 0.0) ** 2) - size / 2
                if not fitted:
                    if away <= 0:
                        for k, weight in enumerate((1.0, x, y)):
                            sums[k, 0], sums[k, 1] = sums[k, 0] + weight, sums[k, 1] + weight * x
                            sums[k, 2], sums[k, 3] = sums[k, 2] + weight * y, sums[k, 3] + weight * level
                    continue
                below = plane[0] + plane[1] * x + plane[2] * y - level
                depth, away = max(below, plane[0] - level), away - 0.02
                crest = below > NEARLY / 2 and plane[0] - floors[r, c] > body[6] - NEARLY
                if (
                    (away <= size / 2 and (barred[r, c] & int(body[7]) or not abs(below) <= BUMP))
                    or (
                        x * x + y * y < (body[2] + size) ** 2
                        and (barred[r, c] & SOLID or below < -UNDER_TAIL)
                    )
                    or (away < body[4] and below > STEP)
                    or (away < body[5] and crest)
                    or (away < max(depth, body[5]) and depth > body[6] - NEARLY)
                    or (away < -below and -below > body[6] and faces[r, c])
                ):
                    return unfit
        if not fitted:  # least squares, by elimination
            for k in range(3):
                pivot = sums[k, k]
                for j in range(4):  # assigning to a slice would compile Numba's text for errors of shape
                    sums[k, j] /= pivot
                for other in range(3):
                    if other != k:
                        factor = sums[other, k]
                        for j in range(4):
                            sums[other, j] -= factor * sums[k, j]
            plane[0], plane[1], plane[2] = sums[0, 3], sums[1, 3], sums[2, 3]
            if not math.hypot(plane[1], plane[2]) <= body[3]:
                return unfit
    return plane


@kernel
def repair(
    toll: np.ndarray, links: np.ndarray, cost: np.ndarray, parent: np.ndarray, root: int, changed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Mend a tree of shortest ways from `root` after the `toll` of some nodes has changed; 0 shuts a node.

    Returns the open nodes that it no longer reaches, and those that it reaches anew. Costs are in steps. A
    node keeps a way that is only a little longer than the best, so that a small change stays local.
    """
    cut = [_wide(node) for node in changed if not toll[node] and cost[node] < np.inf]
    for node in cut:
        cost[node] = np.inf
    done = 0
    while done < len(cut):
        for other in links[cut[done]]:
            if parent[other] == cut[done] and cost[other] < np.inf:
                cost[other] = np.inf
                cut.append(_wide(other))
        done += 1
    for node in cut:
        parent[node] = -1
    heap, gained = [(0.0, root)], [root]
    cost[root], parent[root] = 0 if toll[root] else np.inf, 0
    for i in range(len(cut) + len(changed)):
        node = cut[i] if i < len(cut) else changed[i - len(cut)]
        if toll[node] and cost[node] == np.inf:
            for other in links[node]:
                if cost[other] < np.inf:
                    heapq.heappush(heap, (np.float64(cost[other]), _wide(other)))
    fresh = np.zeros(len(toll), np.bool_)
    fresh[root] = True
    while len(heap):
        so_far, node = heapq.heappop(heap)
        if so_far > cost[node] or cost[node] == np.inf:
            continue
        for k in range(8):
            other = _wide(links[node, k])
            new = cost[node] + toll[other] * (1.0 if k < 4 else 1.4142)
            if toll[other] and new < cost[other] - 1e-3 and (new < cost[other] - 8 or fresh[other]):
                if cost[other] == np.inf and parent[other] >= 0:
                    gained.append(other)
                cost[other], parent[other], fresh[other] = new, node, True
                heapq.heappush(heap, (np.float64(cost[other]), other))
    for node in cut:
        parent[node] = max(parent[node], 0)
    return np.array([node for node in cut if toll[node] and cost[node] == np.inf]), np.array(gained)


@kernel
def route(
    toll: np.ndarray,
    links: np.ndarray,
    places: np.ndarray,
    cost: np.ndarray,
    start: int,
    goal: int,
    near_enough: float,
    most: int,
) -> np.ndarray:
    """The nodes from `goal` back to `start` by A*, or none after looking at `most`.

    `places` are their rows and columns. The difference of two nodes' `cost` from the gate tells how far apart
    they must be, and a node whose cost is `near_enough` will do for the goal.
    """
    heap, seen, came = [(0.0, 0.0, start)], 1, np.zeros(len(toll), np.uint8)  # by which link, from 1
    came[start] = 1
    while len(heap) and seen < most:
        _, so_far, node = heapq.heappop(heap)
        if node == goal or cost[node] < near_enough:
            nodes = [node]
            while node != start:
                node = _wide(links[node, _BACK[came[node] - 1]])
                nodes.append(node)
            return np.array(nodes)
        for k in range(8):
            other, new = _wide(links[node, k]), so_far + toll[links[node, k]] * (1.0 if k < 4 else 1.4142)
            if toll[other] and not came[other]:
                came[other], seen = k + 1, seen + 1
                ahead = math.hypot(places[other, 0] - places[goal, 0], places[other, 1] - places[goal, 1])
                heapq.heappush(heap, (new + 1.1 * max(ahead, abs(cost[other] - cost[goal])), new, other))
    return np.empty(0, np.int64)


@kernel
def trace(parent: np.ndarray, node: int) -> np.ndarray:
    """The nodes from this one to the tree's root."""
    nodes = [node]
    while parent[nodes[-1]]:
        nodes.append(_wide(parent[nodes[-1]]))
    return np.array(nodes)


@kernel
def straighten(
    toll: np.ndarray, index: np.ndarray, side: int, places: np.ndarray, longest: int
) -> np.ndarray:
    """Which of a way's `places` to keep, so that the straight legs between them pass only between open nodes.

    `index` numbers the tiles, each of which has `side` x `side` nodes, a power of two.
    """
    kept, bits = [0], round(math.log2(side))
    while kept[-1] < len(places) - 1:
        start = kept[-1]
        near, far = start + 1, min(start + longest, len(places) - 1)
        end = far
        while end > near:
            north, east = places[end, 0] - places[start, 0], places[end, 1] - places[start, 1]
            count, clear = 2 * max(abs(north), abs(east), 1), True
            for i in range(count):
                y, x = places[start, 0] + north * i / count, places[start, 1] + east * i / count
                for corner in range(4):
                    row, col = int(y + 0.99 * (corner & 1)), int(x + 0.99 * (corner >> 1))
                    tile = index[row >> bits, col >> bits]
                    clear &= toll[(tile * side + (row & side - 1)) * side + (col & side - 1)] > 0
                if not clear:
                    break
            near, far = (end, far) if clear else (near, end - 1)
            end = (near + far + 1) // 2
        kept.append(near)
    return np.array(kept)


@kernel
def mark(flags: np.ndarray, index: np.ndarray, side: int, places: np.ndarray, radius: float) -> None:
    """Set the flag of every node within `radius` steps of any of these places."""
    for i in range(len(places)):
        for r in range(-int(radius), int(radius) + 1):
            half, row = int(math.sqrt(radius * radius - r * r)), places[i, 0] + r
            col, end = places[i, 1] - half, places[i, 1] + half + 1
            while col < end:  # a row's nodes are consecutive within each tile
                first = (index[row // side, col // side] * side + row % side) * side + col % side
                count = min(end - col, side - col % side)
                for node in range(first, first + count):
                    flags[node] = True
                col += count
