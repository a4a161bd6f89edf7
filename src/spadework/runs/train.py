"""Starting and resuming runs. All input is checked before anything is written."""

import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import jax

from spadework import tasks
from spadework.core import devices as hardware
from spadework.core.errors import InputError
from spadework.core.files import PathLike, check_new_folder
from spadework.core.settings import merge, read_yaml
from spadework.learners import learner_class, networks
from spadework.runs import archive
from spadework.runs.folder import RunFolder
from spadework.runs.logs import Display, Metrics
from spadework.runs.loop import Loop, Progress, stop_requests
from spadework.runs.policy import Policy, interface, load
from spadework.runs.settings import Request, Resolved, resolve, with_sites
from spadework.runs.trainer import Trainer

DEFAULT_MINUTES = 5
FINE_TUNING = 0.2  # of the default rate and entropy bonus, which would first undo much of a good policy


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
    """False if a signal stopped it."""
    scores: dict[str, Any]
    """The last evaluation."""

    def __fspath__(self) -> str:
        return str(self.path)


def train(
    task: str | None = None,
    *,
    out: PathLike | None = None,
    algo: str | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    devices: int | None = None,
    init: PathLike | Policy | None = None,
    sites: PathLike | None = None,
    config: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    resume: PathLike | None = None,
    quiet: bool = False,
    started: float | None = None,
) -> Run:
    """Train a policy, or go on with the run at `resume`. The arguments are the flags of `spadework train`.

    `started` is the `time.monotonic()` from which `minutes` count; by default, now.
    """
    started = time.monotonic() if started is None else started
    hardware.prepare()
    flags = {"task": task, "algo": algo, "steps": steps, "minutes": minutes, "seed": seed, "devices": devices}
    request, given = _request(flags, config, with_sites(settings, sites))
    with stop_requests() as stop, ExitStack() as stack:
        folder: RunFolder | None
        if resume is None:
            folder, checkpoint = RunFolder(check_new_folder(out)) if out else None, None
            about, resolved, policy, progress = _new(request, given, init)
        else:
            if any(value is not None for value in (task, out, algo, seed, init, config)) or given:
                raise InputError("a resumed run keeps its settings: give only steps, minutes or devices")
            folder = RunFolder(Path(resume))
            folder.latest()
            stack.enter_context(folder.writing())
            checkpoint = folder.latest()
            about, resolved, policy, progress = _resumed(request, checkpoint)

        chosen = _devices(request.devices, about.get("devices"), resolved.learner)
        per_device = resolved.learner.envs_per_device or resolved.learner.envs // len(chosen)
        sized = resolved.learner.model_copy(
            update={"envs": per_device * len(chosen), "envs_per_device": None}
        )
        about |= {"devices": len(chosen), "settings": resolved._replace(learner=sized).dump(about["algo"])}
        trainer = Trainer(
            resolved.task, learner_class(about["algo"])(sized, hardware.AXIS), chosen, about["seed"]
        )
        trainer.check_memory(policy.network)

        began, first_steps = time.monotonic(), progress.steps
        saved = (
            archive.read(checkpoint, {"state": trainer.blank(policy.network)})["state"]
            if checkpoint
            else None
        )
        display = stack.enter_context(Display(quiet))
        display.say(
            f"{about['task']}, {about['algo']}: {sized.envs} environments on {hardware.describe(chosen)}"
        )
        state = trainer.compile(policy.network, saved)
        compile_seconds = time.monotonic() - began

        folder = folder or RunFolder.unused(about["task"])
        loop = Loop(trainer, policy, folder, about, resolved.run, progress, started, compile_seconds)
        if checkpoint is None:
            stack.enter_context(folder.creating())
            loop.save(state)
        folder.describe({**about, "steps": progress.goal_steps, "seconds": progress.goal_seconds})
        loop.run(state, stop, stack.enter_context(closing(Metrics(folder.path, progress.steps))), display)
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


def _request(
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


Opening = tuple[dict[str, Any], Resolved, Policy, Progress]


def _new(request: Request, given: dict[str, Any], init: PathLike | Policy | None) -> Opening:
    if request.task is None:
        raise InputError(f"name a task ({', '.join(tasks.TASKS)}) or a run to resume")
    algo = request.algo or tasks.entry(request.task).algo
    parent = None if init is None else load(init)
    if parent:
        parent.check_name(request.task)
        kept = {name: parent.task_settings[name] for name in tasks.task_class(request.task).INTERFACE}
        given = merge(kept, {algo: {"network": parent.network_settings.model_dump()}}, given)
    resolved = resolve(request.task, algo, given)
    task, wanted = resolved.task, resolved.learner.network
    if parent:
        parent.check_fit(task)
        if wanted != parent.network_settings:
            raise InputError(f"a fine-tuned policy keeps its network, so {algo}.network cannot change")
        gentle = {name: getattr(resolved.learner, name) * FINE_TUNING for name in ("rate", "entropy")}
        learner = resolved.learner.read(resolved.learner.model_dump(), gentle, given[algo])
        resolved = resolved._replace(learner=learner)
    network = parent.network if parent else networks.build(wanted, *interface(task), request.seed)
    policy = Policy(request.task, task.settings.model_dump(mode="json"), wanted, *interface(task), network)
    origin = str(init) if isinstance(init, str | Path) else None
    about = {"task": request.task, "algo": algo, "seed": request.seed, "init": origin}
    seconds = None if request.steps else 60 * (request.minutes or DEFAULT_MINUTES)
    return about, resolved, policy, Progress(request.steps, seconds)


def _resumed(request: Request, checkpoint: Path) -> Opening:
    policy, header = load(checkpoint), archive.read_header(checkpoint)
    about, progress = header["run"], Progress(**header["progress"])
    if request.steps:
        finished = progress.steps >= request.steps
        progress = replace(progress, goal_steps=request.steps, goal_seconds=None, finished=finished)
    elif request.minutes:
        seconds = progress.seconds + 60 * request.minutes
        progress = replace(progress, goal_steps=None, goal_seconds=seconds, finished=False)
    if progress.finished:
        raise InputError(
            f"the run is finished, at {progress.steps:,} steps; give a larger total or more minutes"
        )
    return about, resolve(about["task"], about["algo"], about["settings"]), policy, progress


def _devices(asked: int | None, before: int | None, learner: Any) -> list[jax.Device]:
    """Those asked for, or all. A resumed run takes as many as before, or fewer that share it equally."""
    present = jax.devices()
    if asked and asked > len(present):
        raise InputError(f"{asked} devices were asked for, but there are only {hardware.describe(present)}")
    if learner.envs_per_device:
        return present[:asked]
    if asked and learner.envs % asked:
        raise InputError(f"{learner.envs} environments cannot be shared equally between {asked} devices")
    most = asked or min(before or len(present), len(present), learner.envs)
    if before:
        most = max(count for count in range(1, most + 1) if learner.envs % count == 0)
    return present[:most]
