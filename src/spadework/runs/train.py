"""Training. All input is checked before anything is written."""

import pkgutil
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np

from spadework import tasks
from spadework.core import code
from spadework.core import devices as hardware
from spadework.core.errors import InputError
from spadework.core.files import PathLike, check_new_folder
from spadework.core.settings import merge, read_yaml
from spadework.core.stopping import stop_requests
from spadework.core.task import HostedTask, Problem
from spadework.learners import learner_class
from spadework.learners.learner import Learner
from spadework.runs import hosts as several
from spadework.runs import tracking
from spadework.runs.folder import RunFolder
from spadework.runs.hosted import HostedTrainer
from spadework.runs.logs import Display, Metrics
from spadework.runs.loop import Callback, Loop
from spadework.runs.opening import inherited, open_new, open_resumed
from spadework.runs.policy import Policy, TaskLike
from spadework.runs.settings import Request, with_sites
from spadework.runs.trainer import CompiledTrainer, Trainer


@dataclass(frozen=True)
class Run:
    """What a call to `train` did. It stands for its folder wherever a policy is asked for."""

    path: Path
    steps: int
    seconds: float
    compile_seconds: float
    steps_per_second: float
    """Learning included; compilation, evaluation and checkpoints not."""
    devices: str
    finished: bool
    """False if a signal or a callback stopped it."""
    scores: Any
    """The last evaluation."""

    def __fspath__(self) -> str:
        return str(self.path)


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
    started = time.monotonic() if started is None else started
    hardware.prepare()
    name = task and tasks.name_of(task)
    flags = {"task": name, "algo": algo, "steps": steps, "minutes": minutes, "seed": seed, "devices": devices}
    request, given = read_request(flags | {"demos": demos}, config, with_sites(settings, sites))
    if hosts:
        several.join(hosts)
    leading = jax.process_index() == 0
    with stop_requests() as stop, ExitStack() as stack:
        folder: RunFolder | None
        if resume is None:
            folder, checkpoint = RunFolder(check_new_folder(out)) if out and leading else None, None
            about, resolved, progress, parent = open_new(request, given, init, dataset, network)
        else:
            if any(value is not None for value in (out, algo, seed, init, config, dataset)) or given:
                raise InputError("a resumed run keeps its settings: give only steps, minutes or devices")
            folder = RunFolder(Path(resume))
            folder.latest()
            if leading:
                stack.enter_context(folder.writing())
            checkpoint = folder.latest()
            about, resolved, progress, parent = open_resumed(request, checkpoint, network)

        kind, made = learner_class(about["algo"]), resolved.task
        tracking.check(resolved.run.wandb)
        chosen, sized = _share_out(request.devices, about.get("devices"), kind, resolved.learner)
        about |= {"devices": len(chosen), "settings": resolved._replace(learner=sized).dump(about["algo"])}
        learner = kind(sized, made.interface)
        trainer = stack.enter_context(
            closing(_trainer_class(made, kind)(made, learner, chosen, about["seed"]))
        )
        networks = learner.networks(np.random.default_rng(about["seed"]))
        networks = inherited(networks, parent, init) if parent else networks

        began, first_steps = time.monotonic(), progress.steps
        trainer.check_memory(blank := trainer.blank(networks))
        saved = trainer.read(checkpoint, blank) if checkpoint else None
        if isinstance(trainer, several.SharedTrainer):
            trainer.agree(about, progress.steps, stop)
        display = stack.enter_context(Display(quiet or not leading))
        display.say(f"{about['task']}, {about['algo']}: {trainer.describe(resume is not None)}")
        state = trainer.compile(networks, saved, progress.updates)
        compile_seconds = time.monotonic() - began
        del saved
        if isinstance(trainer, several.SharedTrainer):
            if not leading:
                made_here, finished = trainer.follow(state)
                seconds = time.monotonic() - started
                rate = made_here / (time.monotonic() - began - compile_seconds)
                return Run(
                    Path(out or resume or "runs"),
                    first_steps + made_here,
                    seconds,
                    compile_seconds,
                    rate,
                    hardware.describe(chosen),
                    finished,
                    {},
                )
            stack.callback(lambda: trainer.dismiss(progress.finished))

        folder = folder or RunFolder.unused(about["task"])
        policy = Policy(about["task"], made.settings.model_dump(mode="json"), networks["actor"])
        loop = Loop(trainer, policy, folder, about, resolved.run, progress, started, compile_seconds)
        if checkpoint is None:
            stack.enter_context(folder.creating())
            code.trust([*tasks.named_code(policy.task, policy.task_settings), *_own(sized)], lasting=True)
            loop.save(state)
        folder.describe({**about, "steps": progress.goal_steps, "seconds": progress.goal_seconds})
        also = stack.enter_context(tracking.logging(resolved.run.wandb, folder.path, about))
        metrics = stack.enter_context(closing(Metrics(folder.path, progress.steps, also)))
        loop.run(state, stop, metrics, display, callback)
    return Run(
        folder.path,
        progress.steps,
        time.monotonic() - started,
        loop.compile_seconds,
        (progress.steps - first_steps) / (loop.learning_seconds or 1),
        hardware.describe(chosen),
        progress.finished,
        loop.scores,
    )


def read_request(
    flags: dict[str, Any], config: PathLike | None, given: dict[str, Any]
) -> tuple[Request, dict[str, Any]]:
    """Flags win over the config file, and a budget among them replaces the file's."""
    filed = read_yaml(config) if config else {}
    named = {name: filed.pop(name) for name in Request.model_fields if name in filed}
    flags = {name: value for name, value in flags.items() if value is not None}
    budget = {"steps": None, "minutes": None} if flags.keys() & {"steps", "minutes"} else {}
    request = Request.read(named, budget, flags)
    if request.steps and request.minutes:
        raise InputError("give steps or minutes, not both")
    return request, merge(filed, given)


def _own(learner: Any) -> list[str]:
    return [learner.network.own] if learner.network.own else []


def _trainer_class(task: Problem, kind: type[Learner]) -> type[Trainer]:
    if jax.process_count() > 1:
        if kind.OFFLINE or not kind.SPREADS or isinstance(task, HostedTask):
            raise InputError("several hosts can share only PPO on a JAX task")
        return several.SharedTrainer
    if kind.OFFLINE:
        return pkgutil.resolve_name("spadework.runs.offline:OfflineTrainer")
    if kind.DEMOS:
        return pkgutil.resolve_name("spadework.runs.curriculum.trainer:CurriculumTrainer")
    return HostedTrainer if isinstance(task, HostedTask) else CompiledTrainer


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
