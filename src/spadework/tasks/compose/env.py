"""The `compose` environment. It loads no JAX, so workers start quickly."""

import math
from collections.abc import Sequence
from typing import Any

import gymnasium
import mujoco
import numpy as np

from spadework.tasks.compose import layout as at
from spadework.tasks.compose import rewards, scene
from spadework.tasks.compose.elements import COMPOSE
from spadework.tasks.compose.robots import REACH, joints_at


class ComposeEnv(gymnasium.Env):
    """A reset draws one of `tasks`, or takes the option `task`.

    Action, from -1 to 1: offsets of the three joints' targets from where they are, and grip (1 closes).

    Observation, 52 values:
    - object: position 3, quaternion 4 (wxyz), position from the hand 3
    - obstacle: position 3, position from the hand 3
    - goal: position 3, position from the hand 3, position from the object 3
    - one-hots of object, robot, obstacle and objective, 4 each
    - robot: joints 3, their speeds 3, hand position 3, fingers 2

    An episode is cut at `horizon`. Only a Push ends sooner, when its object is lifted.
    """

    def __init__(self, tasks: Sequence[str], horizon: int = 50, shaped: bool = True) -> None:
        self.observation_space, self.action_space = COMPOSE.spaces()
        self.tasks, self.horizon, self.shaped = tasks, horizon, shaped
        self.task = ""

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        task = (options or {}).get("task") or str(self.np_random.choice(self.tasks))
        if task != self.task:
            self._load(COMPOSE.task(task))
        mujoco.mj_resetData(self.model, self.data)
        *shift, x, y, yaw = self.np_random.uniform(
            (*[-at.START_SPREAD] * 3, at.OBJECT_X[0], at.OBJECT_Y[0], -0.1),
            (*[at.START_SPREAD] * 3, at.OBJECT_X[1], at.OBJECT_Y[1], 0.1),
        )
        hand = np.add(at.START, shift)
        pose = x, y, self._shape.rest, math.cos(yaw / 2), 0, 0, math.sin(yaw / 2)
        scene.pose(
            self.model, self.data, (*joints_at(self._robot, *hand[:2]), hand[2]), [at.FINGER_TRAVEL] * 2, pose
        )
        self.steps, self.solved = 0, False
        return self._observe()[0], {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        # Python's floats are several times quicker than NumPy's at these sizes.
        first, second, lift, grip = (min(max(value, -1.0), 1.0) for value in np.asarray(action).tolist())
        joints, reach, fingers = self._qpos.tolist(), self._reach, 0.02 - at.FINGER_TRAVEL * grip
        targets = joints[0] + reach[0] * first, joints[1] + reach[1] * second, joints[2] + reach[2] * lift
        self._ctrl[:] = *targets, 0.0, fingers, fingers
        mujoco.mj_step(self.model, self.data, scene.SUBSTEPS)
        mujoco.mj_kinematics(self.model, self.data)
        observation, hand, thing = self._observe()
        lifted = self._objective == "Push" and thing[2] > self._shape.rest + rewards.PUSH_LIFT
        reward = float(rewards.succeeded(self._objective, hand, thing, self._goal))
        self.solved = self.solved or reward == 1
        if self.shaped and reward < 1:
            held = math.dist(hand, thing) < 0.08 and self._held()
            reward = rewards.staged(self._objective, self._shape, hand, thing, self._goal, held)
        self.steps += 1
        return observation, reward, lifted, self.steps >= self.horizon, {"success": self.solved}

    def _load(self, task: str) -> None:
        self._robot, shape, obstacle, self._objective = task.split("_")
        self.task, self.model = task, scene.model_of(task)
        self.data = mujoco.MjData(self.model)
        self._qpos, self._qvel, self._ctrl = self.data.qpos, self.data.qvel, self.data.ctrl
        self._hand = self.data.site("hand").xpos
        self._fingers = {self.model.geom(name).id for name in ("left", "right")}
        self._first_of_object = int(self.model.body("object").geomadr[0])
        self._shape, self._reach = at.SHAPES[shape], REACH[self._robot]
        self._obstacle, self._goal = at.OBSTACLE_AT[obstacle], at.goal_of(shape, self._objective)
        self._one_hots = COMPOSE.marks(task)

    def _observe(self) -> tuple[np.ndarray, list[float], list[float]]:
        qpos, hand = self._qpos.tolist(), self._hand.tolist()
        pose, obstacle, goal = qpos[scene.OBJECT], self._obstacle, self._goal
        values = (
            *(*pose, *_less(pose, hand)),
            *(*obstacle, *_less(obstacle, hand)),
            *(*goal, *_less(goal, hand), *_less(goal, pose)),
            *self._one_hots,
            *(*qpos[:3], *self._qvel.tolist()[:3], *hand, *qpos[scene.FINGERS]),
        )
        return np.array(values, np.float32), hand, pose[:3]

    def _held(self) -> bool:
        """Both fingers touch the object, whose geoms are the model's last."""
        pairs = self.data.contact.geom.tolist()
        return self._fingers <= {min(pair) for pair in pairs if max(pair) >= self._first_of_object}


def _less(a: Sequence[float], b: Sequence[float]) -> tuple[float, float, float]:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]
