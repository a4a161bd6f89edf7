"""The scripted expert of all 256 tasks. It reads a batch of observations and has no memory."""

import numpy as np

from spadework.core.task import Controller, Step
from spadework.tasks.compose.elements import AXES, COMPOSE, OBJECTIVES, OBJECTS, OBSTACLES, ROBOTS
from spadework.tasks.compose.sim import layout as at
from spadework.tasks.compose.sim.robots import REACH, jacobians

GAIN = 1.1  # a joint covers most of its offset in a step
HOVER = 0.05  # above the handle
CLEARANCE = 0.03  # over walls and rims
_REST, _HANDLE, _WIDTH = np.array([at.SHAPES[name][1:] for name in OBJECTS]).T
_TOP = np.array([at.FIXTURE_TOP[name] for name in OBJECTIVES])
_REACH = np.array([REACH[name] for name in ROBOTS])


def controllers(expert_noise: float, medium_noise: float) -> dict[str, Controller]:
    """The kinds of data. `mixed` plays each episode as `expert`, `medium` or random, with equal chances."""
    noise = np.array([expert_noise, medium_noise, 0])

    def act(now: Step, kind: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        kind = np.where(kind < 0, rng.integers(3, size=len(kind)), kind)
        actions = expert(now.observation[""])
        actions += noise[kind, None] * rng.standard_normal(actions.shape)
        actions[kind == 2] = rng.uniform(-1, 1, actions[kind == 2].shape)
        return actions.clip(-1, 1), kind

    return {name: Controller(act, kind) for name, kind in (("expert", 0), ("medium", 1), ("mixed", -1))}


def expert(observations: np.ndarray) -> np.ndarray:
    """[n, 52] to [n, 4]: clear the obstacle, hover, descend and close; then carry, and lower or let go."""
    robot, shape, obstacle, objective = (observations[:, COMPOSE.one_hot(axis)].argmax(1) for axis in AXES)
    body, thing = observations[:, COMPOSE.block("robot")], observations[:, :3].astype(float)
    hand, gap = body[:, 6:9].astype(float), body[:, 9:].sum(1)
    goal = observations[:, COMPOSE.block("objective")][:, :3]
    handle = thing + np.outer(_HANDLE[shape], (0, 1, 0))
    aside, above = np.hypot(*(handle - hand)[:, :2].T), hand[:, 2] - handle[:, 2]

    missed = gap < 0.9 * _WIDTH[shape] - 0.006
    between = (aside < 0.025) & (above < _REST[shape] + 0.002) & ~missed
    held = between & (gap < _WIDTH[shape] + 0.012)
    close = held | (between & (aside < 0.016) & (above < 0.7 * _REST[shape]))
    move = np.where(
        held[:, None],
        _carry(thing, goal, _REST[shape], obstacle, objective) - thing,
        _fetch(hand, handle, aside + missed, obstacle) - hand,
    )
    let_go = (objective == OBJECTIVES.index("Trashcan")) & (np.abs(goal - thing)[:, :2].max(1) < 0.045)
    move[let_go] = np.array([*at.GOAL, 0.13]) - hand[let_go]

    offsets = np.linalg.solve(jacobians(robot, body[:, :2]), move[:, :2, None])[..., 0]
    actions = GAIN * np.column_stack([offsets, move[:, 2]]) / _REACH[robot]
    actions[:, :2] /= np.maximum(np.abs(actions[:, :2]).max(1, keepdims=True), 1)
    return np.column_stack([actions.clip(-1, 1), np.where(close & ~let_go, 1, -1)]).astype(np.float32)


def _fetch(hand: np.ndarray, handle: np.ndarray, aside: np.ndarray, obstacle: np.ndarray) -> np.ndarray:
    """Where the empty hand should go: down a funnel to the handle, once past the obstacle."""
    x, y, z = handle.T
    z = z - 0.004 + np.clip(2.5 * (aside - 0.012), 0, HOVER)
    before = hand[:, 0] < at.OBJECT_WALL_X + 0.02
    wall, door = (before & (obstacle == OBSTACLES.index(name)) for name in ("ObjectWall", "ObjectDoor"))
    blocked = np.where(wall, at.OBJECT_WALL_TOP - hand[:, 2], np.abs(hand[:, 1] - at.DOOR_Y) - 0.035)
    x = np.where(wall | door, _edge(at.OBJECT_WALL_X - 0.025, blocked, hand[:, 0]), x)
    y, z = np.where(door, at.DOOR_Y, y), np.where(wall, at.OBJECT_WALL_TOP + CLEARANCE, z)
    return np.column_stack([x, np.where(wall, hand[:, 1], y), z])


def _carry(
    thing: np.ndarray, goal: np.ndarray, rest: np.ndarray, obstacle: np.ndarray, objective: np.ndarray
) -> np.ndarray:
    """Where the held object should go: over what is in its way or, in a Push, round it."""
    x, y, z = goal.T
    push = objective == OBJECTIVES.index("Push")
    walled = (obstacle == OBSTACLES.index("GoalWall")) & (thing[:, 1] < at.GOAL_WALL_Y + 0.05)
    top = np.maximum(_TOP[objective], at.GOAL_WALL_TOP * walled)
    away = np.hypot(*(goal - thing)[:, :2].T)
    z = np.where(push, z + 0.004, np.minimum(top + rest + CLEARANCE, z + 5 * np.maximum(away - 0.018, 0)))
    z = np.where(objective == OBJECTIVES.index("Trashcan"), top + rest + CLEARANCE, z)

    beside = at.GOAL_WALL_X - 0.05
    blocked = np.where(push, thing[:, 0] - beside, top + rest - thing[:, 2])
    edge = np.where(walled, at.GOAL_WALL_Y, at.GOAL[1] - at.FIXTURE) - 0.06
    hindered = np.where(push, walled, away > at.FIXTURE)
    y = np.where(hindered, np.minimum(y, _edge(edge, blocked, thing[:, 1])), y)
    return np.column_stack([np.where(push & walled, beside - 0.02, x), y, z])


def _edge(edge: np.ndarray | float, blocked: np.ndarray, now: np.ndarray) -> np.ndarray:
    """The next point on the way to an edge, which may be passed as `blocked` falls below zero."""
    return np.minimum(edge + 6 * np.clip(0.005 - blocked, 0, None), now + 0.06)
