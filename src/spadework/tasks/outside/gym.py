"""`gym:ID`: any environment that is registered with Gymnasium."""

import importlib
from functools import partial
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, find_highest_version, get_env_id, parse_env_id

from spadework.core.errors import InputError
from spadework.core.settings import unknown
from spadework.tasks.outside.common import foreign
from spadework.tasks.outside.hosted import Hosted
from spadework.tasks.outside.settings import OutsideSettings


class Gym(Hosted):
    def __init__(self, settings: OutsideSettings) -> None:
        # Workers get the specification itself, since they lack what this program has registered.
        arguments: dict[str, Any] = {"max_episode_steps": settings.time_limit, "disable_env_checker": True}
        base = partial(gymnasium.make, find_spec(settings.id), **arguments | settings.kwargs)
        super().__init__(settings, base, drawing=partial(base, render_mode="rgb_array"))


def find_spec(name: str) -> EnvSpec:
    """`MODULE:ID` imports the module that registers the id. An id without a version is the newest."""
    module, _, name = name.rpartition(":")
    if module:
        with foreign(f"cannot import {module}"):
            importlib.import_module(module)
    try:
        space, stem, version = parse_env_id(name)
    except gymnasium.error.Error:
        raise unknown("Gymnasium environment", name, gymnasium.registry) from None
    newest = get_env_id(space, stem, find_highest_version(space, stem))
    if spec := gymnasium.registry.get(newest if version is None else name):
        return spec
    if newest in gymnasium.registry:
        raise unknown("Gymnasium environment", name, [newest])
    error = unknown("Gymnasium environment", name, gymnasium.registry)
    raise error if module else InputError(f"{error}. For one that a package registers: gym:PACKAGE:{name}")
