"""D4RL's layout, which CompoSuite's files share: all episodes end to end, one row a step."""

import numpy as np

from spadework.core.spaces import Actions, Interface, Part
from spadework.datasets.arrays import FLAG, NUMBER, Arrays
from spadework.datasets.records import Transitions
from spadework.datasets.source import MASK, Segment, Source


class Flat(Source):
    """An episode ends at either flag. Without `next_observations`, its last observation is not known."""

    def segments(self, arrays: Arrays) -> list[Segment]:
        self.stores_next = bool(arrays.under("next_observations"))
        return [Segment("", arrays.shape("rewards")[0], self.task)]

    def read(self, arrays: Arrays, segment: Segment, start: int, stop: int, kinds: Interface) -> Transitions:
        def read(key: str, kind: Part | Actions) -> np.ndarray:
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
        action, reward = read("actions", kinds.actions), read("rewards", NUMBER)
        mask = read(MASK, allowed) if (allowed := self.mask_part(kinds)) else None
        return Transitions(now, action, reward, after, terminated, truncated, followed, mask)
