"""One piece of a job, small enough to search: its window, what is wanted in it, and tries at it."""

import time

import numpy as np

from spadework.tasks.earthworks.planner import board as at
from spadework.tasks.earthworks.planner.beam import Outcome, beam
from spadework.tasks.earthworks.planner.settings import PlannerSettings
from spadework.tasks.earthworks.planner.weights import WEIGHTS
from spadework.tasks.earthworks.planner.window import Window
from spadework.tasks.earthworks.plans.replay import Pose

STATES = 2000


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
        self.window, self.pose, site, box = window, pose, window.roads.site, window.box
        self.state = window.state(heights)
        zone = site.target > 0
        misplaced = (~zone if zone.any() else site.target < 0) & ~((heights > 0) & ~wanted)
        window.put(at.WANTED, wanted & (site.target < 0))
        window.put(at.MISPLACED, misplaced)
        window.put(at.KEEP, keep)
        window.put(at.EXITS, exits)
        throw = window.roads.tables.min_reach + window.roads.tables.max_reach
        haul = _distance(keep[box], ~site.obstacles[box]) / throw
        window.board.haul[:] = window.lay(haul)
        soil = (wanted * (np.maximum(heights, 0) + (site.target < 0)))[box]
        self.root = np.zeros(1, at.NODE)
        self.root["parent"], self.root["pose"], self.root["wheel"] = -1, window.index(pose), pose[4]
        self.root["dump_arm"] = (pose[2] + pose[3]) % 12
        self.root["left"], self.root["soil"], self.root["haul"] = (
            wanted.sum(),
            soil.sum(),
            (soil * haul).sum(),
        )

    def solve(self, settings: PlannerSettings, seed: int, deadline: float, actions: float) -> list[np.void]:
        """The best line of nodes found. Tries go on, ever wider, until one finishes within `actions`."""
        digs = 3 + 2 * self.root["left"][0] / self.window.board.sizes["sector"]
        budget = settings.effort * STATES
        width = int(
            np.clip(budget / (2.5 * digs) / (self.window.words / 120) ** 0.5, 8, 256 * settings.effort)
        )
        outcomes: list[Outcome] = []
        for attempt in range(6):
            weights = WEIGHTS | {"travel": settings.travel_weight}
            if attempt:
                weights |= {"noise": 0.5, "seed": seed * 64 + attempt}
            outcomes.append(
                beam(self.window, self.state, self.root, weights, int(width * 1.3**attempt), deadline)
            )
            if outcomes[-1].done or time.monotonic() > deadline:
                break
        return min(outcomes, key=lambda each: each.merit).nodes


def _distance(sources: np.ndarray, ground: np.ndarray) -> np.ndarray:
    """Tiles from the nearest source, by way of `ground` where there is such a way."""
    distance, found, steps = np.zeros(sources.shape, np.float32), sources, 0
    for passable in (ground, True) if sources.any() else ():
        while True:
            grown = found.copy()
            grown[1:] |= found[:-1]
            grown[:-1] |= found[1:]
            across = grown.copy() if steps % 2 else found
            grown[:, 1:] |= across[:, :-1]
            grown[:, :-1] |= across[:, 1:]
            new = grown & passable & ~found
            if not new.any():
                break
            steps += 1
            if passable is True:
                beside = np.pad(distance, 1)
                nearby = np.maximum.reduce(
                    [beside[2:, 1:-1], beside[:-2, 1:-1], beside[1:-1, 2:], beside[1:-1, :-2]]
                )
                distance[new] = nearby[new] + 1
            else:
                distance[new] = steps
            found = found | new
    return distance
