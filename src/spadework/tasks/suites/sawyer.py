"""Making Meta-World's environments. Workers import this, so it loads no JAX."""

from functools import cache
from typing import Any

from gymnasium import Env
from gymnasium.wrappers import TimeLimit

from spadework.core.extras import need
from spadework.tasks.outside.physics import Physics

TIME_LIMIT = 500


def classes() -> dict[str, type]:
    return need("metaworld.env_dict", "suites").ALL_V3_ENVIRONMENTS


def make(name: str, **arguments: Any) -> Env:
    return TimeLimit(_class(name)(**arguments), TIME_LIMIT)


@cache
def _class(name: str) -> type:
    return type(classes()[name].__name__, (Seeded, classes()[name]), {})


class Seeded:
    """The goal is observed, and each reset draws it and the objects anew, from the seed that it was given."""

    def __init__(self: Any, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._set_task_called = self.seeded_rand_vec = True
        self._freeze_rand_vec = self._partially_observable = False
        self.max_path_length = 2**50  # the time limit is kept outside, where an episode's start can reset it
        del self.sawyer_observation_space
        self.observation_space = self.sawyer_observation_space
        self.world = Physics(self)

    def reset(self: Any, *, seed: int | None = None, options: Any = None) -> Any:
        Env.reset(self, seed=seed)
        return super().reset()  # type: ignore[misc]
