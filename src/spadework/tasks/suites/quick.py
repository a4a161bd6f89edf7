"""Meta-World's step with the same arithmetic and less Python. Workers import this, so it loads no JAX.

Most of that step is not physics, but NumPy and SciPy called on a few numbers at a time, and look-ups
by name. Nothing of the package is changed: its classes are subclassed.
"""

import math
from functools import cache
from types import FunctionType, SimpleNamespace
from typing import Any

import mujoco
import numpy as np
from metaworld.utils import reward_utils

_LONG_TAIL = np.sqrt(1 / 0.1 - 1)
_UPRIGHT = np.array([1.0, 0, 1, 0])
_NO_OBJECT = np.zeros(7)


class Quick:
    """Goes before a task's class."""

    model: Any
    data: Any

    def _initialize_simulation(self) -> Any:
        model, data = super()._initialize_simulation()  # type: ignore[misc]
        self._place = cache(lambda name: data.body(name).xpos)
        self._site = cache(lambda name: data.site(name).xpos)
        self._pads = [model.geom(f"{side}pad_geom").id for side in ("left", "right")]
        return model, data

    def get_body_com(self, name: str) -> np.ndarray:
        return self._place(name)

    def get_endeff_pos(self) -> np.ndarray:
        return self._place("hand")

    @property
    def tcp_center(self) -> np.ndarray:
        return (self._site("rightEndEffector") + self._site("leftEndEffector")) / 2.0

    def _get_site_pos(self, name: str) -> np.ndarray:
        return self._site(name).copy()

    def do_simulation(self, ctrl: Any, n_frames: int) -> None:
        """Without the bodies' accelerations and forces, which no task reads."""
        self.data.ctrl[:] = ctrl
        mujoco.mj_step(self.model, self.data, n_frames)

    def step(self: Any, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """The time limit is kept outside, where an episode that starts from a snapshot can renew it."""
        data, space = self.data, self.sawyer_observation_space
        hand = data.mocap_pos[0]
        hand += _clip(np.asarray(action[:3]), -1, 1) * self.action_scale
        hand[:] = _clip(hand, self.mocap_low, self.mocap_high)
        data.mocap_quat[:] = _UPRIGHT
        self.do_simulation((action[3], -action[3]), self.frame_skip)
        mujoco.mj_forward(self.model, data)
        present = self._get_curr_obs_combined_no_goal()
        observation = _clip(
            np.concatenate((present, self._prev_obs, self._target_pos)), space.low, space.high
        )
        self._prev_obs = present
        reward, info = self.evaluate_state(observation, action)
        return observation, reward, False, False, info

    def _get_curr_obs_combined_no_goal(self: Any) -> np.ndarray:
        opening = min(norm(self._place("rightclaw") - self._place("leftclaw")) / 0.1, 1.0)
        places, turns = self._get_pos_objects(), self._get_quat_objects()
        second = (places[3:], turns[4:]) if len(places) > 3 else (_NO_OBJECT,)
        return np.concatenate((self._place("hand"), (opening,), places[:3], turns[:4], *second))

    def touching_object(self, object_geom_id: int) -> bool:
        contacts, forces = self.data.contact, dict.fromkeys(self._pads, 0.0)
        for pair, address in zip(contacts.geom.tolist(), contacts.efc_address.tolist(), strict=True):
            for pad in forces if object_geom_id in pair else ():
                if pad in pair:
                    forces[pad] += self.data.efc_force[address]
        return min(forces.values()) > 0


def _clip(values: np.ndarray, low: Any, high: Any) -> np.ndarray:
    return np.minimum(np.maximum(values, low), high)


def norm(x: Any, ord: Any = None, **others: Any) -> Any:
    if type(x) is np.ndarray and x.ndim == 1 and x.dtype == float and ord in (None, 2) and not others:
        return np.float64(math.sqrt(x.dot(x)))
    return np.linalg.norm(x, ord, **others)


def tolerance(
    x: Any, bounds: Any = (0.0, 0.0), margin: Any = 0.0, sigmoid: Any = "gaussian", **others: Any
) -> Any:
    lower, upper = bounds
    if others or sigmoid != "long_tail" or not (isinstance(x, float) and margin > 0 and lower <= upper):
        return reward_utils.tolerance(x, bounds, margin, sigmoid, **others)
    if lower <= x <= upper:
        return 1.0
    return float(1 / (((lower - x if x < lower else x - upper) / margin * _LONG_TAIL) ** 2 + 1))


class Rotation:
    """SciPy's quaternion of a matrix, without its test that the matrix is a rotation."""

    def __init__(self, matrix: np.ndarray) -> None:
        self.rows = matrix.tolist()

    @classmethod
    def from_matrix(cls, matrix: np.ndarray) -> "Rotation":
        return cls(matrix)

    def as_quat(self) -> np.ndarray:
        m = self.rows
        sizes = [m[0][0], m[1][1], m[2][2], trace := m[0][0] + m[1][1] + m[2][2]]
        if (i := sizes.index(max(sizes))) == 3:
            q = [m[2][1] - m[1][2], m[0][2] - m[2][0], m[1][0] - m[0][1], 1 + trace]
        else:
            j, k = (i + 1) % 3, (i + 2) % 3
            q = [0.0, 0.0, 0.0, m[k][j] - m[j][k]]
            q[i], q[j], q[k] = 1 - trace + 2 * m[i][i], m[j][i] + m[i][j], m[k][i] + m[i][k]
        return np.array(q) / math.sqrt(q[0] * q[0] + q[1] * q[1] + q[2] * q[2] + q[3] * q[3])


def _with(module: Any, **changes: Any) -> SimpleNamespace:
    return SimpleNamespace(**vars(module) | changes)


_NAMES = {
    "Rotation": Rotation,
    "reward_utils": _with(reward_utils, tolerance=tolerance),
    "np": _with(np, linalg=_with(np.linalg, norm=norm)),
}


def methods(task: type) -> dict[str, Any]:
    """The task's own code for its objects and its reward, calling the functions above."""
    found = {}
    for name in "_get_quat_objects", "compute_reward", "_gripper_caging_reward":
        own = getattr(task, name)
        found[name] = FunctionType(
            own.__code__, own.__globals__ | _NAMES, name, own.__defaults__, own.__closure__
        )
    return found
