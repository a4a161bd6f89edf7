"""`package.module:factory`: a user's own task, in JAX or in Python."""

import inspect
from functools import partial
from typing import Any

from gymnasium import Env

from spadework.core import code
from spadework.core.errors import InputError
from spadework.core.task import HostedTask, Problem, Task
from spadework.tasks.outside.common import Outside, foreign
from spadework.tasks.outside.compiled import Compiled
from spadework.tasks.outside.gymnax import adapt
from spadework.tasks.outside.hosted import Hosted, HostedAround
from spadework.tasks.outside.settings import OutsideSettings
from spadework.tasks.outside.wrappers import check_env


class Own(Outside):
    @classmethod
    def create(cls, settings: OutsideSettings) -> Problem:
        """The factory is called with `kwargs`. A spadework task's class gets them as its settings."""
        with foreign(f"{settings.id} cannot be made"):
            factory = code.find(settings.id)
            made = _make(factory, settings)
            if isinstance(made, Task):
                return Compiled(settings, made)
            if isinstance(made, HostedTask):
                return HostedAround(settings, made)
            if hasattr(made, "step_env"):
                return adapt(settings, made, made.default_params)
            if isinstance(made, tuple) and len(made) == 2 and hasattr(made[0], "step_env"):
                return adapt(settings, *made)
            base = partial(factory, **settings.kwargs)
            first = check_env(made, settings.id)
            asks = "render_mode" in inspect.signature(factory).parameters
            return Hosted(settings, base, partial(base, render_mode="rgb_array") if asks else None, first)


def _make(factory: Any, settings: OutsideSettings) -> Any:
    if isinstance(factory, type) and issubclass(factory, Problem):
        return factory.create(factory.Settings.read(settings.kwargs))
    if callable(factory):
        return factory(**settings.kwargs)
    if isinstance(factory, Env):
        raise InputError("training needs many environments: give a function or class that makes one")
    if settings.kwargs:
        raise InputError(f"{settings.id} is not a function or a class, so it takes no kwargs")
    return factory
