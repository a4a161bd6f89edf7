"""The weights of the search's estimate. They steer it, and cannot make a plan break a rule.

Costs are in digs, and areas in sectors. Halos are the work grown by about 1, 3, 5, 9, 14 and 22 tiles for
the default machine; `pile` and `room` have a seventh entry, for the whole site.
"""

from typing import Any

import numpy as np

WEIGHTS: dict[str, Any] = {
    "travel": 0.8,
    "action": 0.02,
    "unfinished": 0.3,
    "area": 1.0,
    "halo": (0.5, 0.5, 0.2, 0.1, 0.05, 0.02),
    "span": 2.0,
    "approach": 2.0,
    "slack": 0.8,
    "pile": (0.5, 0.3, 0.2, 0.1, 0.05, 0.02, 0.02),
    "room": (0.0, 0.0, 0.0, 0.0, 0.5, 0.5, 0.5),
    "misplaced": 0.5,
    "haul": 1.0,
    "deep": (1.0, 1.0),
    "deeper": 1.0,
    "awkward": (0.5, 0.3),
    "relayed": 1.0,
    "buried": 1.0,
    "cut_off": 1.0,
    "shut_in": 3.0,
    "lost": 30.0,
    "rough": 2.0,
    "rim": 0.7,
    "urgent": 1.0,
    "relief": 0.7,
    "no_dump": 1.0,
    "near_dump": 0.3,
    "crowded": 1.0,
    "depth": 2,
    "beyond": 1,
    "noise": 0.0,
    "seed": 0,
}

_RECORD = np.dtype([(name, np.float64, np.shape(value)) for name, value in WEIGHTS.items()])


def record(weights: dict[str, Any]) -> np.void:
    return np.array([tuple(weights[name] for name in WEIGHTS)], _RECORD)[0]
