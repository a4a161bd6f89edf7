"""A trot for Gymnasium's ant, at about a metre a second, in any direction and without turning."""

import numpy as np

PERIOD = 9  # steps
SWING, REACH, LIFT, STANCE = 0.5, 0.33, 0.16, 0.93  # radians: at the hips, and the last three at the ankles
STIFFNESS, DAMPING = 1.35, 0.14
_OUTWARD = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]]) / np.sqrt(2)  # each leg, in the body's frame
_SIDEWAYS = _OUTWARD[:, ::-1] * [-1, 1]
_DOWN = np.array([1, -1, -1, 1])  # the sign of an ankle's angle
_BEAT = np.array([1, -1, 1, -1])  # opposite legs move together


def trot(observation: np.ndarray, way: np.ndarray, step: np.ndarray) -> np.ndarray:
    """Torques for [batch] ants that should move by `way`, in metres. They slow down in the last one."""
    w, x, y, z = observation[:, 1:5].T
    heading = np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
    turned = (way[:, 0] + 1j * way[:, 1]) * np.exp(-1j * heading) / np.hypot(*way.T).clip(1)
    ahead, phase = np.stack([turned.real, turned.imag], 1), 2 * np.pi * step[:, None] / PERIOD
    stride, press = _BEAT * np.cos(phase), _BEAT * np.sin(phase)  # a foot moves back while it is down
    hips = SWING * stride * (ahead @ _SIDEWAYS.T)
    ankles = _DOWN * (STANCE + LIFT * press - REACH * stride * (ahead @ _OUTWARD.T))
    targets = np.stack([hips, ankles], 2).reshape(-1, 8)
    torques = STIFFNESS * (targets - observation[:, 5:13]) - DAMPING * observation[:, 19:27]
    return np.roll(torques, 2, 1).clip(-1, 1)  # the motors begin with the last leg
