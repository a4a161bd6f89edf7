"""One piece of a job, small enough to search: its window filled with what is wanted there."""

import numpy as np

from spadework.tasks.earthworks.geometry import HEADINGS
from spadework.tasks.earthworks.planner import board as at
from spadework.tasks.earthworks.planner.prospects import soil
from spadework.tasks.earthworks.planner.window import Window
from spadework.tasks.earthworks.plans.replay import Pose

_LAYERS_PER_REACH = 4.5


class Piece:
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
        zone = site.target > 0
        window.put(at.WANTED, wanted & (site.target < 0))
        window.put(at.MISPLACED, (~zone if zone.any() else site.target < 0) & (wanted | (heights <= 0)))
        window.put(at.KEEP, keep)
        window.put(at.EXITS, exits)

        inland = window.inland
        depth = _distance(~inland, inland) - _distance(inland, ~inland)
        levels = (np.arange(at.LAYERS) - at.SHORE) * tables.max_reach / _LAYERS_PER_REACH
        layers = (depth > levels[:, None, None]) & inland.any()
        window.board.planes.words[at.LAYER : at.LAYER + at.LAYERS] = window.pack(layers)

        haul = _distance(keep[box], ~site.obstacles[box]) / (tables.min_reach + tables.max_reach)
        window.board.haul[:] = window.lay(haul)
        units = (soil(site, heights) * wanted)[box]

        self.root = root = np.zeros(1, at.NODE)
        root["parent"], root["pose"], root["wheel"] = -1, window.index(pose), pose[4]
        root["dump_arm"], root["ahead"], root["record"] = (pose[2] + pose[3]) % HEADINGS, 1e9, np.inf
        root["left"], root["soil"], root["haul"] = wanted.sum(), units.sum(), (units * haul).sum()

        sector = window.board.sizes["sector"]
        self.wide = bool((layers[at.SHORE] & wanted[box]).sum() > sector / 4 or wanted.sum() > 6 * sector)
        """Whether the order of the digs needs care."""
        self.cramped = bool((layers[at.SHORE + 3] & wanted[box]).sum() > sector / 2)
        """Whether much of the soil must be moved twice."""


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
