"""Where one kind of vehicle can drive, kept up to date as open digs are put back."""

import copy
from typing import NamedTuple, Self

import numpy as np

from spadework.earthworks.planning.planner import kernels
from spadework.earthworks.planning.planner.lattice import Lattice, Part

MARGIN = 0.03  # metres on each side of a vehicle, for the error of the lattice


class Tree(NamedTuple):
    """The ways from one point to every node that has been reached."""

    root: np.ndarray
    cost: np.ndarray
    parent: np.ndarray


class Roads:
    def __init__(
        self,
        lattice: Lattice,
        fixed: np.ndarray,
        width: float,
        gradient: float,
        setbacks: tuple[float, float],
        cap: float,
    ) -> None:
        """`fixed` are the hazards that never change, and `setbacks` the distance from deep work and its
        depth."""
        self.lattice, self.radius, self.setbacks, self.cap = lattice, width / 2 + MARGIN, setbacks, cap
        self.base = np.where(lattice.inside & (lattice.gradient < gradient - 0.005), cap, 0).astype(
            np.float32
        )
        lattice.stamp(self.base, fixed, cap, *setbacks)
        self.room = self.base.copy()
        """For each node, the half-width of the widest vehicle that may pass it, up to `cap`."""
        self.trees: list[Tree] = []
        """The first grows from the gate."""

    def copy(self) -> Self:
        other = copy.copy(self)
        other.room, other.trees = self.room.copy(), copy.deepcopy(self.trees)
        return other

    def update(self, part: Part, digs: np.ndarray) -> None:
        """Make `digs` the open digs that bear on this part. Ground that was reached must stay open."""
        self.room[part] = self.base[part]
        self.lattice.stamp(self.room, digs, self.cap, *self.setbacks, part)
        for tree in self.trees:
            reached = np.isfinite(tree.cost.reshape(self.room.shape)[part])
            inner = np.zeros_like(reached)
            inner[1:-1, 1:-1] = (
                reached[2:, 1:-1] & reached[:-2, 1:-1] & reached[1:-1, 2:] & reached[1:-1, :-2]
            )
            kernels.spread(
                self.room, self.radius, tree.cost, tree.parent, self.lattice.where(part, reached & ~inner), -1
            )

    def grow(self, root: np.ndarray, goal: int = -1) -> Tree:
        """A tree from this point, over all that it reaches or until it gets to a node."""
        tree = Tree(root, np.full(self.room.size, np.inf, np.float32), np.full(self.room.size, -1, np.int32))
        seeds = self.entries(root[None])
        seeds = seeds[seeds >= 0]
        tree.cost[seeds] = 0
        kernels.spread(self.room, self.radius, tree.cost, tree.parent, seeds, goal)
        return tree

    def entries(self, points: np.ndarray, tree: Tree | None = None) -> np.ndarray:
        """For each point, the roomiest of the four nodes round it that is open (and in `tree`), or -1."""
        corners = np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)]) * 0.499 * self.lattice.spacing
        nodes = self.lattice.nodes(points[:, None] + corners)
        room = self.room.ravel()[nodes]
        if tree:
            room[np.isinf(tree.cost[nodes])] = 0
        best = nodes[np.arange(len(nodes)), room.argmax(axis=1)]
        return np.where(room.max(axis=1) >= self.radius, best, -1)

    def way(self, tree: Tree, point: np.ndarray) -> np.ndarray | None:
        """From a tree's root to a point, in straight legs."""
        (node,) = self.entries(point[None], tree)
        if node < 0 or not len(nodes := kernels.trace(self.room, self.radius, tree.parent, node)):
            return None
        return self._straightened(np.vstack([tree.root, self.lattice.points(nodes[::-1]), point]))

    def between(self, start: np.ndarray, end: np.ndarray) -> np.ndarray | None:
        if self._is_clear(start, end):
            return np.array([start, end])
        (goal,) = self.entries(end[None], self.trees[0])
        return self.way(self.grow(start, int(goal)), end)

    def _is_clear(self, start: np.ndarray, end: np.ndarray) -> bool:
        return kernels.is_clear(self.room, self.lattice.grid, self.radius, start, end)

    def _straightened(self, points: np.ndarray) -> np.ndarray:
        """Each leg goes to a far point in clear sight, found by halving."""
        kept = [0]
        while (start := kept[-1]) < len(points) - 1:
            near, far = start + 1, len(points) - 1
            if self._is_clear(points[start], points[far]):
                near = far
            while far - near > 1:
                middle = (near + far) // 2
                near, far = (middle, far) if self._is_clear(points[start], points[middle]) else (near, middle)
            kept.append(near)
        return points[kept]
