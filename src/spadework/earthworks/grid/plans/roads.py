"""Where a machine may drive, stand and work on a site, as sets of tiles, with any clearances applied.

Each clearance becomes a *gate*: the tiles, as offsets from the machine, that must be free of pits and of
piles, and the places that structures close for good. Structures count as the whole tiles that they touch,
so an open gate is always safe by the true outlines. Sets of tiles are the boards of `sites.reach`.
"""

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from spadework.earthworks.grid.geometry import HEADINGS, WHEEL_LIMIT, Action, geometry
from spadework.earthworks.grid.machine import Machine
from spadework.earthworks.grid.site import Site, Start
from spadework.earthworks.grid.sites.reach import Poses, reach, stamp, widen

if TYPE_CHECKING:
    import shapely

EDGE_TILES = 6  # a machine this near the site's edge can leave
NO_GATE = -1
_AXES = HEADINGS // 2  # the outline is the same back to front


class Gate(NamedTuple):
    closed: int
    pit: np.ndarray
    pile: np.ndarray


class Edge(NamedTuple):
    """A move or a base turn. It needs a fit where it arrives, and a gate open at one end."""

    base: int
    down: int
    right: int
    new_base: int
    wheel: int
    action: int
    gate_before: int = NO_GATE
    gate_after: int = NO_GATE


