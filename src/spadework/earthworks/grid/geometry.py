"""A machine's footprints, sectors and moves as tables of tiles, shared by the simulator and the planner.

Arrays are indexed [row, col] and offsets are (row, col) from the machine's tile. A heading is one of 12
steps of 30°: heading 0 faces +col and heading 3 faces -row.
"""

import math
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache

import numpy as np

from spadework.earthworks.grid.machine import Machine
from spadework.utils.errors import InputError

TILE_SIZE = 0.6875
HEADINGS = 12
WHEEL_LIMIT = 2
WHEEL_STEP = math.radians(20)
DUMP_MARGIN = 2  # tiles between spoil and any dug tile
MAX_REACH = 60  # tiles
_EPSILON = 1e-9


class Action(IntEnum):
    """The benchmark's seven primitive actions, numbered from 0 in this order.

    `FORWARD`, `BACKWARD`, `TURN_A` and `TURN_B` (the base, or the wheels), `CABIN_RIGHT`, `CABIN_LEFT`, and
    `WORK`, which digs when the bucket is empty and dumps when it is loaded.
    """

    FORWARD = 0
    BACKWARD = 1
    TURN_A = 2  # tracked: base -1; wheeled: wheel +1
    TURN_B = 3  # tracked: base +1; wheeled: wheel -1
    CABIN_RIGHT = 4  # cabin -1
    CABIN_LEFT = 5  # cabin +1
    WORK = 6


@dataclass(frozen=True, eq=False)
class Geometry:
    """One machine's read-only tables. Equal machines and tile sizes share one, so it hashes by identity."""

    machine: Machine
    tile_size: float
    width: int
    length: int
    move: int
    min_reach: float
    max_reach: float
    corners: np.ndarray
    """[12, 4, 2]: all four must be on the site."""
    footprints: tuple[np.ndarray, ...]
    """[n, 2] per heading, in row-major order."""
    sectors: tuple[np.ndarray, ...]
    """[n, 2] per arm heading, in row-major order."""
    moves: np.ndarray
    """[base, wheel + 2, forward or backward, 3]: the (row, col) offset and the new base."""

    @property
    def wheeled(self) -> bool:
        return self.machine.kind == "wheeled"


def turn(points: np.ndarray, angle: float) -> np.ndarray:
    """Turn (row, col) points about the origin; positive angles take +col towards -row."""
    cos, sin = math.cos(angle), math.sin(angle)
    return np.asarray(points) @ np.array([[cos, sin], [-sin, cos]])


def facing(heading: float) -> np.ndarray:
    """The unit (row, col) vector of a heading."""
    return turn(np.array([0, 1]), heading * math.tau / HEADINGS)


def compass(heading: int) -> int:
    """A heading in degrees clockwise from north, which is -row."""
    return (90 - heading * 360 // HEADINGS) % 360


def wedge(heading: int, near: float, far: float, half_angle: float = 30) -> np.ndarray:
    """Offsets from `near` to `far` tiles away and within `half_angle`° of a heading, edges included."""
    tiles = square(math.floor(far + _EPSILON))
    distance = np.hypot(*tiles.T)
    ahead = tiles @ facing(heading) >= distance * math.cos(math.radians(half_angle)) - _EPSILON
    return tiles[ahead & (distance >= near - _EPSILON) & (distance <= far + _EPSILON)]


@lru_cache(maxsize=64)
def geometry(machine: Machine, tile_size: float, /) -> Geometry:
    width, length = (round(metres / tile_size) | 1 for metres in (machine.width, machine.length))
    move = max(1, round(machine.move / tile_size))
    near = (length + move) / 2 if machine.min_reach is None else machine.min_reach / tile_size
    far = near + move if machine.max_reach is None else machine.max_reach / tile_size
    if min(width, length) < 3:
        raise InputError(f"the machine must be at least 2 tiles ({2 * tile_size:g} m) wide and long")
    if max(far, length, width, move) > MAX_REACH:
        raise InputError(
            f"with tiles of {tile_size:g} m the machine's size or reach is over {MAX_REACH} tiles"
        )
    if far < near + 1:
        raise InputError(f"max_reach must be at least a tile past min_reach ({near * tile_size:.2f} m)")

    top, bottom, back, front = -(width // 2), width // 2 + 1, -(length // 2), length // 2 + 1
    box = np.array([(top, back), (bottom, back), (bottom, front), (top, front)])
    turned = np.stack([turn(box, h * math.tau / HEADINGS) for h in range(HEADINGS)])
    corners = (np.sign(turned) * np.ceil(np.abs(turned) - _EPSILON)).astype(int)
    footprints = tuple(_inside(quadrilateral) for quadrilateral in corners)
    body = max(np.hypot(*tiles.T).max() for tiles in footprints)
    if near <= body:
        raise InputError(f"min_reach must be over {body * tile_size:.2f} m, or the machine digs under itself")
    sectors = tuple(wedge(h, near, far) for h in range(HEADINGS))
    wheels = [wheel * (machine.kind == "wheeled") for wheel in range(-WHEEL_LIMIT, WHEEL_LIMIT + 1)]
    moves = np.array(
        [[[_move(h, w, way * move, width) for way in (1, -1)] for w in wheels] for h in range(HEADINGS)]
    )
    for table in (corners, moves, *footprints, *sectors):
        table.setflags(write=False)
    return Geometry(machine, tile_size, width, length, move, near, far, corners, footprints, sectors, moves)


def square(radius: int) -> np.ndarray:
    """Return the [n, 2] offsets within `radius` rows and columns, in row-major order."""
    return np.mgrid[-radius : radius + 1, -radius : radius + 1].reshape(2, -1).T


def _inside(corners: np.ndarray) -> np.ndarray:
    tiles = square(np.abs(corners).max())
    edges, spokes = np.roll(corners, -1, axis=0) - corners, tiles[:, None] - corners
    return tiles[(edges[:, 0] * spokes[..., 1] - edges[:, 1] * spokes[..., 0] > 0).all(axis=1)]


def _move(base: int, wheel: int, distance: int, width: int) -> np.ndarray:
    offset, angle = distance * facing(base), 0.0
    if wheel:
        radius = width / math.tan(wheel * WHEEL_STEP)
        centre, angle = radius * facing(base + HEADINGS / 4), distance / radius
        offset = centre - turn(centre, angle)
    row, col, turned = np.round(np.round([*offset, angle * HEADINGS / math.tau], 9)).astype(int)
    return np.array([row, col, (base + turned) % HEADINGS])
