"""What the readers of every format share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from spadework.core.errors import InputError
from spadework.core.spaces import Actions, Interface, Part
from spadework.datasets.arrays import Arrays, opened
from spadework.datasets.records import Segment, Transitions


class Source(ABC):
    """One file of steps. Nothing is opened until `index`."""

    observations: dict[str, str]
    """After `index`: by each part's name, what follows `observations` in its key."""
    masks: int = 0
    """After `index`: the width of the recorded action masks, or 0."""
    block: int = 1
    """After `index`: the fewest rows that are worth reading at once."""
    metadata: Mapping[str, Any] = {}

    def __init__(self, path: Path, task: str | None = None) -> None:
        self.path, self.task = path, task

    def open(self) -> AbstractContextManager[Any]:
        return opened(self.path)

    @abstractmethod
    def index(self, arrays: Arrays) -> list[Segment]: ...

    @abstractmethod
    def read(self, arrays: Arrays, segment: Segment, start: int, stop: int, kinds: Interface) -> Transitions:
        """Those rows of a segment, checked."""

    def infer(self, arrays: Arrays, segment: Segment) -> Interface:
        """The file's own shapes, for reading it without a task."""
        keys = {name: f"{segment.group}observations{rest}" for name, rest in self.observations.items()}
        parts = {name: Part(shape=arrays.shape(key)[1:]) for name, key in keys.items()}
        actions = Actions(shape=arrays.shape(f"{segment.group}actions")[1:])
        return Interface(observations=parts, actions=actions)

    def check_parts(self, kinds: Interface) -> None:
        for name in kinds.observations.keys() - self.observations.keys():
            key = f"observations/{name}".rstrip("/")
            raise InputError(f"{self.path}: {key!r} is missing, or is not an array")
        if self.masks and self.masks != sum(kinds.actions.choices) > 0:
            width = sum(kinds.actions.choices)
            raise InputError(f"{self.path}: 'infos/action_mask' is {self.masks} wide, but should be {width}")
