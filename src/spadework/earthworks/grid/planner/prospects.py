"""What can be known without a search: where to start, which work is in reach, and why any is left."""

import operator
from functools import reduce

import numpy as np

from spadework.core.errors import InputError
from spadework.earthworks.grid.geometry import HEADINGS
from spadework.earthworks.grid.machine import Machine
from spadework.earthworks.grid.plans.plan import BUDGET_SPENT, NEAR_UTILITY, NOWHERE_TO_DUMP, OUT_OF_REACH
from spadework.earthworks.grid.plans.replay import Pose, unfinished_tiles
from spadework.earthworks.grid.plans.roads import Roads
from spadework.earthworks.grid.site import Site
from spadework.earthworks.grid.sites.reach import Poses
from spadework.earthworks.grid.sites.starts import start_for

_SPOTS = 8  # walled-off regions that are tried
_BAY = 3  # in reaches: the radius of the tightest inward curve of a pit that is not a dead end
_NOTCH = 2  # in sectors: a smaller bay is dug from outside it


def roads_for(site: Site, machine: Machine, seed: int) -> Roads:
    """With the site's start or, where clearances hem that in, the nearest from which work can begin."""
    roads = Roads(site, machine, start_for(site, machine, seed))
    if not site.survey:
        return roads
    work = unfinished_tiles(site, site.heights)
    if (in_reach(roads, site.heights, (*roads.start, 0)) & work).any():
        return roads
    fits, gates = roads.ground(site.heights)
    free = roads.grid.masks([fit & gates[roads.station_gate(base)] for base, fit in enumerate(fits)])
    if not free.any():
        raise InputError("no room for the machine: nowhere on the site can it stand within the clearances")
    rows, cols = np.ogrid[: site.shape[0], : site.shape[1]]
    distance = np.hypot(rows - roads.start[0], cols - roads.start[1])
    if site.start is not None:
        free &= distance <= roads.tables.length
    for _ in range(_SPOTS):
        if not (poses := np.argwhere(free)).size:
            break
        base, row, col = poses[np.argmin(distance[poses[:, 1], poses[:, 2]])].tolist()
        if (in_reach(roads, site.heights, (row, col, base, 0, 0)) & work).any():
            return Roads(site, machine, (row, col, base, roads.start[3]))
        free &= ~roads.grid.masks(roads.drive((fits, gates), roads.pose(row, col, base)))
    return roads


def in_reach(
    roads: Roads, heights: np.ndarray, pose: Pose, within: np.ndarray | None = None, barred: int = 0
) -> np.ndarray:
    """The tiles that the arm could get to were every pile gone, in sectors with no tile of `barred`."""
    fits, gates = roads.ground(np.minimum(heights, 0))
    area = roads.whole if within is None else roads.grid.board(within)
    poses = roads.drive(([fit & area for fit in fits], gates), roads.pose(*pose[:3]))
    return _covered(roads, poses, gates, barred)


def in_reach_now(roads: Roads, heights: np.ndarray, pose: Pose) -> np.ndarray:
    """The tiles that the arm can get to with every pile left where it is."""
    ground = roads.ground(heights)
    return _covered(roads, roads.drive(ground, roads.pose(*pose[:3])), ground[1])


