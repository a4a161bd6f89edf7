"""D4RL's layout, which CompoSuite's files share: all episodes end to end, one row a step."""

import math

import numpy as np

from spadework.core.spaces import Interface, Part
from spadework.datasets.arrays import FLAG, NUMBER, Arrays
from spadework.datasets.records import Segment, Transitions
from spadework.datasets.source import Source

MASK = "infos/action_mask"


class Flat(Source):
    """An episode ends at either flag. Without `next_observations`, its last observation is not known."""

    def index(self, arrays: Arrays) -> list[Segment]:
        self.observations = arrays.names("observations")
        self.stores_next = "next_observations" in arrays.file
        self.masks = math.prod(arrays.shape(MASK)[1:]) if MASK in arrays.file else 0
        for key in (f"observations{rest}" for rest in self.observations.values()):
            if arrays.shape(key)[0] and not arrays.file[key].id.get_storage_size():
                raise arrays.error(key, "was never written")
            self.block = max(self.block, (arrays.file[key].chunks or [1])[0])
        return [Segment("", arrays.shape("rewards")[0], self.task)]

    def read(self, arrays: Arrays, segment: Segment, start: int, stop: int, kinds: Interface) -> Transitions:
        def read(key: str, kind: Part) -> np.ndarray:
            return arrays.read(key, segment.rows, start, stop, kind)

        terminated, truncated = read("terminals", FLAG), read("timeouts", FLAG)
        followed = np.ones_like(terminated) if self.stores_next else ~(terminated | truncated)
        followed[-1] &= self.stores_next or stop < segment.rows
        now, after = {}, {}
        for name, part in kinds.observations.items():
            key = f"observations{self.observations[name]}"
            seen = arrays.read(key, segment.rows, start, min(stop + 1, segment.rows), part)
            now[name] = seen[: stop - start]
            if self.stores_next:
                after[name] = read(f"next_{key}", part)
            else:
                after[name] = seen[np.arange(stop - start) + followed]
        actions = arrays.read("actions", segment.rows, start, stop, kinds.actions)
        mask = read(MASK, Part(shape=(self.masks,), dtype="bool")) if self.masks else None
        return Transitions(
            now, actions, read("rewards", NUMBER), after, terminated, truncated, followed, mask
        )
