"""A rectangle of a site, laid out as the planes and tables that the compiled search reads."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from spadework.earthworks.grid.geometry import (
    DUMP_MARGIN,
    HEADINGS,
    WHEEL_LIMIT,
    Action,
    Geometry,
    facing,
    wedge,
)
from spadework.earthworks.grid.masks import row_runs
from spadework.earthworks.grid.planner import search_grid as sg
from spadework.earthworks.grid.planner.bit_planes import Planes
from spadework.earthworks.grid.planner.blocks import BLOCK
from spadework.earthworks.grid.planner.kernels import route
from spadework.earthworks.grid.planner.reachability import beyond_reach
from spadework.earthworks.grid.planner.search_grid import BfsScratch, SearchGrid
from spadework.earthworks.grid.planner.weights import OPEN, as_record
from spadework.earthworks.grid.plans.free_space import FreeSpace
from spadework.earthworks.grid.plans.replay import Pose

Box = tuple[slice, slice]
Goal = Pose | int | np.ndarray  # a pose, its index, or a mask of the site
_BAND_STEPS = (1, 1, 2, 2, 5, 4)  # tiles for the default machine, by turns along the axes and the diagonals
_DEFAULT_REACH = 13.5


class SiteMasks(NamedTuple):
    """Masks of a site that all its windows share."""

    no_room: np.ndarray
    """Per base: where obstacles or the site's edge leave no room for the machine."""
    inland: np.ndarray

    @classmethod
    def of(cls, space: FreeSpace) -> "SiteMasks":
        return cls(~space.boards.unpack(space.boards.free_poses(space.site.obstacles)), beyond_reach(space))


def span(tables: Geometry) -> int:
    """How far from its tile, in rows or columns, the machine's footprint goes."""
    return max(int(np.abs(footprint).max()) for footprint in tables.footprints)


