"""Success, and the staged reward: 1 on success, otherwise the best stage reached, which is below 1."""

import math

from spadework.tasks.compose.sim import layout as at
from spadework.tasks.compose.sim.layout import Point

SIDEWAYS, HEIGHT = 0.03, 0.015  # how near the goal an object must be
PUSH_LIFT = 0.04  # lifting the object this far ends a Push
REACH, GRASP, LIFT, APPROACH, LOWER = 0.2, 0.3, 0.5, 0.8, 0.95  # the most that each stage gives


def succeeded(objective: str, hand: Point, thing: Point, goal: Point) -> bool:
    x, y, above = thing[0] - goal[0], thing[1] - goal[1], thing[2] - goal[2]
    if objective == "Trashcan":
        rim = at.FIXTURE_TOP[objective]
        return max(abs(x), abs(y)) < at.FIXTURE and thing[2] < rim - 0.03 and hand[2] > rim
    return math.hypot(x, y) < SIDEWAYS and abs(above) < HEIGHT


def staged(objective: str, shape: at.Shape, hand: Point, thing: Point, goal: Point, held: bool) -> float:
    """Reach, grasp, lift over the fixture's edge, approach, and lower or let go. A Push has no lift."""
    away = math.hypot(thing[0] - goal[0], thing[1] - goal[1])
    if away < (at.FIXTURE - 0.03 if objective == "Trashcan" else SIDEWAYS):
        return APPROACH + (LOWER - APPROACH) * _near(abs(thing[2] - goal[2]), 10)
    if not held:
        return REACH * _near(math.dist(hand, (thing[0], thing[1] + shape.handle, thing[2])), 5)
    if objective == "Push":
        return GRASP + (APPROACH - GRASP) * _near(away, 4)
    short = at.FIXTURE_TOP[objective] + shape.rest - thing[2]
    if short > 0 and away > at.FIXTURE:
        return LIFT - (LIFT - GRASP) * min(short / at.FIXTURE_TOP[objective], 1)
    return LIFT + (APPROACH - LIFT) * _near(away, 4)


def _near(distance: float, sharpness: float) -> float:
    return 1 - math.tanh(sharpness * distance)
