"""Where a run starts from: nothing, another policy, or its own checkpoint."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from spadework import tasks
from spadework.core import code
from spadework.core.errors import InputError
from spadework.core.files import PathLike
from spadework.core.settings import merge
from spadework.core.task import Tree
from spadework.learners import learner_class
from spadework.runs import archive
from spadework.runs.loop import Progress
from spadework.runs.policy import Policy, load, locate
from spadework.runs.settings import Request, Resolved, resolve

DEFAULT_MINUTES = 5
FINE_TUNING = 0.2  # of the default rate and entropy bonus, which would first undo much of a good policy


class Opening(NamedTuple):
    about: dict[str, Any]
    resolved: Resolved
    progress: Progress
    parent: Policy | None = None
    """Whose weights it starts from."""


def open_new(
    request: Request,
    given: dict[str, Any],
    init: PathLike | Policy | None,
    dataset: PathLike | None,
    network: Callable[..., Any] | None,
) -> Opening:
    if (name := request.task) is None:
        raise InputError("name a task (see `spadework list`) or a run to resume")
    algo = request.algo or ("rfcl" if request.demos else _default_algo(name, dataset))
    kind = learner_class(algo)
    if dataset and not kind.OFFLINE:
        raise InputError(f"{algo} learns from its own experience, not from a dataset; try --algo bc or iql")
    given = merge(
        given,
        {f"{algo}.dataset": dataset} if dataset else None,
        _demos(request, algo),
        network and {f"{algo}.network.own": code.name_of(network)},
    )
    parent = None if init is None else load(init, network=network)
    if parent:
        code.trust(tasks.named_code(name, given))
        blueprint, fields = parent.actor.blueprint, kind.Settings.model_fields
        kept = {
            "network": blueprint.network.model_dump(),
            "scale_observations": blueprint.scaled,
            "shared": blueprint.valued,
        }
        given = merge(
            parent.settings_for(name, every=False), {algo: {k: kept[k] for k in kept if k in fields}}, given
        )
        code.check_trusted(tasks.named_code(name, given))
    if kind.OFFLINE and isinstance(own := given.get(algo), dict) and isinstance(own.get("dataset"), str):
        from spadework.runs.offline import recorded_settings

        given = merge(recorded_settings(name, own["dataset"]), given)
    resolved = resolve(name, algo, given)
    if parent:
        parent.check_fit(resolved.task)
        gentle = {key: getattr(resolved.learner, key) * FINE_TUNING for key in kind.GENTLE}
        resolved = resolved._replace(
            learner=kind.Settings.read(resolved.learner.model_dump(), gentle, given[algo])
        )
    about = {
        "task": name,
        "algo": algo,
        "seed": request.seed,
        "init": str(init) if isinstance(init, str | Path) else None,
    }
    steps = request.steps or (None if request.minutes else resolved.task.budget(algo))
    return Opening(
        about, resolved, Progress(steps, None if steps else 60 * (request.minutes or DEFAULT_MINUTES)), parent
    )


def _demos(request: Request, algo: str) -> dict[str, str]:
    if request.demos and not learner_class(algo).DEMOS:
        raise InputError(f"{algo} takes no demonstrations; use --algo rfcl, or bc with --dataset")
    return {f"{algo}.demos": request.demos} if request.demos else {}


def _default_algo(task: str, dataset: PathLike | None) -> str:
    algo = tasks.entry(task).algo
    return "bc" if dataset and not learner_class(algo).OFFLINE else algo


def open_resumed(request: Request, checkpoint: Path, network: Callable[..., Any] | None) -> Opening:
    """A task or a network that was an object in a Python program is given again, as are moved demos."""
    policy, header = load(checkpoint, network=network), archive.read_header(checkpoint)
    about, progress = header["run"], Progress(**header["progress"])
    if request.task and request.task != about["task"] and not code.is_live(about["task"]):
        raise InputError(f"a resumed run keeps its settings, and this one's task is {about['task']}")
    about["task"] = name = request.task or about["task"]
    own = {f"{about['algo']}.network.own": policy.actor.blueprint.network.own}
    settings = merge(about["settings"], tasks.entry(name).settings, own, _demos(request, about["algo"]))
    code.trust(tasks.named_code(request.task or "", {}))
    code.check_trusted(tasks.named_code(name, settings))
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
    return Opening(about, resolve(name, about["algo"], settings), progress)


def inherited(networks: dict[str, Tree], parent: Policy, source: PathLike | Policy | None) -> dict[str, Tree]:
    """New `networks` with the parent's actor, and with the critic of a checkpoint `source` if it fits."""
    new, old = networks["actor"], parent.actor
    if new.blueprint.head != old.blueprint.head:
        if {new.blueprint.head, old.blueprint.head} != {"tanh", "tanh_gaussian"}:  # which read outputs alike
            raise InputError(
                f"this learner's policy is {new.blueprint.head}, not {old.blueprint.head} like that one"
            )
        old = replace(
            old, head=new.head, blueprint=old.blueprint.model_copy(update={"head": new.blueprint.head})
        )
    if new.blueprint.model_copy(update={"interface": old.blueprint.interface}) != old.blueprint:
        raise InputError(
            "a fine-tuned policy keeps its network and its scaling, so their settings cannot change"
        )
    ours, theirs = new.blueprint.interface.observations, old.blueprint.interface.observations
    scalers = {key: (old if ours[key] == theirs.get(key) else new).scalers[key] for key in new.scalers}
    rest = {name: tree for name, tree in networks.items() if name != "actor"}
    if source is not None and not isinstance(source, Policy):
        with contextlib.suppress(InputError):
            rest = archive.read(locate(source), {"state": {"learner": rest}})["state"]["learner"]
    return {**rest, "actor": replace(old, scalers=scalers, blueprint=new.blueprint)}
