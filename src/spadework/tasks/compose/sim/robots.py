"""The four robots. Each has two joints that move the hand over the table, and a vertical slide."""

import math

import numpy as np

from spadework.tasks.compose.sim.layout import BASE

LINK = 0.35  # each of the Scara's two
DIAGONAL = math.sqrt(0.5)
REACH = {  # the offset of each joint's target at an action of 1, in metres or radians
    "Gantry": (0.035, 0.035, 0.035),
    "Diagonal": (0.035, 0.035, 0.035),
    "Polar": (0.07, 0.035, 0.035),
    "Scara": (0.07, 0.11, 0.035),
}


def joints_at(robot: str, x: float, y: float) -> tuple[float, float]:
    """The two joints that put the hand over this point."""
    x, y = x - BASE[0], y - BASE[1]
    bearing, distance = math.atan2(y, x), math.hypot(x, y)
    if robot == "Gantry":
        return x, y
    if robot == "Diagonal":
        return DIAGONAL * (x + y), DIAGONAL * (y - x)
    if robot == "Polar":
        return bearing, distance
    elbow = 2 * math.acos(distance / (2 * LINK))
    return bearing - elbow / 2, elbow


def jacobians(robots: np.ndarray, joints: np.ndarray) -> np.ndarray:
    """d(x, y) / d(joints) as [n, 2, 2], from each robot's number [n] and joints [n, 2]."""
    first, second = joints.T
    cos, sin = np.cos(first), np.sin(first)
    fore_x, fore_y = LINK * np.cos(first + second), LINK * np.sin(first + second)
    one, half = np.ones_like(cos), np.full_like(cos, DIAGONAL)
    every = np.array(
        [
            [[one, 0 * one], [0 * one, one]],
            [[half, -half], [half, half]],
            [[-second * sin, cos], [second * cos, sin]],
            [[-LINK * sin - fore_y, -fore_y], [LINK * cos + fore_x, fore_x]],
        ]
    )
    return every[robots, :, :, np.arange(len(robots))]
