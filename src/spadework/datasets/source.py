"""What the readers of every layout share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

from spadework.core.spaces import Actions, Interface, Part
from spadework.datasets.arrays import Arrays
from spadework.datasets.fitting import axis_order
from spadework.datasets.hdf5 import opened
from spadework.datasets.records import Transitions

MASK = "infos/action_mask"


class Segment(NamedTuple):
    """Steps that lie together in a file: a Minari episode, or all of a flat file."""

    prefix: str
    """Of its arrays' keys."""
    rows: int
    task: str | None


class Source(ABC):
    """One file of steps. Nothing is opened until `index`."""

    observations: dict[str, str]
    """After `index`: by each part's name, what follows `observations` in its key."""
    masked: bool = False
    """After `index`: it holds action masks."""
    grain: int = 1
    """After `index`: the fewest rows that are worth reading at once."""
    time_limit: int | None = None
    """Before `index`: the task's, for a file that does not say where episodes were cut."""
    metadata: Mapping[str, Any] = {}

    def __init__(self, path: Path, task: str | None = None) -> None:
        self.path, self.task = path, task

    def open(self) -> AbstractContextManager[Arrays]:
        return opened(self.path)

    @abstractmethod
    def segments(self, arrays: Arrays) -> list[Segment]: ...

    @abstractmethod
    def read(self, arrays: Arrays, segment: Segment, start: int, stop: int, kinds: Interface) -> Transitions:
        """Those rows of a segment, checked."""

    def index(self, arrays: Arrays) -> list[Segment]:
        """The segments that hold steps. The first shows what they all hold."""
        if segments := [segment for segment in self.segments(arrays) if segment.rows]:
            first = segments[0].prefix
            self.observations = arrays.parts(f"{first}observations") or {"": ""}
            self.grain = max(
                arrays.grain(f"{first}observations{rest}") for rest in self.observations.values()
            )
            self.masked = bool(arrays.under(first + MASK))
        return segments

    def infer(self, arrays: Arrays, segment: Segment) -> Interface:
        """The file's own shapes, for reading it without a task."""
        keys = {name: f"{segment.prefix}observations{rest}" for name, rest in self.observations.items()}
        parts = {name: Part(shape=arrays.shape(key)[1:]) for name, key in keys.items()}
        actions = Actions(shape=arrays.row_shape(arrays.pieces(f"{segment.prefix}actions")))
        return Interface(observations=parts, actions=actions)

    def check_parts(self, arrays: Arrays, kinds: Interface) -> None:
        for name in kinds.observations.keys() - self.observations.keys():
            raise arrays.error(f"observations/{name}".rstrip("/"), "is missing, or is not an array")

    def fits(self, arrays: Arrays, segment: Segment, kinds: Interface) -> bool:
        """Whether its observations have these shapes, but for the order of an image's axes."""
        keys = {
            f"{segment.prefix}observations{self.observations[k]}": x for k, x in kinds.observations.items()
        }
        return all(axis_order(arrays.shape(key)[1:], part.shape) for key, part in keys.items())

    def mask_part(self, kinds: Interface) -> Part | None:
        """A row of the masks, if there are any and the actions are discrete."""
        choices = sum(kinds.actions.choices)
        return Part(shape=(choices,), dtype="bool") if self.masked and choices else None
