"""All that decides a run: the task's settings, the learner's under its name, and the loop's under `run`."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, cast

from pydantic import Field, create_model

from spadework import tasks
from spadework.core.files import PathLike
from spadework.core.settings import Settings, merge
from spadework.core.task import Task
from spadework.learners import learner_class


class RunSettings(Settings):
    checkpoint_seconds: float = Field(30, gt=0, description="between checkpoints, each with an evaluation")
    checkpoint_steps: int | None = Field(None, ge=1, description="if set, steps between them instead")
    keep: int = Field(3, ge=1, description="newest checkpoints kept, beside the best")
    eval_episodes: int = Field(300, ge=0, le=100_000, description="in each evaluation; 0 for none")
    log_seconds: float = Field(1, ge=0, description="between rows of metrics")


class Request(Settings):
    """What a command names with flags, and a config file may name too."""

    task: str | None = None
    algo: str | None = None
    steps: int | None = Field(None, ge=1, lt=10**13)
    minutes: float | None = Field(None, gt=0)
    seed: int = Field(0, ge=0, lt=2**32)
    devices: int | None = Field(None, ge=1)


class Resolved(NamedTuple):
    task: Task
    learner: Any
    run: RunSettings

    def dump(self, algo: str) -> dict[str, Any]:
        sections = {algo: self.learner, "run": self.run}
        return self.task.settings.model_dump(mode="json") | {
            k: v.model_dump(mode="json") for k, v in sections.items()
        }

    def describe(self, algo: str) -> Iterator[tuple[str, Any, str]]:
        yield from self.task.settings.describe()
        yield from self.learner.describe(f"{algo}.")
        yield from self.run.describe("run.")


def with_sites(settings: Mapping[str, Any] | None, sites: PathLike | None) -> dict[str, Any]:
    """`--sites PATH` is short for `--set sites=PATH`."""
    return merge(settings, None if sites is None else {"sites": sites})


def resolve(name: str, algo: str, given: Mapping[str, Any]) -> Resolved:
    """Check every setting before any work, then fill in the task's tuned ones."""
    sections: dict[str, Any] = {algo: (learner_class(algo).Settings, None), "run": (RunSettings, None)}
    everything = cast(Any, create_model("Settings", __base__=tasks.task_class(name).Settings, **sections))
    given = merge(given)
    everything.read(tasks.entry(name).settings, given)
    task = tasks.make(name, {key: value for key, value in given.items() if key not in sections})
    full = everything.read(tasks.entry(name).settings, {algo: task.tuned(algo), "run": {}}, given)
    return Resolved(task, getattr(full, algo), full.run)
