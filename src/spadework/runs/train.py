"""Training. All input is checked before anything is written."""

import pkgutil
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import jax

from spadework.core import devices as hardware
from spadework.core.errors import InputError
from spadework.core.files import PathLike
from spadework.core.stopping import stop_requests
from spadework.core.task import HostedTask
from spadework.learners import learner_class
from spadework.learners.learner import Learner
from spadework.runs import hosts as several
from spadework.runs.folder import RunFolder
from spadework.runs.hosted import HostedTrainer
from spadework.runs.logs import Display
from spadework.runs.loop import Callback, Loop, Run
from spadework.runs.opening import Opening, open_run
from spadework.runs.policy import Policy, TaskLike
from spadework.runs.settings import Arguments
from spadework.runs.trainer import CompiledTrainer, Trainer


def train(
    task: TaskLike | None = None,
    *,
    out: PathLike | None = None,
    algo: str | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    devices: int | None = None,
    init: PathLike | Policy | None = None,
    sites: PathLike | None = None,
    dataset: PathLike | None = None,
    demos: PathLike | None = None,
    config: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    resume: PathLike | None = None,
    hosts: str | None = None,
    network: Callable[..., Any] | None = None,
    callback: Callback | None = None,
    quiet: bool = False,
    started: float | None = None,
) -> Run:
    """Train a policy, or go on with the run at `resume`. Most arguments are the flags of `spadework train`.

    `task` may be a factory of environments, and `network` a factory of the user's own encoder. `callback` is
    shown each `Update`. `started` is the `time.monotonic()` from which `minutes` count; by default, now.
    """
    arguments = Arguments.read(locals())
    started = time.monotonic() if started is None else started
    hardware.prepare()
    if hosts:
        several.join(hosts)
    leading = jax.process_index() == 0
    with stop_requests() as stop, ExitStack() as stack:
        with several.unanimous():
            if resume is not None and leading:
                stack.enter_context(RunFolder(resume).writing())
            opening = open_run(arguments if leading else arguments._replace(out=None))
        trainer = stack.enter_context(closing(_trainer(opening, arguments.request.devices, stop)))
        loop = Loop(trainer, opening, stack.enter_context(Display(quiet or not leading)), stop, started)
        return loop.run(callback) if leading else several.follow(loop, Path(out or resume or "runs"))


def _trainer(opening: Opening, asked: int | None, stop: threading.Event) -> Trainer:
    """It settles the run's devices and its count of environments, and notes them in `opening.about`."""
    about, resolved, task = opening.about, opening.resolved, opening.resolved.task
    kind = learner_class(about.algo)
    devices, settings = _share_out(asked, about.devices, kind, resolved.learner)
    about.devices, about.settings = len(devices), resolved._replace(learner=settings).dump(about.algo)
    parts: tuple[Any, Learner, list[jax.Device], int] = (
        task,
        kind(settings, task.interface),
        devices,
        about.seed,
    )
    if jax.process_count() > 1:
        if kind.OFFLINE or not kind.SPREADS or isinstance(task, HostedTask):
            raise InputError("several hosts can share only PPO on a JAX task")
        return several.SharedTrainer(*parts, opening, stop)
    if kind.OFFLINE:
        return pkgutil.resolve_name("spadework.runs.offline:OfflineTrainer")(*parts)
    if kind.DEMOS:
        return pkgutil.resolve_name("spadework.runs.curriculum.trainer:CurriculumTrainer")(*parts)
    return (HostedTrainer if isinstance(task, HostedTask) else CompiledTrainer)(*parts)


def _share_out(
    asked: int | None, before: int | None, kind: type[Learner], settings: Any
) -> tuple[list[jax.Device], Any]:
    """The devices, and the settings with equal shares of environments for them.

    They are those asked for, or all. A resumed run takes as many as before, or fewer that share it equally.
    """
    present = jax.devices()
    if asked and asked > len(present):
        raise InputError(f"{asked} devices were asked for, but there are only {hardware.describe(present)}")
    count = asked or min(before or (len(present) if kind.SPREADS else 1), len(present))
    if kind.OFFLINE:
        return present[:count], settings
    envs = count * settings.envs_per_device if settings.envs_per_device else settings.envs
    if asked and envs % asked:
        raise InputError(f"{envs} environments cannot be shared equally between {asked} devices")
    count = max(n for n in range(1, count + 1) if envs % n == 0) if before else min(count, envs)
    return several.share_of_each(count), settings.model_copy(
        update={"envs": envs // count * count, "envs_per_device": None}
    )
