"""Demonstrations with their states, each checked by playing it again in the task that will learn from it."""

import re
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import closing, redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from spadework.core import snapshots
from spadework.core.errors import InputError
from spadework.core.files import PathLike
from spadework.core.snapshots import SUCCESS, Snapshot
from spadework.core.spaces import Parts, parts
from spadework.core.worker import failure
from spadework.datasets.takes import Take, read_takes

TAIL = 10  # successful steps that a demonstration keeps, from its first
TOLERANCE = 1e-4  # of a replay: absolute, and as a share of the value
LOOSE = 2e-2  # for a suite's own states, which leave out the solver's
_HARMLESS = {"id", "sparse", "continuing", "time_limit", "action_scale", "workers", "route", "critic_only"}


class Demo(NamedTuple):
    """T steps, of which the last is a success."""

    observation: Parts
    """[T + 1, ...], as the task shows them."""
    action: np.ndarray
    """[T, ...], in the task's units."""
    success: np.ndarray
    states: Snapshot
    """[T + 1, ...] snapshots."""
    reward: np.ndarray
    """[T], under the task's settings, as is `terminated`."""
    terminated: np.ndarray


class _Failed(InputError):
    pass


def read_demos(path: PathLike, task: Any, count: int | None = None) -> list[Demo]:
    """The first `count` demonstrations, or all, for a restorable hosted task.

    An episode without a success is passed over only if there are `count` without it.
    """
    if not task.restorable:
        raise InputError(f"{task.name or 'the task'} cannot start from a demonstration's states")
    demos: list[Demo] = []
    failed: list[str] = []
    with (
        redirect_stdout(sys.stderr),
        closing(task.factory()) as env,
        closing(read_takes(Path(path))) as takes,
    ):
        for take in takes:
            try:
                demos.append(_replay(take, task, env))
            except _Failed as error:
                failed.append(f"{path}, {take.name}: {error}")
            except Exception as error:
                raise InputError(f"{failure(error, f'{path}, {take.name}')}{_hint(take, task)}") from None
            if len(demos) == count or (failed and not count):
                break
    if failed and len(demos) != count:
        raise InputError(failed[0])
    if not demos:
        raise InputError(f"{path} holds no episodes")
    if failed:
        warnings.warn(f"passed over {len(failed)} without a success, such as {failed[0]}", stacklevel=1)
    return demos


def _replay(take: Take, task: Any, env: Any) -> Demo:
    _check_task(take, task)
    seen, states, outcomes = [], [], []
    held = 0
    for observation, state, outcome in _steps(take, task, env):
        if held and not state[SUCCESS]:
            break
        seen.append(observation)
        states.append(state)
        outcomes.append(outcome)
        if (held := held + bool(state[SUCCESS])) == TAIL or outcome[1]:
            break
    if not held and take.success:
        raise InputError("the replay diverges: it was recorded as a success, and has none here")
    if not held:
        raise _Failed(f"it has no success in its {len(take.actions):,} steps")
    stacked = snapshots.stack(states)
    actions = take.actions[: len(seen) - 1].astype(np.int32 if task.interface.actions.choices else np.float32)
    reward, terminated = np.array(outcomes[1:], np.float32).T
    return Demo(snapshots.stack(seen), actions, stacked[SUCCESS][1:], stacked, reward, terminated > 0)


def _check_task(take: Take, task: Any) -> None:
    def stem(name: str) -> str:
        name = name.partition(":")[0] if task.VARIANTS else name.rpartition(":")[2]
        return re.sub(r"(dense|sparse)?(-v\d+.*)?$", "", name.lower())

    if take.task and task.name and stem(take.task) != stem(task.name):
        raise InputError(f"it is from another task: {take.task}, not {task.name}")
    if (given := list(take.actions.shape[1:])) != (wanted := list(task.action_space.shape)):
        raise InputError(f"it is from another task: its actions are {given}, not {wanted}")