def beyond_reach(roads: Roads) -> np.ndarray:
    """The tiles that can only be dug from ground that is itself to be dug, or from a dead end.

    With clearances, a courtyard or an inner corner soon fills with spoil and has no room to move it aside.
    So it counts as part of its pit, and the work round it comes first.
    """
    pit = roads.site.target < 0
    if roads.site.survey:
        bays = _bays(pit, _BAY * roads.tables.max_reach, _NOTCH * len(roads.tables.sectors[0]))
        if bays.any() and _can_drive_round(roads, pit | bays):  # or a bay may be the way back
            pit |= bays
    fits, gates = roads.ground(-pit.astype(int))
    # Only the largest stretch of ground counts: the pit makes islands of courtyards and corners.
    largest, untried = [0] * HEADINGS, fits
    for _ in range(_SPOTS):
        if _size(untried) <= _size(largest):
            break
        base = max(range(HEADINGS), key=lambda each: untried[each].bit_count())
        places = np.argwhere(roads.mask(untried[base]))
        row, col = places[len(places) // 2].tolist()
        found = roads.drive((fits, gates), roads.pose(row, col, base))
        largest, untried = (
            max(largest, found, key=_size),
            [a & ~b for a, b in zip(untried, found, strict=True)],
        )
    return pit & ~_covered(roads, largest, gates)


def _bays(pits: np.ndarray, radius: float, notch: int) -> np.ndarray:
    """The patches of over `notch` tiles that a disc cannot touch as it rolls round any one pit."""
    from scipy.ndimage import distance_transform_edt, find_objects, label

    margin, bays = int(radius) + 2, np.zeros_like(pits)
    numbered = label(pits, np.ones((3, 3)))[0]
    for number, box in enumerate(find_objects(numbered), 1):
        centres = distance_transform_edt(~np.pad(numbered[box] == number, margin)) > radius
        bays[box] |= distance_transform_edt(~centres)[margin:-margin, margin:-margin] > radius
    patches = label(bays & ~pits)[0]
    return (patches > 0) & (np.bincount(patches.ravel()) > notch)[patches]


def _can_drive_round(roads: Roads, pit: np.ndarray) -> bool:
    """Whether most of the ground beside a pit can still be driven to from the start once it is dug."""
    start, dug = roads.pose(*roads.start[:3]), roads.ground(-pit.astype(int))
    before = roads.drive(roads.ground(np.zeros(pit.shape, int)), start)
    return _size(roads.drive(dug, start)) > 0.75 * _size([a & b for a, b in zip(before, dug[0], strict=True)])


def _size(poses: Poses) -> int:
    return sum(each.bit_count() for each in poses)


def _covered(roads: Roads, poses: Poses, gates: list[int], barred: int = 0) -> np.ndarray:
    """The tiles in a sector of any of these poses and, for work on a surveyed site, in sight of it."""
    site, sectors = roads.site, roads.tables.sectors
    open_poses = [each & gates[roads.station_gate(base)] for base, each in enumerate(poses)]
    stations = reduce(operator.or_, open_poses)
    places = [
        stations & ~roads.arm_closed[arm] & ~roads.near(barred, sectors[arm]) for arm in range(HEADINGS)
    ]
    covered = roads.mask(
        reduce(operator.or_, (roads.near(places[arm], -sectors[arm]) for arm in range(HEADINGS)))
    )
    if not site.survey:
        return covered

    obstacles, plain = roads.grid.board(site.obstacles), 0
    for each, sector in zip(places, sectors, strict=True):
        plain |= roads.near(each & ~roads.near(obstacles, sector), -sector)
    hidden = np.argwhere(covered & ~roads.mask(plain) & (site.to_dig | site.to_move))
    for each, sector in zip(places, sectors, strict=True):
        standing = roads.mask(each)
        for offset in sector if len(hidden) else ():
            origins = hidden - offset
            seen = ((origins >= 0) & (origins < site.shape)).all(axis=1)
            seen[seen] = standing[tuple(origins[seen].T)]
            ray = np.round(np.linspace(0, offset, 4 * np.abs(offset).sum())).astype(int)
            seen[seen] = ~site.obstacles[tuple((origins[seen, None] + ray).T)].any(axis=0)
            hidden = hidden[~seen]
    covered[tuple(hidden.T)] = False
    return covered


def spoil_ground(roads: Roads) -> np.ndarray:
    """Where soil may be left for good."""
    site = roads.site
    zone = site.target > 0
    return (
        site.dumpable
        & ~site.obstacles
        & (zone if zone.any() else site.target == 0)
        & ~roads.mask(roads.no_spoil)
    )


def _soil(site: Site, heights: np.ndarray) -> np.ndarray:
    """The units that each unfinished tile has still to give up."""
    return unfinished_tiles(site, heights) * (np.maximum(heights, 0) + (site.target < 0))


def reasons(
    roads: Roads, heights: np.ndarray, pose: Pose, max_pile: int, timed_out: bool
) -> dict[str, np.ndarray]:
    """The unfinished tiles, by what stands in the way as the plan leaves the site. None is a proof."""
    site = roads.site
    left = unfinished_tiles(site, heights)
    if not left.any():
        return {}
    reached = in_reach(roads, heights, pose)
    barred = roads.no_dig & roads.grid.board(left & (site.target < 0))
    by_utility = (site.target < 0) & (
        roads.mask(barred) | reached & ~in_reach(roads, heights, pose, None, barred)
    )

    margin = np.mgrid[-2:3, -2:3].reshape(2, -1).T
    pit = roads.mask(roads.near(roads.grid.board(heights < 0), np.vstack([margin, roads.spoil_gap])))
    room = spoil_ground(roads) & reached & (heights == 0) & ~pit
    cramped = np.full(site.shape, room.sum() * max_pile < _soil(site, heights)[reached & ~by_utility].sum())
    if not timed_out:  # no patch of room that one swing of the arm could get to
        patches = roads.grid.board(room) & ~roads.near(roads.grid.board(~room), margin // 2)
        throw = np.argwhere(np.ones((2 * int(roads.tables.max_reach) + 1,) * 2)) - int(roads.tables.max_reach)
        cramped |= ~roads.mask(roads.near(patches, throw))

    found = {}
    causes = {NEAR_UTILITY: by_utility, OUT_OF_REACH: ~reached, NOWHERE_TO_DUMP: cramped, BUDGET_SPENT: left}
    for reason, mask in causes.items():
        if (left & mask).any():
            found[reason], left = np.argwhere(left & mask), left & ~mask
    return found
