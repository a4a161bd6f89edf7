"""Tasks by name: the built-in ones, the families of outside ones, and users' own."""

import pkgutil
import re
from collections.abc import Callable, Mapping
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from spadework.utils import user_code
from spadework.utils.arguments import ArgumentError
from spadework.utils.errors import InputError
from spadework.utils.settings import merge, unknown

if TYPE_CHECKING:
    from spadework.core.task import HostedTask, TaskBase


class Entry(NamedTuple):
    factory: str
    settings: dict[str, Any]
    """The settings that the name stands for."""
    summary: str
    algo: str = "ppo"
    expert: str | None = None
    """The POLICY that `expert` stands for. By default it is the task's first controller."""


_EARTHWORKS = "spadework.tasks.earthworks.task:Earthworks"
_QUADROTOR = "spadework.tasks.quadrotor.task"
TASKS = {
    **{
        f"earthworks-{kind}": Entry(
            _EARTHWORKS, {"machine.kind": kind}, f"dig with a {kind} excavator", expert="planner"
        )
        for kind in ("tracked", "wheeled")
    },
    "earthworks-site": Entry(
        "spadework.tasks.earthworks_site.task:EarthworksSite", {}, "choose the set-ups of a job in metres"
    ),
    "quadrotor-hover": Entry(f"{_QUADROTOR}:Hover", {}, "fly to a goal and hold it"),
    "quadrotor-waypoints": Entry(f"{_QUADROTOR}:Waypoints", {}, "fly through points in order"),
    "quadrotor-obstacles": Entry(f"{_QUADROTOR}:Obstacles", {}, "fly to a goal between pillars"),
    "driving": Entry("spadework.tasks.driving.task:Driving", {}, "drive laps, alone or in traffic"),
    "walk": Entry("spadework.tasks.walk.task:Walk", {}, "your legged robot follows velocity commands"),
    "compose": Entry("spadework.tasks.compose.task:Compose", {}, "256 manipulation tasks in MuJoCo", "bc"),
}
FAMILIES = {  # what follows the colon is the setting `id`
    "gym:ID": Entry("spadework.tasks.suites.gym:Gym", {}, "any Gymnasium environment"),
    "gymnax:ID": Entry("spadework.tasks.adapters.gymnax:Gymnax", {}, "any gymnax environment"),
    "envpool:ID": Entry("spadework.tasks.suites.envpool:EnvPool", {}, "an EnvPool environment"),
    "playground:NAME": Entry("spadework.tasks.suites.playground:Playground", {}, "a MuJoCo Playground task"),
    "metaworld:NAME": Entry("spadework.tasks.suites.metaworld:MetaWorld", {}, "a Meta-World task", "sac"),
    "maniskill:ID": Entry("spadework.tasks.suites.maniskill:ManiSkill", {}, "a ManiSkill task", "sac"),
    "compose:NAME": Entry("spadework.tasks.compose.task:Compose", {}, "one task or split of compose", "bc"),
    "composuite:NAME": Entry("spadework.tasks.compose.composuite.task:CompoSuite", {}, "CompoSuite", "bc"),
    "scr:HOST:PORT": Entry("spadework.tasks.driving.scr.task:Scr", {}, "drive on a TORCS server", "ddpg"),
    "MODULE:FACTORY": Entry("spadework.tasks.adapters.own:UserTask", {}, "your own JAX or Gymnasium task"),
}
PLANNERS = {
    "planner": Entry(
        "spadework.tasks.earthworks.planner:make", {}, "searches for an earthworks plan; needs no training"
    )
}
"""POLICY names that plan whole episodes. Each factory makes a task whose `EvalSet`s hold their actions."""
OWN_PLANNER = ("earthworks-site",)
"""Tasks whose `planner` is one of their controllers."""
INPUTS = ("sites",)
"""Settings that `train`, `evaluate`, `render` and `collect` also take as keywords."""
PATH_SETTINGS = {"sites", "jobs", "track", "robot"}
"""Settings that name a file or a folder, which a run pins by its content."""
FILE_SETTINGS = {"machine", "airframe", "waypoints", "split"}
"""Settings that may name a file, whose values a run keeps. A sweep reads it again for each trial."""
LEARNER_SETTINGS = {"training_integrator"}
"""Settings that follow the learner and leave evaluation alone, so `compare` treats them as the learner's."""


