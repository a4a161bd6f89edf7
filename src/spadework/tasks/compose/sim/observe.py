"""An observation's 52 values, in CompoSuite's order of blocks.

- object: position 3, quaternion 4 (wxyz), position from the hand 3
- obstacle: position 3, position from the hand 3
- goal: position 3, position from the hand 3, position from the object 3
- one-hots of object, robot, obstacle and objective, 4 each
- robot: joints 3, their speeds 3, hand position 3, fingers 2
"""

import numpy as np

from spadework.tasks.compose.sim.layout import Point
from spadework.tasks.compose.sim.model import FINGERS, OBJECT


def observe(qpos: Point, qvel: Point, hand: Point, obstacle: Point, goal: Point, marks: Point) -> np.ndarray:
    pose = qpos[OBJECT]
    values = (
        *(*pose, *_less(pose, hand)),
        *(*obstacle, *_less(obstacle, hand)),
        *(*goal, *_less(goal, hand), *_less(goal, pose)),
        *marks,
        *(*qpos[:3], *qvel[:3], *hand, *qpos[FINGERS]),
    )
    return np.array(values, np.float32)


def _less(a: Point, b: Point) -> tuple[float, float, float]:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]
