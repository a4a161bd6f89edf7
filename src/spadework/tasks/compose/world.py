"""`compose` with snapshots. It loads no JAX."""

from collections.abc import Mapping
from typing import Any

import mujoco
import numpy as np

from spadework.core.snapshots import Snapshot
from spadework.tasks.compose.elements import COMPOSE
from spadework.tasks.compose.env import ComposeEnv
from spadework.tasks.outside.episodes import Episodes

_PARTS = mujoco.mjtState.mjSTATE_FULLPHYSICS.value | mujoco.mjtState.mjSTATE_WARMSTART.value


def make(*arguments: Any) -> Episodes:
    env: Any = ComposeEnv(*arguments)
    env.world = World(env)
    return Episodes(env)


class World:
    def __init__(self, env: ComposeEnv) -> None:
        self.env = env

    def save(self) -> Snapshot:
        env = self.env
        state = np.empty(mujoco.mj_stateSize(env.model, _PARTS))
        mujoco.mj_getState(env.model, env.data, state, _PARTS)
        return {"state": state, "episode": np.array([COMPOSE.tasks.index(env.task), env.steps, env.solved])}

    def load(self, saved: Mapping[str, np.ndarray]) -> None:
        env, (task, steps, solved) = self.env, saved["episode"].tolist()
        if COMPOSE.tasks[task] != env.task:
            env._load(COMPOSE.tasks[task])
        mujoco.mj_setState(env.model, env.data, np.ascontiguousarray(saved["state"], float), _PARTS)
        env.steps, env.solved = steps, bool(solved)

    def restored(self, observation: Any, anew: bool) -> dict[str, Any]:
        if anew:
            self.env.steps, self.env.solved = 0, False
        return {}