class Roads:
    def __init__(self, site: Site, machine: Machine, start: Start) -> None:
        self.site, self.start = site, start
        self.tables = geometry(machine, site.tile_size)
        self.grid = reach(self.tables, site.shape)
        self.whole = self.grid.board(np.ones(site.shape, bool))
        self.edges = self._edges()
        self.gates: list[Gate] = []
        """With clearances, the first six are for standing at work, by `base % 6`."""
        self.arm_closed = [0] * HEADINGS
        """Per arm heading, the places with a structure between the machine and its sector."""
        self.no_dig = self.no_spoil = 0
        self.spoil_gap = np.zeros((0, 2), int)
        """The offsets at which a pile and a pit are too near."""
        if site.survey:
            self._add_clearances()

    def mask(self, board: int) -> np.ndarray:
        return self.grid.masks([board & self.whole])[0]

    def near(self, board: int, offsets: np.ndarray) -> int:
        """The places from which one of `offsets` is a tile of `board`."""
        if not (board and len(offsets)):
            return 0
        runs = self.grid.runs_of(-offsets)
        return stamp(widen(board, max(length for _, length in runs)), runs) & self.whole

    def around(self, mask: np.ndarray, tiles: int) -> np.ndarray:
        """A mask grown by so many rows and columns."""
        board = self.grid.board(mask)
        while tiles > 0:
            step = min(tiles, int(self.tables.max_reach))
            board = self.near(board, np.argwhere(np.ones((2 * step + 1,) * 2)) - step)
            tiles -= step
        return self.mask(board)

    def station_gate(self, base: int) -> int:
        return base % _AXES if self.gates else NO_GATE

    def pose(self, row: int, col: int, base: int) -> Poses:
        return [1 << row * self.grid.stride + col if base == each else 0 for each in range(HEADINGS)]

    def ground(self, heights: np.ndarray) -> tuple[Poses, list[int]]:
        """The poses that fit, and where each gate is open; the last gate, `NO_GATE`, always is."""
        pits, piles = self.grid.board(heights < 0), self.grid.board(heights > 0)
        closed = [
            gate.closed | self.near(pits, gate.pit) | self.near(piles, gate.pile) for gate in self.gates
        ]
        fits = self.grid.fitting(self.site.obstacles | (heights != 0))
        return fits, [self.whole & ~each for each in (*closed, 0)]

    def drive(self, ground: tuple[Poses, list[int]], poses: Poses, goal: int = 0) -> Poses:
        """Every pose that the machine can get to from `poses`, or enough of them to get to a `goal` tile."""
        fits, gates = ground
        found, fresh = list(poses), list(poses)
        leaving = [[edge for edge in self.edges if edge.base == base] for base in range(HEADINGS)]
        while any(fresh) and not any(each & goal for each in found):
            for base in range(HEADINGS):
                here, fresh[base] = fresh[base], 0
                for edge in leaving[base] if here else ():
                    by, going = edge.down * self.grid.stride + edge.right, here & gates[edge.gate_before]
                    arrived = (going << by if by >= 0 else going >> -by) & gates[edge.gate_after]
                    arrived &= fits[edge.new_base] & ~found[edge.new_base]
                    found[edge.new_base] |= arrived
                    fresh[edge.new_base] |= arrived
        return found

    def can_leave(self, heights: np.ndarray, row: int, col: int, base: int) -> bool:
        found = self.drive(self.ground(heights), self.pose(row, col, base), self.exits)
        return any(each & self.exits for each in found)

    @cached_property
    def goes_back(self) -> bool:
        """Whether the way out is the way in: on a drawing, unless the dig takes the ground at the start."""
        row, col, base, _ = self.start
        return bool(self.gates) and not (
            self.near(self.grid.board(self.site.target < 0), self.gates[base % _AXES].pit)
            & sum(self.pose(row, col, base))
        )

    @cached_property
    def exits(self) -> int:
        """The places where the machine has left the works."""
        if self.goes_back:
            return sum(self.pose(*self.start[:3]))
        # A machine too wide to get its centre that near the edge need only get as near as it can.
        margin = max(EDGE_TILES, self.tables.width // 2 + 2)
        inland = np.zeros(self.site.shape, bool)
        inland[margin + 1 : -margin - 1, margin + 1 : -margin - 1] = True
        if not self.site.survey:
            return self.grid.board(~inland)
        from spadework.earthworks.grid.plans.outlines import beyond_boundary

        around = np.mgrid[-margin : margin + 1, -margin : margin + 1].reshape(2, -1).T
        return self.grid.board(~inland) | self.near(self.grid.board(beyond_boundary(self.site)), around)

    def _edges(self) -> list[Edge]:
        edges = []
        for base in range(HEADINGS):
            if not self.tables.wheeled:
                edges += [
                    Edge(base, 0, 0, (base + way) % HEADINGS, 0, action)
                    for way, action in ((-1, Action.TURN_A), (1, Action.TURN_B))
                ]
            for wheel in (
                sorted(range(-WHEEL_LIMIT, WHEEL_LIMIT + 1), key=abs) if self.tables.wheeled else [0]
            ):
                for action in (Action.FORWARD, Action.BACKWARD):
                    down, right, new_base = self.tables.moves[base, wheel + WHEEL_LIMIT, action].tolist()
                    edges.append(Edge(base, down, right, new_base, wheel, action))
        return edges

    def _add_clearances(self) -> None:
        from spadework.earthworks.grid.plans import outlines
        from spadework.earthworks.grid.tiling.tiles import Grid

        assert self.site.survey is not None
        site, tables, margins = self.site, self.tables, self.site.survey.clearances
        drawn, tile = outlines.surroundings(site), site.tile_size
        obstacles = self.grid.board(site.obstacles)
        utilities = self.grid.board(Grid(site.shape, tile).touched(drawn.utilities))

        def tiles(shape: "shapely.Geometry", distance: float) -> np.ndarray:
            return outlines.tiles_near(shape, distance, tile)

        def walled(offsets: np.ndarray) -> int:
            (top, left), (bottom, right) = np.maximum(-offsets.min(axis=0), 0), offsets.max(axis=0)
            off_site = np.ones(site.shape, bool)
            off_site[top : max(site.shape[0] - bottom, 0), left : max(site.shape[1] - right, 0)] = False
            return self.near(obstacles, offsets) | self.grid.board(off_site)

        def gate(shape: "shapely.Geometry") -> Gate:
            closed = walled(tiles(shape, margins.track_to_structure))
            if utilities and not margins.cross_utilities:
                closed |= self.near(utilities, tiles(shape, margins.utility_buffer))
            return Gate(closed, tiles(shape, margins.track_to_pit), tiles(shape, 0))

        tail = tiles(outlines.centre(tables), margins.tail_radius(tables.machine))
        for base in range(_AXES):
            closed, pit, pile = gate(outlines.sweep(tables, base))
            self.gates.append(Gate(closed | walled(tail), pit, np.unique(np.vstack([pile, tail]), axis=0)))

        # A move and its reverse sweep the same ground, so they share a gate.
        known: dict[tuple[int, ...], int] = {}
        for i, (base, down, right, new_base, *_) in enumerate(self.edges):
            onward = base % _AXES, down, right, (new_base - base) % HEADINGS
            back = new_base % _AXES, -down, -right, (base - new_base) % HEADINGS
            shape = outlines.sweep(tables, base, down, right, new_base)
            if onward not in known and back not in known:
                known[onward] = len(self.gates)
                self.gates.append(gate(shape))
            index, at = (known[onward], (0, 0)) if onward in known else (known[back], (down, right))
            self.edges[i] = self.edges[i]._replace(
                **{"gate_before" if onward in known else "gate_after": index}
            )

            # The start was placed by true outlines, and may be nearer a structure than whole tiles allow.
            row, col = self.start[0] + at[0], self.start[1] + at[1]
            shape = outlines.placed(shape, *self.start[:2], tile)
            if 0 <= row < site.shape[0] and 0 <= col < site.shape[1] and not drawn.bars(shape, margins):
                closed = self.gates[index].closed & ~sum(self.pose(row, col, 0))
                self.gates[index] = self.gates[index]._replace(closed=closed)

        square = outlines.squares(np.zeros((1, 2)), tile)[0]
        self.arm_closed = [walled(tiles(outlines.approach(tables, arm), 0)) for arm in range(HEADINGS)]
        self.no_dig = self.grid.board(drawn.utility_tiles(site, margins.utility_buffer))
        self.no_spoil = self.no_dig
        if margins.spoil_to_structure:
            self.no_spoil |= walled(tiles(square, margins.spoil_to_structure))
        if margins.spoil_to_pit:
            self.spoil_gap = tiles(square, margins.spoil_to_pit)