class Window:
    def __init__(self, space: FreeSpace, masks: SiteMasks, box: Box, max_pile: int, tallest: int) -> None:
        self.space, self.box, site, tables = space, box, space.site, space.tables
        self.shape = rows, cols = site.target[box].shape
        self.inland = masks.inland[box]
        self.corner = np.array([box[0].start, box[1].start])
        pad = max(math.floor(tables.max_reach + 1e-9), tables.move + 1, span(tables))
        self.stride = stride = cols + pad
        shapes = [*tables.sectors, *tables.footprints, *_rings(tables)]
        runs = [_runs(shape, stride) for shape in shapes]
        longest = [int(each["length"].max()) for each in runs]

        guard = ((pad + 1) * stride // 64 + 9) // 8 * 8  # whole cache lines
        self.origin = guard * 64 + max(longest)
        used = -(-(max(longest) + rows * stride) // (64 * int(BLOCK))) * int(BLOCK)
        self.words = used + 2 * guard
        self.size = max(1.0, self.words / 128)
        """The effort of one state, where that of a 64 x 64 site is 1."""

        sizes = np.zeros(1, sg.SIZES)[0]
        sizes["stride"], sizes["origin"], sizes["max_pile"] = stride, self.origin, max_pile
        sizes["digits"] = self.digits = max(max_pile, tallest).bit_length()
        sizes["turns"] = 0 if tables.wheeled else 2
        sizes["dilated"], sizes["longest"] = sg.HEIGHT + self.digits, longest
        for first in (sg.SECTOR, sg.FOOTPRINT):
            sizes["longest"][first] = max(longest[first : first + HEADINGS])
        sizes["steps"] = _band_steps(tables, stride)
        middle = (tables.min_reach + tables.max_reach) / 2
        sizes["aims"] = [np.round(facing(arm) * middle) @ (stride, 1) for arm in range(HEADINGS)]
        sizes["sector"] = np.mean([len(sector) for sector in tables.sectors])
        sizes["reach"], sizes["move"] = tables.max_reach, tables.move

        words = _aligned(sizes["dilated"] + max(longest), self.words)
        self.grid = SearchGrid(
            Planes(words, np.uint64(guard), np.uint64(guard + used)),
            np.concatenate(runs),
            np.cumsum([0, *map(len, runs)]),
            np.array([_edges(tables, base, stride) for base in range(HEADINGS)], sg.EDGE),
            np.zeros(self.words * 64, np.float32),
            sizes,
            as_record(OPEN),
        )
        poses = self.words * 64 * HEADINGS
        self.bfs = BfsScratch(
            np.full(poses, -1, np.int32),
            np.empty(poses, np.int32),
            np.empty(poses, np.int8),
            np.empty(poses, np.int32),
            np.empty(poses, np.int32),
            np.full(self.words * 64, -1, np.int32),
        )

        self.put(sg.SITE, np.ones(site.shape, bool))
        self.put(sg.DUMPABLE, site.dumpable & ~site.obstacles)
        self.put(sg.ZONE, site.target > 0)
        # Near a side that cuts through the site, the window cannot see all that the rules would.
        self.drivable = self._inset(span(tables))
        words[sg.NO_ROOM : sg.NO_ROOM + HEADINGS] = ~self.pack(~masks.no_room[:, *box] & self.drivable)
        words[sg.NO_SETUP] = ~self.pack(self._inset(math.floor(tables.max_reach) + DUMP_MARGIN))

    def put(self, plane: int, mask: np.ndarray) -> None:
        """Fill a plane from a mask of the whole site."""
        self.grid.planes.words[plane] = self.pack(mask[self.box])

    def lay(self, values: np.ndarray) -> np.ndarray:
        """Flatten arrays of the window's shape, so that they have one entry for each bit of a plane."""
        (rows, cols), batch = self.shape, values.shape[:-2]
        padded = np.zeros((*batch, rows, self.stride), values.dtype)
        padded[..., :cols] = values
        flat = np.zeros((*batch, self.words * 64), values.dtype)
        flat[..., self.origin : self.origin + rows * self.stride] = padded.reshape(*batch, rows * self.stride)
        return flat

    def pack(self, masks: np.ndarray) -> np.ndarray:
        return np.packbits(self.lay(masks), axis=-1, bitorder="little").view(np.uint64)

    def state(self, heights: np.ndarray) -> np.ndarray:
        """Return the search's state, the planes from `TODO` on, for the whole site's heights."""
        heights, target = heights[self.box], self.space.site.target[self.box]
        digits = [(heights > 0) & (heights >> digit & 1 > 0) for digit in range(self.digits)]
        urgent = np.zeros(self.shape, bool)
        return self.pack(np.array([(target < 0) & (heights >= 0), heights < 0, heights > 0, urgent, *digits]))

    def heights(self, state: np.ndarray) -> np.ndarray:
        """The window's heights in a state."""
        rows, cols = self.shape
        bits = np.unpackbits(state.view(np.uint8), axis=-1, bitorder="little")
        bits = bits[:, self.origin : self.origin + rows * self.stride]
        planes = bits.reshape(-1, rows, self.stride)[..., :cols]
        piles = sum(digit.astype(np.int32) << n for n, digit in enumerate(planes[sg.HEIGHT - sg.TODO :]))
        return piles - planes[sg.DUG - sg.TODO]

    def index(self, pose: Pose) -> int:
        return int(self.origin + (pose[:2] - self.corner) @ (self.stride, 1)) * HEADINGS + pose[2]

    def tile(self, index: int) -> np.ndarray:
        """The (row, col) on the site of a pose's index."""
        return self.corner + divmod(index // HEADINGS - self.origin, self.stride)

    def pose(self, node: np.void) -> Pose:
        row, col = self.tile(int(node["pose"])).tolist()
        return row, col, int(node["pose"]) % HEADINGS, 0, int(node["wheel"])

    def drive(self, state: np.ndarray, pose: Pose, goal: Goal) -> tuple[list[int], list[Pose]] | None:
        """Return the actions that drive to a goal and each pose on the way, or None if there is no way."""
        if isinstance(goal, np.ndarray):
            self.put(sg.GOAL, goal)
        end = -1 if isinstance(goal, np.ndarray) else goal if isinstance(goal, int) else self.index(goal)
        index = route(self.grid, self.bfs, state, self.index(pose), pose[4], end)
        if index < 0:
            return None
        way = []
        while (parent := int(self.bfs.parent[index])) >= 0:
            way.append((self.grid.edges[parent % HEADINGS, self.bfs.edge[index]], self.tile(index)))
            index = parent
        actions, poses = [], [pose]
        for edge, (row, col) in reversed(way):
            steer = int(edge["wheel"]) - poses[-1][4]
            actions += [int(Action.TURN_A if steer > 0 else Action.TURN_B)] * abs(steer)
            actions.append(int(edge["action"]))
            poses.append((int(row), int(col), int(edge["base"]), pose[3], int(edge["wheel"])))
        return actions, poses

    def _inset(self, margin: int) -> np.ndarray:
        mask, (rows, cols) = np.zeros(self.shape, bool), self.space.site.shape
        top, left = (margin if side.start else 0 for side in self.box)
        bottom = self.shape[0] - (margin if self.box[0].stop < rows else 0)
        right = self.shape[1] - (margin if self.box[1].stop < cols else 0)
        mask[top : max(bottom, 0), left : max(right, 0)] = True
        return mask


def _edges(tables: Geometry, base: int, stride: int) -> list[tuple[int, ...]]:
    """The `EDGE` records of each base turn and each move from one heading."""
    turns = () if tables.wheeled else ((-1, Action.TURN_A), (1, Action.TURN_B))
    edges: list[tuple[int, ...]] = [(0, (base + way) % HEADINGS, 0, action) for way, action in turns]
    for wheel in sorted(range(-WHEEL_LIMIT, WHEEL_LIMIT + 1), key=abs) if tables.wheeled else [0]:
        for action in (Action.FORWARD, Action.BACKWARD):
            down, right, new_base = tables.moves[base, wheel + WHEEL_LIMIT, action].tolist()
            edges.append((down * stride + right, new_base, wheel, action))
    return edges


@lru_cache(maxsize=16)
def _rings(tables: Geometry) -> tuple[np.ndarray, np.ndarray]:
    """Return the offsets that the arm reaches at any heading, and the middle band of those."""
    near, far = tables.min_reach, tables.max_reach
    inset = min((far - near) / 6, (far - near - 1) / 2)
    return wedge(0, near, far, 180), wedge(0, near + inset, far - inset, 180)


def _aligned(planes: int, words: int) -> np.ndarray:
    """Zeros that start on a cache line, which makes a pass over a plane a quarter faster."""
    buffer = np.zeros(planes * words + 8, np.uint64)
    return buffer[-buffer.ctypes.data // 8 % 8 :][: planes * words].reshape(planes, words)


def _runs(tiles: np.ndarray, stride: int) -> np.ndarray:
    offsets, lengths = row_runs(tiles, stride)
    runs = np.zeros(len(offsets), sg.RUN)
    runs["offset"], runs["length"] = offsets, lengths
    runs["bits"] = np.uint64(2**64 - 1) >> np.maximum(64 - runs["length"], 0).astype(np.uint64)
    return runs


def _band_steps(tables: Geometry, stride: int) -> list[tuple[int, int]]:
    steps = [max(1, round(step * tables.max_reach / _DEFAULT_REACH)) for step in _BAND_STEPS]
    steps[0] = 1  # or the first band would have holes
    return [(n * (stride + 1), n * (stride - 1)) if i % 2 else (n, n * stride) for i, n in enumerate(steps)]
