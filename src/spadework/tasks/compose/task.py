"""`compose`: 4 robots x 4 objects x 4 obstacles x 4 objectives. Its scores are not CompoSuite's."""

from pathlib import Path
from typing import Any

import numpy as np

from spadework.core.extras import need
from spadework.core.task import Controller, Played, Step
from spadework.tasks.compose.expert import expert
from spadework.tasks.compose.settings import ComposeSettings
from spadework.tasks.compose.suite import SuiteTask

UPDATES = dict.fromkeys(("bc", "iql", "cp_bc", "cp_iql"), 10_000)
# Episodes are short, and so is a run, so values must spread quickly and need not look far. With a higher
# beta, the policy cuts corners for the shaped reward and sticks at walls.
IQL = {"discount": 0.95, "tau": 0.02, "rate": 1e-3, "critic_rate": 1e-3, "beta": 1.0, "max_weight": 20.0}


class Compose(SuiteTask):
    Settings = ComposeSettings
    slots, restorable = 64, True
    RECORDS_STATES = False  # its datasets are large, and a seed rebuilds an episode

    def __init__(self, settings: Any = None) -> None:
        need("mujoco", "mujoco")
        from spadework.tasks.compose import world

        super().__init__(settings, world.make)

    @classmethod
    def settings_for(cls, algo: str) -> dict[str, Any]:
        return {"shaped": False} if algo == "rfcl" else {}

    def tuned(self, algo: str) -> dict[str, Any]:
        own = IQL if algo.endswith("iql") else {}
        return super().tuned(algo) | own | {"run.eval_episodes": 64}

    def budget(self, algo: str) -> int | None:
        return UPDATES.get(algo)

    def controllers(self) -> dict[str, Controller]:
        """`mixed` plays each episode as one of `expert`, `medium` and `random`, with equal chances."""
        noise = np.array([self.settings.noise.expert, self.settings.noise.medium, 0])

        def act(now: Step, kind: np.ndarray, rng: np.random.Generator) -> tuple[Any, np.ndarray]:
            kind = np.where(kind < 0, rng.integers(3, size=len(kind)), kind)
            actions = expert(now.observation[""])
            actions += noise[kind, None] * rng.standard_normal(actions.shape)
            actions[kind == 2] = rng.uniform(-1, 1, actions[kind == 2].shape)
            return actions.clip(-1, 1), kind

        return {name: Controller(act, kind) for name, kind in (("expert", 0), ("medium", 1), ("mixed", -1))}

    def beside(self) -> list[str]:
        return []

    def draw(self, played: Played, path: Path, grid: tuple[int, int]) -> None:
        from spadework.tasks.compose.pictures import draw

        [(trial, episodes)] = played
        draw([trial.place(number)[0] for number in range(len(episodes))], episodes, path, grid)
