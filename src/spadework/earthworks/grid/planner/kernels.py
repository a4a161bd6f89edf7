"""The entry points from Python into the compiled search."""

from collections.abc import Callable

import numpy as np

from spadework.earthworks.grid.planner import search_grid as sg
from spadework.earthworks.grid.planner.bit_planes import copy, has
from spadework.earthworks.grid.planner.compiling import entry_point
from spadework.earthworks.grid.planner.dead_end_penalty import find_penalty
from spadework.earthworks.grid.planner.expand import expand
from spadework.earthworks.grid.planner.navigation import bfs_reset, bfs_start, bfs_step, find_blocked
from spadework.earthworks.grid.planner.rules import dig, dump, find_free, load_state
from spadework.earthworks.grid.planner.search_grid import BfsScratch, ExpandScratch, SearchGrid
from spadework.utils.kernels import sources_hash

EXPLORE_EVERY = 16  # one node in so many also looks far afield


def _compile(sources: int) -> tuple[Callable[..., int], ...]:
    """Numba's cache watches this file alone, but also what a closure holds: here, a hash of the others."""

    @entry_point
    def expand_all(
        grid: SearchGrid,
        bfs: BfsScratch,
        scratch: ExpandScratch,
        states: np.ndarray,
        nodes: np.ndarray,
        out: np.ndarray,
        each: int,
    ) -> int:
        """Write up to `each` children of every node. Returns how many in all."""
        made = sources * 0
        for i in range(len(nodes)):
            children = out[made : made + each]
            made += expand(grid, bfs, scratch, states[i], nodes[i], children, i % EXPLORE_EVERY == 0)
        return made

    @entry_point
    def assess_all(
        grid: SearchGrid, landed: np.ndarray, states: np.ndarray, nodes: np.ndarray, spare: np.ndarray
    ) -> int:
        """Turn each parent's state in `states` into its node's, and find the node's penalty."""
        planes = grid.planes
        for i in range(len(nodes)):
            node, state = nodes[i], states[i]
            load_state(grid, state)
            if node.parent >= 0:
                spare[0] = node  # its sums are made already
                load = dig(grid, spare[0])
                find_free(grid)
                dump(grid, spare[0], load, landed)
            find_penalty(grid, node)
            if node.heuristic + node.penalty < node.best_estimate - grid.weights.progress:
                node.best_estimate, node.idle = node.heuristic + node.penalty, 0
            else:
                node.idle += 1
            copy(planes, state, planes.words[sg.TODO :])
        return len(nodes) + sources * 0

    @entry_point
    def route(grid: SearchGrid, bfs: BfsScratch, state: np.ndarray, pose: int, wheel: int, goal: int) -> int:
        """Drive to the pose `goal` or, if that is negative, the nearest in the plane `GOAL`.

        Returns the pose reached, or -1. `bfs.parent` and `bfs.edge` lead back from it.
        """
        load_state(grid, state)
        find_blocked(grid, sg.PILES)
        bfs_start(bfs, pose)
        head, tail, found = np.int64(sources * 0), np.int64(1), -1
        while head < tail and found < 0:
            for i in range(head, tail):
                here = np.int64(bfs.queue[i])
                if here == goal or (goal < 0 and has(grid.planes, sg.GOAL, here // 12)):
                    found = int(here)
                    break
            else:
                head, tail = bfs_step(grid, bfs, head, tail, wheel)
        bfs_reset(bfs, tail)
        return found

    return expand_all, assess_all, route


expand_all, assess_all, route = _compile(sources_hash(__file__))
