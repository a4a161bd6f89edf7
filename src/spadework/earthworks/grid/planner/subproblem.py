"""A part of a site's work that is small enough to search: its window filled with what is wanted there."""

import numpy as np

from spadework.earthworks.grid.geometry import HEADINGS
from spadework.earthworks.grid.planner import search_grid as at
from spadework.earthworks.grid.planner.window import Window
from spadework.earthworks.grid.plans.replay import Pose

_LAYERS_PER_REACH = 4.5


class Subproblem:
    def __init__(
        self,
        window: Window,
        heights: np.ndarray,
        pose: Pose,
        wanted: np.ndarray,
        exits: np.ndarray,
        keep: np.ndarray,
    ) -> None:
        """Masks are of the whole site: the tiles to finish, the places to leave by, and ground for spoil."""
        site, tables, box = window.roads.site, window.roads.tables, window.box
        self.window, self.pose, self.state = window, pose, window.state(heights)
        self.heights, self.to_dig, self.exits, self.keep = heights, wanted & (site.target < 0), exits, keep
        zone = site.target > 0
        self.misplaced = (~zone if zone.any() else site.target < 0) & (wanted | (heights <= 0))
        window.put(at.WANTED, self.to_dig)
        window.put(at.EXITS, exits)

        inland = window.inland
        depth = _distance(~inland, inland) - _distance(inland, ~inland)
        levels = (np.arange(at.LAYERS) - at.SHORE) * tables.max_reach / _LAYERS_PER_REACH
        layers = (depth > levels[:, None, None]) & inland.any()
        window.grid.planes.words[at.LAYER : at.LAYER + at.LAYERS] = window.pack(layers)

        self.root = root = np.zeros(1, at.NODE)
        root["pose"], root["wheel"] = window.index(pose), pose[4]
        root["dump_arm"], root["left"] = (pose[2] + pose[3]) % HEADINGS, wanted.sum()
        self.aim(root, heights)

        sector = window.grid.sizes["sector"]
        self.wide = bool((layers[at.SHORE] & wanted[box]).sum() > sector / 4 or wanted.sum() > 6 * sector)
        """Whether the order of the digs needs care."""
        self.cramped = bool((layers[at.SHORE + 3] & wanted[box]).sum() > sector / 2)
        """Whether much of the soil must be moved twice."""
        self.long = bool(self.cramped or wanted.sum() > 24 * sector)
        """Whether a plan has so many steps that a try is likely to go wrong somewhere."""

    def heights_in(self, state: np.ndarray) -> np.ndarray:
        heights = self.heights.copy()
        heights[self.window.box] = self.window.heights(state)
        return heights

    def work(self, heights: np.ndarray) -> np.ndarray:
        return (self.to_dig & (heights >= 0)) | (self.misplaced & (heights > 0))

    def aim(self, root: np.ndarray, heights: np.ndarray, lane: np.ndarray | None = None) -> None:
        """Set what the search is after, and a root's sums to match. Piles in a `lane` count as work."""
        window, box = self.window, self.window.box
        site, tables = window.roads.site, window.roads.tables
        misplaced, keep, room, ground = self.misplaced, self.keep, self.keep, ~site.obstacles
        if lane is not None:  # soil must go round the piles, to a patch that is still bare
            misplaced, keep = misplaced | lane, keep & ~lane
            room = ~window.roads.around(~keep | (heights > 0) | window.roads.around(heights < 0, 2), 2)
            ground = ground & ~(keep & (heights > 0))
        window.put(at.LANE, misplaced & ~self.misplaced)
        window.put(at.MISPLACED, misplaced)
        window.put(at.KEEP, keep)
        haul = _distance(room[box], ground[box]) / (tables.min_reach + tables.max_reach)
        window.grid.haul[:] = window.lay(haul)
        units = ((self.to_dig & (heights >= 0)) + np.maximum(heights, 0) * misplaced)[box]
        root["soil"], root["haul"] = units.sum(), (units * haul).sum()
        root["ahead"], root["record"], root["idle"] = 1e9, np.inf, 0


def _distance(sources: np.ndarray, ground: np.ndarray) -> np.ndarray:
    """Tiles from the nearest source by way of `ground`; other tiles are one more than a neighbour."""
    distance, found, steps = np.zeros(sources.shape, np.float32), sources, 0
    while (new := _grown(found, steps) & ground & ~found).any():
        steps += 1
        distance[new], found = steps, found | new
    while (new := _grown(found, 0) & ~found).any():
        padded = np.pad(distance, 1)
        beside = padded[2:, 1:-1], padded[:-2, 1:-1], padded[1:-1, 2:], padded[1:-1, :-2]
        distance[new], found = np.maximum.reduce([each[new] for each in beside]) + 1, found | new
    return distance


def _grown(mask: np.ndarray, step: int) -> np.ndarray:
    """By a cross and a square in turn, which makes an octagon."""
    grown = mask.copy()
    grown[1:] |= mask[:-1]
    grown[:-1] |= mask[1:]
    across = grown.copy() if step % 2 else mask
    grown[:, 1:] |= across[:, :-1]
    grown[:, :-1] |= across[:, 1:]
    return grown