def entry(name: str) -> Entry:
    if name in TASKS:
        return TASKS[name]
    family, colon, rest = name.partition(":")
    found = next((found for form, found in FAMILIES.items() if form.startswith(f"{family}:")), None)
    if found and rest:
        return found._replace(settings={"id": rest})
    if ".py:" in f"{name}:":
        file, _, factory = name.partition(".py")
        module = ".".join(part for part in re.split(r"[/\\]", file) if part.isidentifier())
        raise InputError(f"name your own task by its module, as in {module}{factory or ':FACTORY'}")
    if colon and (user_code.is_live(name) or all(map(str.isidentifier, f"{family}.{rest}".split(".")))):
        return FAMILIES["MODULE:FACTORY"]._replace(settings={"id": name})
    if not colon and re.search(r"-v\d+$", name):
        raise InputError(f"unknown task {name!r}; for a Gymnasium environment, write gym:{name}")
    forms = [f"{form.partition(':')[0]}:{rest}" if rest else form for form in FAMILIES if form[0].islower()]
    raise unknown("task", name, [*TASKS, *forms])


def name_of(task: str | Callable[..., Any]) -> str:
    """A task's name, also where the user gave its factory."""
    return task if isinstance(task, str) else user_code.name_of(task)


def named_code(name: str, settings: Mapping[str, Any]) -> list[str]:
    """What making this task would import, call or connect to, beyond spadework and the suites' own lists."""
    beyond = ":" in name and not re.fullmatch(
        r"(gym|gymnax|envpool|playground|metaworld|maniskill|compose|composuite):[^:]+", name
    )
    named: list[Any] = []
    for key in "wrappers", "terms":
        given = merge(settings).get(key) or []  # in any form that the setting takes
        named += given if isinstance(given, list | tuple) else [given]
    return [name] * beyond + [str(x.get("name") if isinstance(x, Mapping) else x) for x in named]


def task_class(name: str) -> "type[TaskBase]":
    return pkgutil.resolve_name(entry(name).factory)


def check_inputs(verb: str, inputs: Mapping[str, Any]) -> dict[str, Any]:
    """Refuse a verb's keywords that are not in `INPUTS`, and drop those that are None."""
    for name in inputs.keys() - INPUTS:
        raise ArgumentError(f"{verb}: {name}: Unexpected keyword argument")
    return {name: value for name, value in inputs.items() if value is not None}


def make(
    name: str | Callable[..., Any],
    /,
    settings: Mapping[str, Any] | None = None,
    *,
    num_envs: int | None = None,
    seed: int | None = None,
    **more: Any,
) -> Any:
    """Make a task from its name, which `spadework list` shows, or from a class or function that gives one.

    `settings` and further keywords are its settings, nested or dotted, as `--set` takes them. It returns a
    `Task` or a `HostedTask`. With `num_envs` or `seed` it returns a Gymnasium vector environment, which
    resets each episode in the step that ends it, and has the task as `task`.
    """
    from spadework.core.devices import prepare

    prepare()
    name = name_of(name)
    kind = task_class(name)
    checked = kind.Settings.read(entry(name).settings, settings, more)
    for key, value in entry(name).settings.items():
        if (given := attrgetter(key)(checked)) != value:
            raise InputError(f"{name} has {key}={value}, not {given}; choose the task that has")
    task = kind.create(checked)
    task.name = name
    if num_envs is None and seed is None:
        return task
    from spadework.tasks.adapters.vector import vector

    return vector(task, 1 if num_envs is None else num_envs, seed)


def as_hosted(task: Any, sparse: bool = False) -> "HostedTask":
    """Give a JAX task the interface of a `HostedTask`, whose environments can be saved and restored.

    With `sparse`, their reward is 1 on success and otherwise 0. A hosted task is returned as it is.
    """
    from spadework.core.task import HostedTask
    from spadework.tasks.adapters.view import HostedView

    return task if isinstance(task, HostedTask) else HostedView(task, sparse)


def shipped_policy(name: str) -> Path:
    """Where a built-in task's policy lies: in a `policies` folder beside the task's module."""
    package = entry(name).factory.partition(":")[0].split(".")[2:-1]
    return Path(__file__).parent.joinpath(*package, "policies", f"{name}.safetensors")