def _hint(take: Take, task: Any) -> str:
    """The recording's settings that differ from the task's, and could matter."""
    ours, theirs = parts(task.settings.model_dump(mode="json")), parts(take.settings)
    differing = (key for key, value in theirs.items() if key not in _HARMLESS and ours.get(key) != value)
    pairs = " ".join(f"{key.replace('/', '.')}={theirs[key]}" for key in differing)
    return f"; it was recorded with {pairs:.200}" if pairs else ""


def _steps(take: Take, task: Any, env: Any) -> Iterator[tuple[Parts, Snapshot, tuple[float, bool]]]:
    """Each observation and state. Recorded states are taken up at every step, so rounding cannot pile up."""
    snapshot, adopt, world = map(env.get_wrapper_attr, ("snapshot", "adopt", "world"))
    observation, _ = env.reset(seed=take.seed, options=take.options or None)
    own = bool(take.states) and _fits(take, snapshot())
    native = not own and bool(take.native) and adopt(snapshots.row(take.native, 0))
    if not (own or native) and take.seed is None:
        raise InputError("it has no states, nor a seed to rebuild them from")
    if native or (own and _news(take, 0, snapshot())):
        observation, _ = env.reset(options={"start": snapshots.row(take.states, 0) if own else snapshot()})
    shapes = {name: part.shape for name, part in task.interface.observations.items()}
    comparable = shapes == {name: rows.shape[1:] for name, rows in take.observations.items()}
    if take.observations and not (comparable or own or native):
        raise InputError("it has no states, and its observations are not this task's")
    cause = (
        "the replay diverges" if own or native else "it has no states, and a replay from its seed diverges"
    )
    reward, terminated = 0.0, False
    for step in range(len(take.actions) + 1):
        if step:
            action = take.actions[step - 1].astype(env.action_space.dtype)
            observation, reward, terminated, *_ = env.step(action)
        state = snapshot()
        shown = task.interface.arrays({name: np.asarray(part) for name, part in parts(observation).items()})
        if hasattr(world, "export") and (take.native or (own and not getattr(world, "exact", True))):
            _compare(world.export(), take.native or snapshots.under("world", take.states), step, LOOSE, cause)
        elif not native:
            seen = {key: part for key, part in state.items() if key.startswith("observation")}
            _compare(shown, take.observations if comparable else {}, step, TOLERANCE, cause)
            _compare(seen, take.states if own else {}, step, TOLERANCE, cause)
        if own and (news := _news(take, step, state)):
            env.reset(options={"resume": (state := state | news)})
        elif native:
            adopt(snapshots.row(take.native, step))
            state |= {key: array for key, array in snapshot().items() if key.startswith("world/")}
        yield shown, state, (reward, terminated)


def _news(take: Take, step: int, state: Snapshot) -> Snapshot:
    """What was recorded of the simulator, where the replay differs. Resting depends on the settings."""
    keys = (key for key in snapshots.lasting(state) if key.startswith("world/") and key != "world/rest")
    recorded = {key: take.states[key][step] for key in keys}
    return {key: array for key, array in recorded.items() if not np.array_equal(array, state[key])}


def _fits(take: Take, state: Snapshot) -> bool:
    """States from another version of a suite may still be rebuilt from their seed."""
    try:
        shapes = {key: array.shape for key, array in snapshots.lasting(state).items()}
        snapshots.check(snapshots.row(take.states, 0), shapes)
    except InputError:
        if take.seed is None:
            raise
        return False
    return True


def _compare(found: Parts, recorded: Mapping[str, np.ndarray], step: int, within: float, cause: str) -> None:
    """Where `found` has NaN, anything will do."""
    for name in sorted(found.keys() & recorded.keys()):
        ours, theirs = np.asarray(found[name], float), recorded[name][step].astype(float)
        if ours.shape != theirs.shape:
            raise InputError(
                f"it is from another task: {name} is {list(theirs.shape)}, not {list(ours.shape)}"
            )
        if ((gaps := np.abs(ours - theirs)) > within * (1 + np.abs(theirs))).any():
            gap = np.nanmax(gaps)
            raise InputError(f"{cause} at step {step:,}: {name or 'the observation'} is off by {gap:.2g}")
