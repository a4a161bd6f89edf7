"""Beam search in one window. A step is one dig or lift, with its drive and its dump.

Nodes compete with those that have cost about as much so far. Were they grouped by their number of steps,
a dig of one nearby tile would always beat the long drive that is needed sooner or later.
"""

import time
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from spadework.tasks.earthworks.geometry import HEADINGS, Action
from spadework.tasks.earthworks.planner import board as at
from spadework.tasks.earthworks.planner.expand import OPTION, Desk
from spadework.tasks.earthworks.planner.kernels import assess_all, expand_all
from spadework.tasks.earthworks.planner.weights import record
from spadework.tasks.earthworks.planner.window import Window
from spadework.tasks.earthworks.plans.replay import Pose

CHILDREN = 24  # of each node
ASSESSED = 1.5  # children whose trouble is found, for each that is kept
MEMORY = 24  # rounds for which a state is kept for its children
PATIENCE = 40  # rounds without progress
_ROWS = np.dtype((np.void, at.NODE.itemsize))  # NumPy copies these far faster than records


class Outcome(NamedTuple):
    nodes: list[np.void]
    """From the root to the best node found."""
    assessed: int
    """The number of states looked at, which is what effort counts."""

    @property
    def done(self) -> bool:
        return self.merit[:2] == (False, 0)

    @property
    def merit(self) -> tuple[bool, float, float]:
        """Lower is better."""
        last = self.nodes[-1]
        return not last["way_out"], float(last["left"]), float(last["cost"])


def beam(
    window: Window, state: np.ndarray, root: np.ndarray, weights: dict[str, Any], width: int, deadline: float
) -> Outcome:
    board, stage = window.board._replace(weights=record(weights)), max(1.0, weights["travel"])
    assessed, pieces = int(ASSESSED * width) + 1, _pieces(window)
    states = np.zeros((MEMORY * assessed, *state.shape), np.uint64)
    children = np.zeros(CHILDREN * (width + 1), at.NODE)
    states[0] = state
    waiting: dict[int, list[np.ndarray]] = defaultdict(list, {0: [root]})
    rounds: list[np.ndarray] = []
    seen: set[int] = set()
    best, looked, lowest, stalled = None, 0, np.inf, 0

    while waiting and stalled < PATIENCE and not (best and time.monotonic() > deadline):
        nodes = _join(waiting.pop(min(waiting)))
        bound = best.merit[2] if best and best.done else np.inf
        remembered = nodes["parent"] // assessed > len(rounds) - MEMORY
        nodes = _pick(nodes, np.flatnonzero(remembered & _may_beat(nodes, bound, window)))
        nodes = _promising(nodes, seen, assessed)
        if not len(nodes):
            continue
        nodes["slot"] = len(rounds) * assessed + np.arange(len(nodes))
        assess_all(board, pieces, states, nodes, root.copy())
        rounds.append(nodes)
        looked += len(nodes)

        leader = nodes[np.lexsort((nodes["cost"], nodes["left"], -nodes["way_out"]))[0]]
        if best is None or Outcome([leader], 0).merit < best.merit:
            line = [leader]
            while (parent := line[-1]["parent"]) >= 0:
                line.append(rounds[parent // assessed][parent % assessed])
            best = Outcome(line[::-1], 0)
        to_come = np.where(
            (nodes["left"] > 0) | (nodes["way_out"] == 0), nodes["ahead"] + nodes["trouble"], np.inf
        )
        order = np.argsort(nodes["cost"] + to_come, kind="stable")[: min(width, np.isfinite(to_come).sum())]
        stalled += 1
        if not len(order):
            continue
        if len(rounds) > 1 and to_come.min() < lowest - 0.05:
            lowest, stalled = to_come.min(), 0

        nodes = _pick(nodes, order)
        seen.update(_keys(nodes))
        each = min(len(children) // len(nodes), CHILDREN * 16)
        desk = Desk(
            np.zeros((2, each), OPTION), pieces, np.zeros(at.HALOS + 1), np.zeros(HEADINGS), root.copy()
        )
        found = children[: expand_all(board, window.trail, desk, states, nodes, children, each)]
        stages = (found["cost"] / stage).astype(int)
        for each_stage in np.unique(stages).tolist():
            waiting[each_stage].append(_pick(found, np.flatnonzero(stages == each_stage)))
    assert best is not None
    return best._replace(assessed=looked)


def actions_of(
    window: Window, state: np.ndarray, pose: Pose, nodes: list[np.void]
) -> tuple[list[int], Pose, np.ndarray]:
    """The actions that play a line of nodes from its root, and the pose and the state that they end in."""
    actions: list[int] = []
    states = state[None].copy()
    for node in nodes[1:]:
        way = window.drive(states[0], pose, int(node["pose"]))
        assert way is not None
        actions += way[0]
        row, col, base, cabin, wheel = way[1][-1]
        for arm in (int(node["dig_arm"]), int(node["dump_arm"])):
            turns = (arm - base - cabin + HEADINGS // 2) % HEADINGS - HEADINGS // 2
            actions += [int(Action.CABIN_LEFT if turns > 0 else Action.CABIN_RIGHT)] * abs(turns)
            actions.append(int(Action.WORK))
            cabin = (cabin + turns) % HEADINGS
        pose, step = (row, col, base, cabin, wheel), np.array([node], at.NODE)
        assess_all(window.board, _pieces(window), states, step, step.copy())
    return actions, pose, states[0]


def _may_beat(nodes: np.ndarray, bound: float, window: Window) -> np.ndarray:
    return nodes["cost"] + np.ceil(nodes["left"] / (window.board.sizes["sector"] + 1)) < bound


def _promising(nodes: np.ndarray, seen: set[int], count: int) -> np.ndarray:
    """The best by rank, with no twins and no state that an earlier round has had."""
    order = np.argsort(nodes["rank"], kind="stable")[: 8 * count]
    nodes = _pick(nodes, order[np.sort(np.unique(nodes["twin_key"][order], return_index=True)[1])])
    return _pick(nodes, np.flatnonzero([key not in seen for key in _keys(nodes)])[:count])


def _keys(nodes: np.ndarray) -> list[int]:
    return (
        nodes["work_key"] * np.uint64(3) + nodes["pile_key"] + nodes["pose"].view(np.uint64) // 12
    ).tolist()


def _pick(nodes: np.ndarray, which: np.ndarray) -> np.ndarray:
    return nodes.view(_ROWS)[which].view(at.NODE)


def _join(groups: list[np.ndarray]) -> np.ndarray:
    return np.concatenate([nodes.view(_ROWS) for nodes in groups]).view(at.NODE)


def _pieces(window: Window) -> np.ndarray:
    return np.zeros(int(np.diff(window.board.shapes[: HEADINGS + 1]).max()), np.uint64)
